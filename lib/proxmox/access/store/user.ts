import * as z from "zod";
import { describeNotes, type Draft } from "../../../kinds/guest/draft";
import type { SettingsWrite } from "../../../kinds/settings/driver";
import type { ObservedSettings } from "../../../kinds/settings/model";
import { SlotwiseError, warning } from "../../../spec/diagnostic";
import { isDeferred, placeOf, resolveSecret, type SecretRef } from "../../../spec/secret";
import { listChoices } from "../../../spec/wording";
import { apiPath, type Params } from "../../client";
import type { ProxmoxConnection } from "../../connection";
import { diagnosticsOf } from "../../vm/check/checked-vm";
import { grant as need } from "../../vm/check/privileges";
import { unlessRoot } from "../../vm/check/root-only";
import { groupsIn, realmOf, ROOT, secondsOf } from "../fields";
import type { AccessPlan } from "../forecast";
import type { UserProps } from "../rules/user";
import { commentOf } from "./directory";
import { type Review, TO_SEE } from "./review";
import { AccessDriver, AccessStore, type Permitting, type Problem, unknownName } from "./store";

export const driveUsers = (link: ProxmoxConnection): AccessDriver<UserProps> =>
  new AccessDriver("user", new UserStore(link, "user", TO_SEE.accounts));

const LONGEST_COMMENT = 2048;
const BUILT_IN_REALMS = ["pam", "pve"];
const realmsReply = z.array(z.object({ realm: z.string() }));

/** Only what changes, since Proxmox has no digest for a user. */
function paramsOf({ changes, fields, record }: SettingsWrite<UserProps>, live?: ObservedSettings): Params {
  const changed = Object.fromEntries(changes.map(({ key, after }) => [key, after ?? ""]));
  const { email, firstName, lastName, enabled, expires } = changed;
  return {
    comment: commentOf(fields, record, live?.record),
    email,
    firstname: firstName,
    lastname: lastName,
    enable: enabled === undefined ? undefined : enabled !== "false",
    expire: expires === undefined ? undefined : secondsOf(expires),
    groups: groupsIn(changed).length > 0 ? groupsIn(fields).join() : undefined,
  };
}

class UserStore extends AccessStore<UserProps> {
  async list(): Promise<ObservedSettings[]> {
    return (await this.directory.accounts()).users.filter(({ id }) => id !== ROOT);
  }

  async create(write: SettingsWrite<UserProps>): Promise<void> {
    if (await this.isMade(write)) return;
    const password = this.passwordFor(write);
    const params = { userid: write.record.id, ...paramsOf(write), password };
    await this.client.write("POST", "/access/users", params, { secrets: password ? [password] : [] });
  }

  async update(live: ObservedSettings, write: SettingsWrite<UserProps>): Promise<void> {
    const password = this.passwordFor(write);
    // Before the record says that it is written.
    if (password !== undefined) await this.client.changePassword(live.id, password);
    await this.client.write("PUT", apiPath`/access/users/${live.id}`, paramsOf(write, live));
  }

  async remove({ id }: ObservedSettings, permit: Permitting): Promise<void> {
    await this.client.erase(await permit(), "DELETE", apiPath`/access/users/${id}`);
  }

  draft({ id, fields }: ObservedSettings): Draft {
    const { email, firstName, lastName, expires } = fields;
    const { description: comment, remarks } = describeNotes(fields.comment);
    const enabled = fields.enabled === "false" ? false : undefined;
    const groups = groupsIn(fields);
    const props = { name: id, firstName, lastName, email, comment, enabled, expires };
    return { props: groups.length > 0 ? { ...props, groups } : props, remarks, warnings: [] };
  }

  protected async problemsOf(plan: AccessPlan, review: Review, props?: UserProps): Promise<Problem[]> {
    const { id, action, steps } = plan;
    const { before, after, lacks } = review;
    const fields = after.user.get(id) ?? {};
    const joined = groupsIn(fields).filter((group) => !groupsIn(before.user.get(id) ?? {}).includes(group));
    const groups = joined.length > 0 ? await review.groups() : [];
    const password = steps.some((step) => step.type === "set" && step.key === "password") && props?.password;
    const needsRealm = action === "create" || action === "destroy" || password;
    const record = steps.find((step) => "record" in step)?.record;
    const summary = `Its comment and slotwise's record, which lists its groups, take more than ${LONGEST_COMMENT} characters.`;
    return [
      await lacks(need("/access/groups", "User.Modify")),
      needsRealm ? await lacks(need(`/access/realm/${realmOf(id)}`, "Realm.AllocateUser")) : undefined,
      action === "create" ? await this.realmProblem(realmOf(id)) : undefined,
      ...joined.map((group) => unknownName("group", "groups", group, groups)),
      ...(password ? this.passwordProblems(password, action === "create") : []),
      record && commentOf(fields, record).length > LONGEST_COMMENT
        ? {
            code: "record-overflow",
            prop: "comment",
            summary,
            fix: "Shorten the comment, or state fewer groups.",
          }
        : undefined,
    ];
  }

  /** Proxmox would make the user, who could never log in. */
  private async realmProblem(realm: string): Promise<Problem> {
    if (BUILT_IN_REALMS.includes(realm)) return undefined;
    const realms = (await this.client.get("/access/domains", realmsReply)).map((each) => each.realm);
    if (realms.includes(realm)) return undefined;
    const fix = `Use ${listChoices(realms)}, or add it under Datacenter > Permissions > Realms.`;
    const finding = { code: "account-missing", prop: "name", fix } as const;
    return this.link.options.isRehearsal
      ? warning({
          ...finding,
          summary: `The simulator has no realm "${realm}". The real cluster will need it.`,
        })
      : { ...finding, summary: `There is no realm "${realm}".` };
  }

  private passwordProblems(password: SecretRef, isNew: boolean): Problem[] {
    const { isRootLogin, login } = this.client;
    const problems: Problem[] = diagnosticsOf(
      () => isDeferred(password, this.link.options.env) || this.resolve(password),
    ).map((each) => ({
      ...each,
      prop: "password",
    }));
    if (isNew || (!isRootLogin && login.kind === "password")) return problems;
    const summary = "Proxmox lets only a login by password change the password of a user that exists.";
    const fix =
      "For this apply, set PROXMOX_VE_USERNAME and PROXMOX_VE_PASSWORD in place of a token or a ticket.";
    return [
      ...problems,
      ...unlessRoot(this.link, [{ code: "password-unchangeable", prop: "password", summary, fix }]),
    ];
  }

  private passwordFor({ changes, round }: SettingsWrite<UserProps>): string | undefined {
    const password = round.task.intent.spec?.props.password;
    return password && changes.some(({ key }) => key === "password") ? this.resolve(password) : undefined;
  }

  private resolve(password: SecretRef): string {
    const value = resolveSecret(password, this.link.options.env);
    if (/^.{8,64}$/su.test(value)) return value;
    const summary = `The secret in ${placeOf(password)} is not of 8 to 64 characters, as Proxmox demands of a password.`;
    throw new SlotwiseError({ code: "secret-invalid", summary, fix: "Choose another." });
  }
}

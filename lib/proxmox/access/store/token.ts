import { z } from "zod";
import type { Search } from "../../../engine/driver";
import { type Inventory, isOwnedBy } from "../../../engine/observed";
import { describeNotes, type Draft } from "../../../kinds/guest/draft";
import type { Values } from "../../../kinds/guest/record";
import type { SettingsWrite } from "../../../kinds/settings/driver";
import type { ObservedSettings, SettingsSpec } from "../../../kinds/settings/model";
import { type Diagnostic, note } from "../../../spec/diagnostic";
import { apiPath, type Params } from "../../client";
import { says } from "../../cluster/failures";
import type { ProxmoxConnection } from "../../connection";
import { grant as need } from "../../vm/check/privileges";
import { entryAt, secondsOf, UNFINISHED, userOf } from "../fields";
import type { AccessPlan } from "../forecast";
import { issuesSecret, type TokenProps } from "../rules/token";
import { commentOf } from "./directory";
import { writeEntry } from "./grant";
import { type Review, TO_SEE } from "./review";
import { SecretFile } from "./secret-file";
import { AccessDriver, AccessStore, type Permitting, type Problem, unknownName } from "./store";

export const driveTokens = (link: ProxmoxConnection): AccessDriver<TokenProps> =>
  new AccessDriver("API token", new TokenStore(link, "api-token", TO_SEE.accounts));

type Write = SettingsWrite<TokenProps>;

const secretReply = z.object({ value: z.string().min(1) }).transform(({ value }) => value);
const versionReply = z.object({ version: z.string() });

const pathOf = (id: string): string =>
  apiPath`/access/users/${userOf(id)}/token/${id.slice(userOf(id).length + 1)}`;

function paramsOf(fields: Values, { record }: Write, live?: ObservedSettings): Params {
  return {
    comment: commentOf(fields, record, live?.record),
    expire: secondsOf(fields.expires),
    privsep: fields.privilegeSeparation !== "false",
  };
}

class TokenStore extends AccessStore<TokenProps> {
  /** By token, the grants that it had before this run removed it. A second attempt would find too few. */
  private readonly dropped = new Map<string, readonly ObservedSettings[]>();

  async list(): Promise<ObservedSettings[]> {
    return (await this.directory.accounts()).tokens;
  }

  override async observe(search: Search<SettingsSpec<TokenProps>>): Promise<Inventory<ObservedSettings>> {
    const inventory = await super.observe(search);
    const ours = inventory.found.filter((live) => isOwnedBy(live, this.link.spec.owner));
    const notes = (search.options.mode === "apply" ? search.specs : []).flatMap((spec) =>
      ours.filter(({ id }) => id === spec.defaultName).flatMap((live) => this.noteMissingFile(spec, live)),
    );
    return { ...inventory, diagnostics: [...inventory.diagnostics, ...notes] };
  }

  async create(write: Write): Promise<void> {
    if (await this.isMade(write)) return;
    await this.issue(write, undefined, (params) =>
      this.client.issue("POST", pathOf(write.record.id), secretReply, params),
    );
  }

  async update(live: ObservedSettings, write: Write): Promise<void> {
    if (write.round.plan.steps.some(issuesSecret))
      await this.issue(write, live, (params) => this.reissue(live.id, params, write));
    else await this.client.write("PUT", pathOf(live.id), paramsOf(write.fields, write, live));
  }

  async remove({ id }: ObservedSettings, permit: Permitting): Promise<void> {
    await this.client.erase(await permit(), "DELETE", pathOf(id));
  }

  draft({ id, fields }: ObservedSettings): Draft {
    const user = userOf(id);
    const { description: comment, remarks } = describeNotes(fields.comment);
    const privilegeSeparation = fields.privilegeSeparation === "false" ? false : undefined;
    const props = {
      user,
      name: id.slice(user.length + 1),
      privilegeSeparation,
      expires: fields.expires,
      comment,
    };
    return { props, remarks, warnings: [] };
  }

  protected async problemsOf(plan: AccessPlan, review: Review, props?: TokenProps): Promise<Problem[]> {
    const { id, action, steps } = plan;
    const user = userOf(id);
    const issues = steps.some(issuesSecret);
    const file = issues && props?.secretFile !== undefined ? this.fileOf(id, props) : undefined;
    return [
      this.client.login.id === user ? undefined : await review.lacks(need("/access/groups", "User.Modify")),
      action === "create" ? unknownName("user", "user", user, review.after.user.keys()) : undefined,
      file?.obstacle(),
      action === "create" ? file?.leftover() : undefined,
      issues && action !== "create" ? await this.grantsAtRisk(id, review) : undefined,
    ];
  }

  /** The call that issues the secret also marks the token, and the mark goes only once the secret is in its file. */
  private async issue(
    write: Write,
    live: ObservedSettings | undefined,
    ask: (params: Params) => Promise<string>,
  ): Promise<void> {
    const { record, fields, round } = write;
    const marked = paramsOf({ ...fields, secret: UNFINISHED }, write, live);
    await this.fileOf(record.id, round.task.intent.spec?.props).fill(() => ask(marked));
    await this.client.write("PUT", pathOf(record.id), paramsOf(fields, write, live));
  }

  /** An older Proxmox can only remove the token and make it again, which drops its grants. */
  private async reissue(id: string, params: Params, { round }: Write): Promise<string> {
    const { client } = this;
    try {
      return await client.issue("PUT", pathOf(id), secretReply, { ...params, regenerate: true });
    } catch (cause) {
      if (!says(cause, /\bregenerate: /)) throw cause;
    }
    const grants =
      this.dropped.get(id) ?? (await this.directory.grants()).filter(({ fields }) => fields.to === id);
    this.dropped.set(id, grants);
    const permit = await round.permitScrap({
      eraser: { id, isDestroyed: true },
      targets: [],
      things: [id],
      doubts: [],
    });
    await client.erase({ permit, things: [id] }, "DELETE", pathOf(id));
    const secret = await client.issue("POST", pathOf(id), secretReply, params);
    for (const grant of grants)
      await writeEntry(client, grant.id, { propagate: grant.fields.propagate !== "false" });
    return secret;
  }

  /** After a kill in the middle of that, only the grants that the stack declares would come back. */
  private async grantsAtRisk(id: string, { before, all }: Review): Promise<Problem> {
    const isDeclared = (grant: string): boolean =>
      all.some((plan) => plan.kind === "grant" && plan.id === grant);
    const foreign = [...before.grant.keys()].find((grant) => entryAt(grant).to === id && !isDeclared(grant));
    if (foreign === undefined) return undefined;
    const { version } = await this.client.get("/version", versionReply);
    if (version.localeCompare("9.2", "en", { numeric: true }) >= 0) return undefined;
    const summary = `On Proxmox ${version} a new secret may mean a new token, which could lose the grant "${foreign}".`;
    return {
      code: "in-use",
      prop: "secretVersion",
      summary,
      fix: "Adopt that grant, in a run that includes it, or remove it.",
    };
  }

  private noteMissingFile(
    { props, path }: SettingsSpec<TokenProps>,
    { id, fields }: ObservedSettings,
  ): Diagnostic[] {
    const { secretFile, secretVersion } = props;
    const isIssued =
      fields.secret === UNFINISHED ||
      (secretVersion !== undefined && fields.secret !== `version ${secretVersion}`);
    if (secretFile === undefined || isIssued || this.fileOf(id, props).holdsSecret()) return [];
    const summary = `Its secret is not in ${secretFile} here, and Proxmox does not show it again. The token is left as it is.`;
    const fix = "For a new secret, which ends the old one, state a new `secretVersion`.";
    return [note({ code: "secret-file-missing", path, prop: "secretFile", summary, fix })];
  }

  private fileOf(id: string, props: TokenProps | undefined): SecretFile {
    if (props?.secretFile === undefined) throw new Error(`The token ${id} has no file for its secret`);
    return new SecretFile(this.link.options.secretFiles, props.secretFile, id);
  }
}

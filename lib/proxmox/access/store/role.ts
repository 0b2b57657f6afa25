import { closest, distance } from "fastest-levenshtein";
import type { Search } from "../../../engine/driver";
import type { Draft } from "../../../kinds/guest/draft";
import type { SettingsWrite } from "../../../kinds/settings/driver";
import type { ObservedSettings, SettingsSpec } from "../../../kinds/settings/model";
import { Claims } from "../../../kinds/settings/unstamped";
import { apiPath } from "../../client";
import type { ProxmoxConnection } from "../../connection";
import { grant as need } from "../../vm/check/privileges";
import { privilegesIn, roleClaim } from "../fields";
import type { AccessPlan } from "../forecast";
import type { RoleProps } from "../rules/role";
import type { Review } from "./review";
import { AccessDriver, AccessStore, type Permitting, type Problem } from "./store";

export const driveRoles = (link: ProxmoxConnection): AccessDriver<RoleProps> =>
  new AccessDriver("role", new RoleStore(link, "role"));

class RoleStore extends AccessStore<RoleProps> {
  private readonly claims = new Claims();

  async list(search?: Search<SettingsSpec<RoleProps>>): Promise<ObservedSettings[]> {
    const roles = (await this.directory.roles()).filter(({ isBuiltIn }) => !isBuiltIn);
    if (search)
      this.claims.learn(
        this.link.spec.owner,
        search.lock,
        search.locked,
        ({ id, unmade, claim }) =>
          roles.find((role) => role.id === id && (!unmade || roleClaim(role.fields) === claim))?.id,
      );
    return roles.map((role) => ({ ...role, record: this.claims.get(role.id) }));
  }

  async create(write: SettingsWrite<RoleProps>): Promise<void> {
    if (await this.isMade(write)) return;
    const { record, fields } = write;
    this.claims.set(record.id, record);
    await this.client.write("POST", "/access/roles", { roleid: record.id, privs: fields.privileges });
  }

  async update(
    { id }: ObservedSettings,
    { record, changes, fields }: SettingsWrite<RoleProps>,
  ): Promise<void> {
    this.claims.set(id, record);
    if (changes.length > 0)
      await this.client.write("PUT", apiPath`/access/roles/${id}`, { privs: fields.privileges ?? "" });
  }

  async remove({ id }: ObservedSettings, permit: Permitting): Promise<void> {
    await this.client.erase(await permit(), "DELETE", apiPath`/access/roles/${id}`);
  }

  draft({ id, fields }: ObservedSettings): Draft {
    return { props: { name: id, privileges: privilegesIn(fields.privileges) }, remarks: [], warnings: [] };
  }

  protected async problemsOf(
    { id, steps }: AccessPlan,
    { before, after, lacks }: Review,
  ): Promise<Problem[]> {
    if (steps.every(({ type }) => type === "record")) return [];
    // This role has every privilege of the cluster's version.
    const known = privilegesIn(before.role.get("Administrator")?.privileges);
    const unknown = privilegesIn(after.role.get(id)?.privileges).filter((name) => !known.includes(name));
    return [
      await lacks(need("/access", "Sys.Modify")),
      ...unknown.map((name): Problem => {
        const near = closest(name, known);
        const fix =
          distance(name, near) <= 2
            ? `Did you mean "${near}"?`
            : "`pveum role list` shows them all, under Administrator.";
        return {
          code: "value-refused",
          prop: "privileges",
          summary: `This Proxmox has no privilege "${name}".`,
          fix,
        };
      }),
    ];
  }
}

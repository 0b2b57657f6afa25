import type { Use } from "../../../engine/gate/unused";
import type { ResourcePlan } from "../../../engine/plan";
import type { Values } from "../../../kinds/guest/record";
import type { ObservedSettings } from "../../../kinds/settings/model";
import type { Finding } from "../../../spec/diagnostic";
import type { ProxmoxConnection } from "../../connection";
import { type Grant as Need, grant as need, Permissions } from "../../vm/check/privileges";
import { entryAt, userOf } from "../fields";
import { type AccessKind, type AccessState, editsOf, isAccessPlan, stateAfter } from "../forecast";
import { findLockouts, type Lockout } from "../lockout";
import { Directory } from "./directory";

/** Without these, Proxmox answers with a shorter list and no error. */
export const TO_SEE = {
  accounts: need("/access/groups", "Sys.Audit", "User.Modify"),
  grants: need("/access", "Sys.Audit"),
};

/** All of the access kinds, before and after one cluster's plan. */
export interface Review {
  readonly all: readonly ResourcePlan[];
  readonly before: AccessState;
  readonly after: AccessState;
  readonly lockouts: readonly Lockout[];
  /** What the login lacks to see all of them. Nothing above can then be trusted. */
  readonly blindness?: Finding;
  readonly lacks: (need: Need) => Promise<Finding | undefined>;
  readonly groups: () => Promise<readonly string[]>;
}

const NO_PLANS: readonly ResourcePlan[] = [];

const byId = (all: readonly ObservedSettings[]): Map<string, Values> =>
  new Map(all.map(({ id, fields }) => [id, fields]));

/** What the four stores of one connection share. */
export class Access {
  private static readonly shared = new WeakMap<ProxmoxConnection, Access>();
  readonly directory: Directory;
  private readonly reviews = new WeakMap<readonly ResourcePlan[], Promise<Review>>();

  static of(link: ProxmoxConnection): Access {
    const access = Access.shared.get(link) ?? new Access(link);
    Access.shared.set(link, access);
    return access;
  }

  private constructor(private readonly link: ProxmoxConnection) {
    this.directory = new Directory(link.client);
  }

  /** It reads the login's privileges once, from its first use. */
  askPrivileges(): Review["lacks"] {
    const permissions = new Permissions(this.link);
    return async (each) => (this.link.client.isRootLogin ? undefined : permissions.lacks(each));
  }

  review(all: readonly ResourcePlan[]): Promise<Review> {
    const review = this.reviews.get(all) ?? this.look(all);
    this.reviews.set(all, review);
    return review;
  }

  /** Proxmox would remove each of these with it. Without `all`, as things are now. */
  async usesOf(
    kind: AccessKind,
    ids: readonly string[],
    all?: readonly ResourcePlan[],
  ): Promise<Map<string, Use[]>> {
    const { after, blindness } = await (all ? this.review(all) : this.look(NO_PLANS));
    const use = (guest: string, fix = "Remove that first."): Use => ({ guestId: guest, guest, fix });
    const usesOf = (id: string): Use[] => {
      if (blindness)
        return [use("whatever is hidden from this login", `${blindness.summary} ${blindness.fix}`)];
      const grants = [...after.grant.keys()].filter(
        (each) => entryAt(each)[kind === "role" ? "role" : "to"] === id,
      );
      const tokens = [...after["api-token"].keys()].filter((each) => kind === "user" && userOf(each) === id);
      return [
        ...grants.map((each) => use(`the grant "${each}"`)),
        ...tokens.map((each) => use(`the API token "${each}"`)),
      ];
    };
    return new Map(ids.map((id) => [id, usesOf(id)]));
  }

  private async look(all: readonly ResourcePlan[]): Promise<Review> {
    const { directory, link } = this;
    const lacks = this.askPrivileges();
    const [roles, { users, tokens }, grants, blindToGrants, blindToAccounts] = await Promise.all([
      directory.roles(),
      directory.accounts(),
      directory.grants(),
      lacks(TO_SEE.grants),
      lacks(TO_SEE.accounts),
    ]);
    const before = { role: byId(roles), user: byId(users), "api-token": byId(tokens), grant: byId(grants) };
    const edits = all.filter(isAccessPlan).flatMap((plan) => editsOf(plan, before));
    let groups: Promise<readonly string[]> | undefined;
    return {
      all,
      before,
      after: stateAfter(before, edits),
      lockouts: findLockouts(link.client.login.id, before, edits, Date.now() / 1000),
      blindness: blindToGrants ?? blindToAccounts,
      lacks,
      groups: () => (groups ??= directory.groups()),
    };
  }
}

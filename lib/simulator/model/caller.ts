import { ROOT, type Accounts } from "../access/accounts";
import type { Held } from "../access/acl";
import { forbid } from "../errors";
import type { Container, Pool, Vm } from "./state";

export { ROOT };

/** Who may allocate a thing may also hand out roles on it. */
const ALLOCATORS = [
  ["/storage/", "Datastore.Allocate"],
  ["/vms/", "VM.Allocate"],
  ["/pool/", "Pool.Allocate"],
] as const;

/** Any one of these allows changing the access list of `path`. */
export const privilegesToGrantOn = (path: string): string[] => [
  "Permissions.Modify",
  ...ALLOCATORS.filter(([prefix]) => path.startsWith(prefix)).map(([, privilege]) => privilege),
];

/** Who makes a call, and what they may do. */
export class Caller {
  constructor(
    private readonly cluster: {
      readonly accounts: Accounts;
      readonly pools: ReadonlyMap<string, Pool>;
      readonly vms: ReadonlyMap<number, Vm>;
      readonly containers: ReadonlyMap<number, Container>;
    },
    /** A user, or `user!token`. */
    readonly id: string,
  ) {}

  /** Root's own tokens are not root. */
  get isRoot(): boolean {
    return this.id === ROOT;
  }

  privilegesOn(path: string): Held {
    return this.cluster.accounts.privilegesOn(path, this.id, this.poolsHolding(path));
  }

  /** Whether the caller has any one of `privileges`. */
  may(path: string, ...privileges: string[]): boolean {
    if (this.isRoot) return true;
    const pools = this.poolsHolding(path);
    return privileges.some((privilege) => this.cluster.accounts.holds(privilege, path, this.id, pools));
  }

  /** The same, counting entries for paths below this one, such as one VLAN of a bridge. */
  mayAtOrBelow(path: string, ...privileges: string[]): boolean {
    const below = this.cluster.accounts.acl.paths().filter((entry) => entry.startsWith(`${path}/`));
    return [path, ...below].some((entry) => this.may(entry, ...privileges));
  }

  /** Refuses the call unless the caller has any one of `privileges`. */
  needs(path: string, ...privileges: string[]): void {
    if (!this.may(path, ...privileges)) forbid(`${path}, ${privileges.join("|")}`);
  }

  private poolsHolding(path: string): string[] {
    const { pools, vms, containers } = this.cluster;
    const [, kind, id = ""] = path.split("/");
    if (kind === "storage")
      return [...pools.values()].filter((pool) => pool.storages.includes(id)).map((pool) => pool.id);
    const pool = kind === "vms" ? (vms.get(Number(id)) ?? containers.get(Number(id)))?.pool : undefined;
    return pool ? [pool] : [];
  }
}

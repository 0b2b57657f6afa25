import { forbid } from "../errors";
import type { Release } from "../schema/field";
import { PRIVILEGES } from "./privileges";
import type { Pool, Token, Vm } from "./state";

export const ROOT = "root@pam";

/** Who makes a call, and what they may do. */
export class Caller {
  constructor(
    private readonly cluster: {
      readonly release: Release;
      readonly pools: ReadonlyMap<string, Pool>;
      guest(vmid: number): Vm | undefined;
    },
    /** A user, or `user!token`. */
    readonly id: string,
    /** Absent for an Administrator. */
    readonly acl?: Token["acl"],
  ) {}

  /** Root's own tokens are not root. */
  get isRoot(): boolean {
    return this.id === ROOT;
  }

  privilegesOn(path: string): readonly string[] {
    if (!this.acl) return PRIVILEGES[this.cluster.release];
    const throughPools = this.poolsHolding(path).flatMap((pool) => this.inheritedOn(`/pool/${pool}`));
    return [...new Set([...this.inheritedOn(path), ...throughPools])];
  }

  /** Whether the caller has any one of `privileges`. */
  may(path: string, ...privileges: string[]): boolean {
    if (!this.acl) return true;
    return this.privilegesOn(path).some((privilege) => privileges.includes(privilege));
  }

  /** The same, counting entries for paths below this one, such as one VLAN of a bridge. */
  mayAtOrBelow(path: string, ...privileges: string[]): boolean {
    const below = Object.keys(this.acl ?? {}).filter((entry) => entry.startsWith(`${path}/`));
    return [path, ...below].some((entry) => this.may(entry, ...privileges));
  }

  /** Refuses the call unless the caller has any one of `privileges`. */
  needs(path: string, ...privileges: string[]): void {
    if (!this.may(path, ...privileges)) forbid(`${path}, ${privileges.join("|")}`);
  }

  /** The nearest entry replaces those above it. */
  private inheritedOn(path: string): readonly string[] {
    for (let level = path; level.startsWith("/"); level = level.slice(0, level.lastIndexOf("/"))) {
      const privileges = this.acl?.[level];
      if (privileges) return privileges;
    }
    return this.acl?.["/"] ?? [];
  }

  private poolsHolding(path: string): string[] {
    const [, kind, id = ""] = path.split("/");
    if (kind === "storage") {
      return [...this.cluster.pools.values()]
        .filter((pool) => pool.storages.includes(id))
        .map((pool) => pool.id);
    }
    const pool = kind === "vms" ? this.cluster.guest(Number(id))?.pool : undefined;
    return pool ? [pool] : [];
  }
}

import { randomUUID } from "node:crypto";
import { fail } from "../errors";
import { builtInRoles } from "../model/privileges";
import type { Credentials } from "../model/state";
import type { Release } from "../schema/field";
import { Acl, type Held } from "./acl";
import type { AccessState, Group, Token, User } from "./state";

export const ROOT = "root@pam";

export const userOf = (id: string): string => id.replace(/![^!@]*$/, "");

export const newUser = (id: string): User => ({ id, enable: true, expire: 0, groups: [], details: {} });

/** Proxmox's file of users loses the spaces around a text, and a text that Perl takes for false. */
export function storedText(text: string | undefined): string | undefined {
  const trimmed = text?.replace(/^ +| +$/g, "");
  return trimmed === "" || trimmed === "0" ? undefined : trimmed;
}

const NOTHING: Held = new Map();

/** Users, groups, tokens and roles, and the privileges that follow from their access list. */
export class Accounts {
  readonly users: Map<string, User>;
  readonly tokens: Map<string, Token>;
  readonly groups: Map<string, Group>;
  /** The privileges of each, the built-in ones included. */
  readonly roles: Map<string, readonly string[]>;
  readonly acl: Acl;
  private readonly builtIn: ReadonlyMap<string, readonly string[]>;

  /** Without `saved`, in a new world or a version 1 state file, the accounts follow from `credentials`. */
  constructor(saved: AccessState | undefined, credentials: Credentials, release: Release) {
    this.builtIn = builtInRoles(release);
    this.users = new Map(saved?.users.map((user) => [user.id, user]));
    this.tokens = new Map(saved?.tokens.map((token) => [token.id, token]));
    this.groups = new Map(saved?.groups.map((group) => [group.id, group]));
    this.roles = new Map(this.builtIn);
    for (const { id, privileges } of saved?.roles ?? []) this.roles.set(id, privileges);
    this.acl = new Acl(saved?.acl ?? []);
    if (saved) return;

    this.users.set(ROOT, newUser(ROOT));
    for (const { id, secret, expire = 0, acl } of credentials.tokens)
      Object.assign(this.seedToken(id, acl), { secret, expire });
    for (const id of [ROOT, userOf(credentials.tokens[0].id)]) this.user(id).password = credentials.password;
  }

  user(id: string): User {
    return this.users.get(id) ?? fail(`no such user ('${id}')`);
  }

  token(id: string): Token {
    const user = this.user(userOf(id)).id;
    return this.tokens.get(id) ?? fail(`no such token '${id.slice(user.length + 1)}' for user '${user}'`);
  }

  tokensOf(user: string): Token[] {
    return [...this.tokens.values()].filter(({ id }) => userOf(id) === user);
  }

  membersOf(group: string): string[] {
    return [...this.users.values()]
      .flatMap(({ id, groups }) => (groups.includes(group) ? [id] : []))
      .toSorted();
  }

  isBuiltIn(role: string): boolean {
    return this.builtIn.has(role);
  }

  /** Adds or replaces a token, with a role of its own for each path. A user that it needs is made an Administrator. */
  seedToken(id: string, privilegesByPath?: Readonly<Record<string, readonly string[]>>): Token {
    const user = userOf(id);
    if (!this.users.has(user)) {
      this.users.set(user, newUser(user));
      this.acl.add({ path: "/", type: "user", ugid: user, roleid: "Administrator", propagate: true });
    }
    const prefix = `token.${id.replace(/[^\w.-]/g, "_")}.`;
    for (const role of this.roles.keys()) {
      if (role.replace(/\d+$/, "") === prefix) this.removeRole(role);
    }
    this.removeToken(id);
    for (const [index, [path, privileges]] of Object.entries(privilegesByPath ?? {}).entries()) {
      const roleid = `${prefix}${index + 1}`;
      this.roles.set(roleid, [...privileges]);
      this.acl.add({ path, type: "token", ugid: id, roleid, propagate: true });
    }
    const token = { id, secret: randomUUID(), expire: 0, privsep: privilegesByPath !== undefined };
    this.tokens.set(id, token);
    return token;
  }

  removeToken(id: string): void {
    this.tokens.delete(id);
    this.acl.removeWhere(({ type, ugid }) => type === "token" && ugid === id);
  }

  /** Root comes back at once, with nothing but its password. */
  removeUser(id: string): void {
    for (const token of this.tokensOf(id)) this.removeToken(token.id);
    this.acl.removeWhere(({ type, ugid }) => type === "user" && ugid === id);
    if (id === ROOT) this.users.set(id, { ...newUser(id), password: this.user(id).password });
    else this.users.delete(id);
  }

  removeGroup(id: string): void {
    this.groups.delete(id);
    for (const user of this.users.values()) user.groups = user.groups.filter((group) => group !== id);
    this.acl.removeWhere(({ type, ugid }) => type === "group" && ugid === id);
  }

  removeRole(id: string): void {
    this.roles.delete(id);
    this.acl.removeWhere(({ roleid }) => roleid === id);
  }

  /** Drops the entries for a path that is gone, and for those below it. */
  forgetPath(gone: string): void {
    this.acl.removeWhere(({ path }) => path === gone || path.startsWith(`${gone}/`));
  }

  /** Of a user or a token. `pools` are those that hold what `path` names. */
  privilegesOn(path: string, id: string, pools: readonly string[]): Held {
    const own = this.privilegesFrom(this.rolesOn(path, id, pools));
    if (!this.tokens.get(id)?.privsep) return own;
    const users = this.privilegesOn(path, userOf(id), pools);
    return new Map(
      [...own].flatMap(([name, propagates]) =>
        users.has(name) ? [[name, propagates && users.get(name) === true]] : [],
      ),
    );
  }

  /** The same for one privilege. A list of guests asks this for each of them, so it builds no table. */
  holds(privilege: string, path: string, id: string, pools: readonly string[]): boolean {
    const roles = [...this.rolesOn(path, id, pools).keys()];
    if (!roles.some((role) => this.roles.get(role)?.includes(privilege))) return false;
    return !this.tokens.get(id)?.privsep || this.holds(privilege, path, userOf(id), pools);
  }

  toState(): AccessState {
    return {
      users: [...this.users.values()],
      tokens: [...this.tokens.values()],
      groups: [...this.groups.values()],
      roles: [...this.roles]
        .filter(([id]) => !this.isBuiltIn(id))
        .map(([id, privileges]) => ({ id, privileges: [...privileges] })),
      acl: this.acl.all(),
    };
  }

  /** A pool's roles add to a member's own, and NoAccess on either side cancels both. */
  private rolesOn(path: string, id: string, pools: readonly string[]): Held {
    const subject = this.tokens.get(id)?.privsep === false ? userOf(id) : id;
    if (subject === ROOT) return new Map([["Administrator", true]]);
    const groups = this.users.get(subject)?.groups ?? [];
    const roles = new Map(this.acl.rolesOn(path, subject, groups));
    for (const pool of pools) {
      for (const role of this.acl.rolesOn(`/pool/${pool}`, subject, groups).keys())
        roles.set(role, roles.get(role) ?? false);
    }
    return roles.has("NoAccess") ? NOTHING : roles;
  }

  private privilegesFrom(roles: Held): Held {
    const privileges = new Map<string, boolean>();
    for (const [role, propagates] of roles) {
      for (const name of this.roles.get(role) ?? []) privileges.set(name, privileges.get(name) || propagates);
    }
    return privileges;
  }
}

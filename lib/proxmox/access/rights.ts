import { groupBy } from "../../spec/group";
import { entryAt, groupsIn, privilegesIn, ROOT, userOf } from "./fields";
import type { AccessState } from "./forecast";

/* What a login may do, as Proxmox works it out from the access list. */

/** Stands for whatever is below a path and has no entry of its own. */
const BELOW = "*";
const NO_ACCESS = "NoAccess";

/** Those that a login's rights come from: its user, its groups, and a token with rights of its own. */
export function subjectsOf(state: AccessState, login: string): string[] {
  const user = userOf(login);
  return [login, user, ...groupsIn(state.user.get(user) ?? {}).map((group) => `@${group}`)];
}

class Rights {
  private readonly subjects: readonly string[];
  private readonly byPath: ReadonlyMap<string, readonly { role: string; to: string; propagates: boolean }[]>;

  constructor(
    private readonly state: AccessState,
    private readonly login: string,
  ) {
    this.subjects = subjectsOf(state, login);
    const entries = [...state.grant]
      .map(([id, { propagate }]) => ({ ...entryAt(id), propagates: propagate !== "false" }))
      .filter(({ to }) => this.subjects.includes(to));
    this.byPath = groupBy(entries, ({ path }) => path);
  }

  get paths(): string[] {
    return [...this.byPath.keys()];
  }

  on(path: string): string[] {
    const [ofUser = [], ofToken] = this.holders().map((holder) => {
      const roles = this.rolesOf(holder, path);
      if (roles.includes(NO_ACCESS)) return [];
      return roles.flatMap((role) => privilegesIn(this.state.role.get(role)?.privileges));
    });
    return ofToken ? ofUser.filter((privilege) => ofToken.includes(privilege)) : ofUser;
  }

  /** On a pool, that also cancels what the login has on the pool's members. */
  isBarredFrom(path: string): boolean {
    return this.holders().some((holder) => this.rolesOf(holder, path).includes(NO_ACCESS));
  }

  /** A token with privilege separation has only what both it and its user have. */
  private holders(): string[] {
    const { login, state } = this;
    const user = userOf(login);
    const isSeparate = login !== user && state["api-token"].get(login)?.privilegeSeparation !== "false";
    return isSeparate ? [user, login] : [user];
  }

  /** The deepest path that names it decides alone. There, its own entries hide those of its groups. */
  private rolesOf(holder: string, path: string): string[] {
    if (holder === ROOT) return ["Administrator"];
    const parts = path.split("/");
    for (let depth = parts.length; depth > 0; depth--) {
      const level = parts.slice(0, depth).join("/") || "/";
      const reaching = this.byPath.get(level)?.filter((each) => each.propagates || level === path) ?? [];
      const own = reaching.filter(({ to }) => to === holder);
      const ofGroups = holder === userOf(holder) ? reaching.filter(({ to }) => to.startsWith("@")) : [];
      const deciding = own.length > 0 ? own : ofGroups;
      if (deciding.length > 0) return deciding.map(({ role }) => role);
    }
    return [];
  }
}

/** What the login may do in one state and not in the other, in words. Undefined if there is nothing. */
export function lostRights(login: string, before: AccessState, after: AccessState): string | undefined {
  const [was, is] = [new Rights(before, login), new Rights(after, login)];
  const paths = [...new Set(["/", ...was.paths, ...is.paths])].toSorted();
  for (const path of paths) {
    const places = [
      [path, `on ${path}`],
      [`${path.replace(/\/$/, "")}/${BELOW}`, `below ${path}`],
    ] as const;
    for (const [place, words] of places) {
      const kept = is.on(place);
      const lost = [...new Set(was.on(place))].filter((privilege) => !kept.includes(privilege));
      const more = lost.length > 3 ? ` and ${lost.length - 3} more` : "";
      if (lost.length > 0) return `${lost.slice(0, 3).join(", ")}${more} ${words}`;
    }
    if (path.startsWith("/pool") && is.isBarredFrom(path) && !was.isBarredFrom(path))
      return `every right on the members of ${path}`;
  }
  return undefined;
}

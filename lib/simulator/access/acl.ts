import type { Grant } from "./state";

/** Roles or privileges, each with whether it also holds for the paths below. */
export type Held = ReadonlyMap<string, boolean>;

const NAME = String.raw`[\w.-]+`;
const KNOWN_PATHS = [
  "/",
  `/access(/(groups|realm)(/${NAME})?)?`,
  `/(nodes|storage)(/${NAME})?`,
  `/pool(/${NAME}){0,3}`,
  `/mapping(/${NAME}){0,2}`,
  String.raw`/vms(/[1-9]\d{2,})?`,
  String.raw`/sdn(/controllers(/[\w-]+)?|/(dns|fabrics|ipams|prefix-lists|route-maps)(/[A-Za-z\d]+)?)?`,
  String.raw`/sdn/zones(/${NAME}(/${NAME}(/[1-9]\d{0,3})?)?)?`,
];
const KNOWN_PATH = new RegExp(`^(${KNOWN_PATHS.join("|")})$`);

export const isKnownPath = (path: string): boolean => KNOWN_PATH.test(path);

/** With one slash before each part. Nothing if it has a character that no path may have. */
export function normalizePath(path: string): string | undefined {
  return /^[\w./-]+$/.test(path) ? `/${path.split("/").filter(Boolean).join("/")}` : undefined;
}

/** `/vms/100`, `/vms`, `/`. */
function levelsUpFrom(path: string): string[] {
  const levels: string[] = [];
  for (let end = path.length; end > 1; end = path.lastIndexOf("/", end - 1)) levels.push(path.slice(0, end));
  return [...levels, "/"];
}

const isSame = (a: Grant, b: Grant): boolean =>
  a.type === b.type && a.ugid === b.ugid && a.roleid === b.roleid;

/** Who has which role on which path. */
export class Acl {
  private readonly byPath = new Map<string, Grant[]>();

  constructor(grants: readonly Grant[]) {
    for (const grant of grants) this.add(grant);
  }

  all(): Grant[] {
    return [...this.byPath.values()].flat();
  }

  /** Those with an entry, and those on the way to one. */
  paths(): string[] {
    return [...new Set([...this.byPath.keys()].flatMap((path) => levelsUpFrom(path).toReversed()))];
  }

  add(grant: Grant): void {
    const others = this.byPath.get(grant.path)?.filter((other) => !isSame(other, grant)) ?? [];
    this.byPath.set(grant.path, [...others, grant]);
  }

  remove(grant: Grant): void {
    this.removeWhere((other) => other.path === grant.path && isSame(other, grant));
  }

  removeWhere(isGone: (grant: Grant) => boolean): void {
    for (const [path, grants] of this.byPath) {
      const kept = grants.filter((grant) => !isGone(grant));
      if (kept.length > 0) this.byPath.set(path, kept);
      else this.byPath.delete(path);
    }
  }

  /** The deepest level that names the subject replaces all above it. There, its own entries hide its groups'. */
  rolesOn(path: string, subject: string, groups: readonly string[]): Held {
    for (const level of levelsUpFrom(path)) {
      const reaching = this.byPath.get(level)?.filter(({ propagate }) => propagate || level === path);
      if (!reaching) continue;
      const own = reaching.filter(({ type, ugid }) => type !== "group" && ugid === subject);
      const found =
        own.length > 0 ? own : reaching.filter(({ type, ugid }) => type === "group" && groups.includes(ugid));
      if (found.length > 0) return new Map(found.map(({ roleid, propagate }) => [roleid, propagate]));
    }
    return new Map();
  }
}

import type { Alias, FirewallFile, IpSet } from "./state";

/** The files in which a name is looked up. The cluster's own rules, sets and groups see no guest. */
export interface Scope {
  readonly cluster: FirewallFile;
  readonly guest?: FirewallFile;
}

export interface Reference {
  /** `dc`, `guest` or `sdn`. */
  readonly prefix?: string;
  readonly name: string;
}

function parse(pattern: RegExp, text: string): Reference | undefined {
  const [, prefix, name] = pattern.exec(text) ?? [];
  return name ? { prefix, name } : undefined;
}

export const aliasReference = (text: string): Reference | undefined =>
  parse(/^(?:(dc|guest)\/)?([A-Za-z][\w-]+)$/, text);

export const setReference = (text: string): Reference | undefined =>
  parse(/^\+(?:(dc|guest|sdn)\/)?([A-Za-z][\w-]+)$/, text);

/** Without a prefix, the guest's own hides the cluster's. */
function filesOf({ cluster, guest }: Scope, prefix?: string): FirewallFile[] {
  return [
    ...(guest && (prefix ?? "guest") === "guest" ? [guest] : []),
    ...((prefix ?? "dc") === "dc" ? [cluster] : []),
  ];
}

export function aliasIn(file: FirewallFile, name: string): Alias | undefined {
  return file.aliases.find((alias) => alias.name.toLowerCase() === name.toLowerCase());
}

export function findAlias(scope: Scope, { prefix, name }: Reference): Alias | undefined {
  return filesOf(scope, prefix).flatMap((file) => aliasIn(file, name) ?? [])[0];
}

/** With the scope of the aliases in it. Unlike an alias, a set is found only by its lower-case name. */
export function findSet(scope: Scope, { prefix, name }: Reference): { set: IpSet; scope: Scope } | undefined {
  for (const file of filesOf(scope, prefix)) {
    const set = file.ipSets.find((candidate) => candidate.name === name);
    if (set) return { set, scope: file === scope.guest ? scope : { cluster: scope.cluster } };
  }
  return undefined;
}

/** The address that an entry of a set stands for. Nothing if it names an alias that is gone. */
export function resolveEntry(scope: Scope, cidr: string): string | undefined {
  const reference = aliasReference(cidr);
  return reference ? findAlias(scope, reference)?.cidr : cidr;
}

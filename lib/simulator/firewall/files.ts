import type { Clock } from "../model/clock";
import { omit } from "../records";
import { withoutFullPrefix } from "./addresses";
import { macroNamed } from "./macros";
import type { Scope } from "./references";
import { inspectRule, type RulePlace } from "./rule-checks";
import type { FirewallFile, FirewallState, Rule } from "./state";

/** An `enable` above 1 is the time at which a trial began. */
const TRIAL_MS = 60_000;

const emptyFile = (): FirewallFile => ({ options: {}, rules: [], aliases: [], ipSets: [], groups: [] });

/** A comment is the rest of a line. Perl takes a lone `0` for none. */
function storedComment(comment: string | undefined): string | undefined {
  const line = comment?.split("\n")[0]?.trim();
  return line === "" || line === "0" ? undefined : line;
}

/** A rule is on unless marked off, so one whose `enable` was deleted is on. One that names a group has no matches. */
function storedRule(rule: Rule): Rule {
  const { type = "", action = "", iface, enable } = rule;
  const macro = rule.macro && (macroNamed(rule.macro) ?? rule.macro);
  const comment = storedComment(rule.comment);
  const kept =
    type === "group"
      ? { type, action: macro ? `${macro}(${action})` : action, ...(iface && { iface }) }
      : { ...omit(rule, (key) => key === "comment"), ...(macro && { macro }) };
  return { ...kept, ...(comment && { comment }), enable: Number(enable) === 0 ? "0" : "1" };
}

const sortedBy = <Item>(items: readonly Item[], keyOf: (item: Item) => string): Item[] =>
  items.toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));

/** Names are written in ASCII order and read in lower case, so of `Web` and `web` the latter's contents remain. */
function storedSections<Section extends { name: string; comment?: string }>(
  sections: readonly Section[],
): Section[] {
  const byName = new Map<string, Section>();
  for (const section of sortedBy(sections, ({ name }) => name)) {
    const name = section.name.toLowerCase();
    byName.set(name, {
      ...section,
      name,
      comment: storedComment(section.comment) ?? byName.get(name)?.comment,
    });
  }
  return sortedBy([...byName.values()], ({ name }) => name);
}

/** What Proxmox reads back from the text file that it writes. */
function stored({ options, rules, aliases, ipSets, groups }: FirewallFile): FirewallFile {
  return {
    options,
    rules: rules.map(storedRule),
    aliases: sortedBy(aliases, ({ name }) => name.toLowerCase()).map(({ name, cidr, comment }) => ({
      name,
      cidr: withoutFullPrefix(cidr),
      comment: storedComment(comment),
    })),
    ipSets: storedSections(ipSets).map((set) => ({
      ...set,
      entries: sortedBy(set.entries, ({ cidr }) => cidr).map((entry) => ({
        ...entry,
        comment: storedComment(entry.comment),
      })),
    })),
    groups: storedSections(groups).map((group) => ({ ...group, rules: group.rules.map(storedRule) })),
  };
}

const readable = (rules: readonly Rule[], place: RulePlace, scope: Scope): Rule[] =>
  rules.filter((rule) => !inspectRule(rule, place, scope).isUnreadable);

/** The cluster's firewall file, and one for each id that has any, whether or not a guest has that id. */
export class FirewallFiles {
  private cluster: FirewallFile;
  private readonly guests: Map<number, FirewallFile>;

  constructor(
    saved: FirewallState | undefined,
    private readonly clock: Clock,
  ) {
    this.cluster = saved?.cluster ?? emptyFile();
    this.guests = new Map(Object.entries(saved?.guests ?? {}).map(([vmid, file]) => [Number(vmid), file]));
  }

  /** Copies, which a call may change and then give to `write`. */
  read(vmid?: number): Scope {
    const cluster = structuredClone(this.cluster);
    const enable = Number(cluster.options.enable);
    if (enable > 1 && this.clock.now() - enable * 1000 > TRIAL_MS) cluster.options.enable = "0";
    cluster.rules = readable(cluster.rules, "cluster", { cluster });
    for (const group of cluster.groups) group.rules = readable(group.rules, "group", { cluster });
    if (vmid === undefined) return { cluster };

    const guest = structuredClone(this.guests.get(vmid)) ?? emptyFile();
    guest.rules = readable(guest.rules, "vm", { cluster, guest });
    return { cluster, guest };
  }

  write(file: FirewallFile, vmid?: number): void {
    if (vmid === undefined) this.cluster = stored(file);
    else this.guests.set(vmid, stored(file));
  }

  hasGuest(vmid: number): boolean {
    return this.guests.has(vmid);
  }

  /** It replaces whatever was left under the new id. */
  copyGuest(vmid: number, newid: number): void {
    const file = this.guests.get(vmid);
    if (file) this.guests.set(newid, structuredClone(file));
    else this.removeGuest(newid);
  }

  removeGuest(vmid: number): void {
    this.guests.delete(vmid);
  }

  toState(): FirewallState {
    return { cluster: this.cluster, guests: Object.fromEntries(this.guests) };
  }
}

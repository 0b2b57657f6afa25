import type { Referent } from "../../engine/gate/erasure";
import type { Reference } from "../../spec/declaration";

export type Verdict = "accept" | "drop" | "reject";

/** A construct. Its `name` is filled in when the stack is planned. */
export interface Named extends Reference {
  readonly name?: string;
}

export interface RuleSpec {
  readonly name: string;
  readonly group?: string | Named;
  readonly action?: Verdict;
  readonly direction?: "in" | "out";
  readonly protocol?: string;
  /** With commas between them, and a colon within a range. */
  readonly port?: string;
  readonly sourcePort?: string;
  readonly icmpType?: string;
  readonly macro?: string;
  /** Addresses with commas between them, an alias's name, or a set's after a plus. */
  readonly source?: string | Named;
  readonly destination?: string | Named;
  readonly nic?: string;
  readonly log?: string;
  readonly enabled?: boolean;
  readonly comment?: string;
}

export interface FirewallSpec {
  readonly inbound: Verdict;
  readonly outbound?: Verdict;
  readonly rules?: readonly RuleSpec[];
  readonly dhcp?: boolean;
  readonly ndp?: boolean;
  readonly routerAdvertisements?: boolean;
  readonly macFilter?: boolean;
  readonly ipFilter?: boolean;
  readonly logInbound?: string;
  readonly logOutbound?: string;
}

type Referents = ReadonlyMap<string, Referent> | undefined;

export function withName(value: string | Named, referents: Referents): string | Named {
  return typeof value === "string" ? value : { ...value, name: referents?.get(value.key)?.spec.defaultName };
}

export function withNames(rules: readonly RuleSpec[] | undefined, referents: Referents): RuleSpec[] {
  return (rules ?? []).map(({ group, source, destination, ...rest }) => ({
    ...rest,
    group: group && withName(group, referents),
    source: source && withName(source, referents),
    destination: destination && withName(destination, referents),
  }));
}

/** A guest's settings of the firewall start with this. */
export const GUEST_PREFIX = "firewall.";

export const isFirewallKey = (key: string): boolean => key.startsWith(GUEST_PREFIX);

/** A rule, or the order of rules. A plan that cut one short could hide what it opens. */
export const isRuleKey = (key: string): boolean => /^(?:firewall\.)?(?:rule\.|order$)/.test(key);

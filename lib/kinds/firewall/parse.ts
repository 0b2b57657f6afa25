import * as z from "zod";
import type { Finding } from "../../spec/diagnostic";
import {
  fixed,
  matching,
  Mistake,
  notA,
  oneOf,
  optional,
  props,
  type Reader,
  type Schema,
  type Shape,
  trueOrFalse,
} from "../../spec/props/schema";
import { deviceName, oneLine } from "../../spec/props/values";
import { referenceOr } from "../../spec/references";
import { listChoices, suggest } from "../../spec/wording";
import { familyOf, ruleAddresses } from "./addresses";
import type { FirewallSpec, RuleSpec } from "./spec";
import { ICMP_TYPES, icmpFamilyOf, ports, protocol, WITH_PORTS } from "./traffic";

/* Nothing here may be a token: a rule without one of its parts would match more than was meant. */

export const RULE_NAME = /[\w.-]{1,40}/;

export const comment: Reader<string> = (value) => {
  const text = oneLine(value);
  if (text instanceof Mistake) return text;
  const fix = "Reword it: that is how slotwise marks what is its own.";
  return text.includes("slotwise:") ? notA('free of the word "slotwise:"', value, fix) : text.trim();
};

export function objectName(longest: number): Reader<string> {
  const fix = `Use 2 to ${longest} letters, digits, "_" and "-", and start with a letter.`;
  const read = matching(
    new RegExp(`^[A-Za-z][\\w-]{1,${longest - 1}}$`),
    "a name that the firewall takes",
    fix,
  );
  return (value) => {
    const name = read(value);
    return name instanceof Mistake ? name : name.toLowerCase();
  };
}

export const LONGEST_GROUP_NAME = 18;

const verdict = fixed(oneOf("accept", "drop", "reject"));
const level = fixed(oneOf("nolog", "emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"));
const flag = fixed(trueOrFalse);

export function rulesSchema(): Schema<RuleSpec[]> {
  const end = referenceOr(ruleAddresses, "an IpSet or an Alias of this cluster", "ip-set", "alias");
  const fix = 'Use up to 40 letters, digits, "_", "-" and ".".';
  const details = {
    group: referenceOr(objectName(LONGEST_GROUP_NAME), "a SecurityGroup of this cluster", "security-group"),
    action: verdict,
    direction: fixed(oneOf("in", "out")),
    protocol: fixed(protocol),
    port: fixed(ports),
    sourcePort: fixed(ports),
    icmpType: fixed(oneLine),
    macro: fixed(matching(/^[A-Za-z][A-Za-z\d]{1,40}$/, 'the name of a macro, such as "DNS"')),
    source: end,
    destination: end,
    nic: fixed(deviceName),
    log: level,
    enabled: flag,
    comment: fixed(comment),
  } satisfies Shape<Omit<RuleSpec, "name">>;
  const name = fixed(matching(new RegExp(`^${RULE_NAME.source}$`), "a rule's name", fix));
  return z.array(props({ name, ...optional(details) }));
}

/** Built on first use, since most stacks have none. */
export const firewallSchema: Schema<FirewallSpec> = z.lazy(() => {
  const details = {
    outbound: verdict,
    rules: rulesSchema(),
    dhcp: flag,
    ndp: flag,
    routerAdvertisements: flag,
    macFilter: flag,
    ipFilter: flag,
    logInbound: level,
    logOutbound: level,
  } satisfies Shape<Omit<FirewallSpec, "inbound">>;
  return props({ inbound: verdict, ...optional(details) });
});

const BESIDE_GROUP = new Set(["name", "group", "nic", "enabled", "comment"]);
const OF_MACRO = ["protocol", "port", "sourcePort", "icmpType"] as const;

/** What is wrong between the props of a rule, or between rules. `nics` is unset for a group's rules. */
export function ruleFindings(rules: readonly RuleSpec[], list: string, nics?: readonly string[]): Finding[] {
  return rules.flatMap((rule, index) => {
    const prop = `${list}[${rule.name}]`;
    const found = [...mistakesIn(rule), ...misplacements(rule, nics)].map(
      ([part, summary, fix]): Finding => ({ code: "rule-invalid", prop: `${prop}.${part}`, summary, fix }),
    );
    if (rules.findIndex(({ name }) => name === rule.name) === index) return found;
    const summary = `Two rules are named "${rule.name}".`;
    return [...found, { code: "name-duplicate", prop, summary, fix: "Give each a name of its own." }];
  });
}

type Mistakes = Generator<readonly [part: string, summary: string, fix: string]>;

function* mistakesIn(rule: RuleSpec): Mistakes {
  if (rule.group !== undefined) {
    for (const part of Object.keys(rule).filter((key) => !BESIDE_GROUP.has(key)))
      yield [part, "A rule that names a group only stands for that group's rules.", "State it in the group."];
    return;
  }
  if (rule.macro !== undefined) {
    for (const part of OF_MACRO.filter((key) => rule[key] !== undefined))
      yield [part, "A macro brings its own protocols and ports.", "State either this or `macro`."];
    yield* mixedFamilies(rule);
    return;
  }
  for (const part of ["port", "sourcePort"] as const) {
    if (rule[part] !== undefined && !WITH_PORTS.includes(rule.protocol ?? ""))
      yield [
        part,
        "A port needs a protocol that has ports.",
        `State \`protocol\` as ${listChoices(WITH_PORTS)}.`,
      ];
  }
  const types = ICMP_TYPES[icmpFamilyOf(rule.protocol) ?? 0];
  if (rule.icmpType !== undefined && !types)
    yield ["icmpType", "An ICMP type needs its protocol.", 'State `protocol` as "icmp" or "icmpv6".'];
  else if (rule.icmpType !== undefined && types && !types.includes(rule.icmpType))
    yield [
      "icmpType",
      `"${rule.icmpType}" is not a type of ${rule.protocol}.`,
      suggest(rule.icmpType, types),
    ];
  yield* mixedFamilies(rule);
}

function* mixedFamilies(rule: RuleSpec): Mistakes {
  const ends = [rule.source, rule.destination].map((end) =>
    typeof end === "string" ? familyOf(end) : undefined,
  );
  const families = new Set([icmpFamilyOf(rule.protocol), ...ends]);
  if (families.has(4) && families.has(6))
    yield [ends[1] ? "destination" : "source", "The rule mixes IPv4 and IPv6.", "Write a rule for each."];
}

function* misplacements({ group, nic }: RuleSpec, nics: readonly string[] | undefined): Mistakes {
  if (!nics && group !== undefined)
    yield ["group", "A group cannot hold another.", "Name both in the guest's rules."];
  if (nic === undefined || nics?.includes(nic)) return;
  if (!nics)
    yield ["nic", "A group's rules are for any NIC.", "State `nic` on the rule that names the group."];
  else if (!/^net\d\d?$/.test(nic))
    yield [
      "nic",
      `No NIC is named "${nic}".`,
      nics.length > 0 ? suggest(nic, nics) : 'Give its slot, such as "net0".',
    ];
}

import * as z from "zod";
import { anyNetwork, familyOf, setEntry } from "../../kinds/firewall/addresses";
import {
  comment,
  LONGEST_GROUP_NAME,
  objectName,
  ruleFindings,
  rulesSchema,
} from "../../kinds/firewall/parse";
import { type Named, type RuleSpec, withName, withNames } from "../../kinds/firewall/spec";
import { settingsKind } from "../../kinds/settings/kind";
import type { SettingsSpec, WantedField } from "../../kinds/settings/model";
import { type Diagnostic, error, type Finding } from "../../spec/diagnostic";
import { fixed, Mistake, optional, type Schema } from "../../spec/props/schema";
import { referenceOr } from "../../spec/references";
import { entriesIn, entryKey, EXCLUDED, INCLUDED } from "./entries";
import { namedRule, spell } from "./rule";
import { ruleInProps, wantedFields } from "./rule-fields";
import { twinWarnings } from "./twins";

/* The pure halves of the datacenter's aliases, IP sets and security groups. */

/** Proxmox allows 64, with the `dc/` by which a rule names it. */
const LONGEST_NAME = 58;

interface Common {
  readonly name?: string;
  readonly comment?: string;
}

const commonShape = (longest: number): Record<keyof Common, z.ZodOptional<Schema<string>>> =>
  optional({ name: fixed(objectName(longest)), comment: fixed(comment) });

const idOf = ({ name }: Common, key: string): string => name ?? key.toLowerCase().replace(/[^\w-]+/g, "-");

function validate({ defaultName, path }: SettingsSpec, longest: number, more: Finding[] = []): Diagnostic[] {
  const name = objectName(longest)(defaultName);
  const summary = `Its key gives it the name "${defaultName}", which the firewall does not take.`;
  const ofName: Finding[] =
    name instanceof Mistake
      ? [{ code: "name-invalid", prop: "name", summary, fix: `State \`name\`. ${name.finding.fix}` }]
      : [];
  return [...ofName, ...more].map((finding) => error({ ...finding, path }));
}

type Field = readonly [string, WantedField];

const withComment = ({ comment: value }: Common, fields: readonly Field[]): Map<string, WantedField> =>
  new Map([...(value === undefined ? [] : [["comment", { value, prop: "comment" }] as const]), ...fields]);

export const aliasKind = settingsKind({
  name: "alias",
  noun: "alias",
  usedBy: ["ip-set", "security-group", "vm", "container"],
  shape: () => ({ ...commonShape(LONGEST_NAME), address: fixed(anyNetwork) }),
  idOf,
  validate: (spec) => validate(spec, LONGEST_NAME),
  wanted: ({ spec: { props } }) =>
    withComment(props, [["address", { value: props.address, prop: "address" }]]),
  review: ({ spec: { props } }, live) => {
    const before = familyOf(live?.fields.address ?? props.address);
    if (before === familyOf(props.address)) return [];
    const summary = `It is an IPv${before} alias. If that changed, Proxmox would lose each rule that names it beside another IPv${before} address.`;
    return [
      error({
        code: "rule-invalid",
        prop: "address",
        summary,
        fix: "Declare a new alias under another name.",
      }),
    ];
  },
});

interface SetProps {
  readonly addresses: readonly (string | Named)[];
  readonly except?: readonly (string | Named)[];
}

function contradictions({ addresses, except = [] }: SetProps): Finding[] {
  const label = (entry: string | Named): string => (typeof entry === "string" ? entry : entry.key);
  return except
    .filter((entry) => addresses.some((each) => label(each) === label(entry)))
    .map((entry) => ({
      code: "prop-invalid",
      prop: "except",
      summary: `"${label(entry)}" is both in the set and excepted from it.`,
      fix: "Take it out of one of the lists.",
    }));
}

export const ipSetKind = settingsKind({
  name: "ip-set",
  noun: "IP set",
  isWrittenInParts: true,
  usedBy: ["security-group", "vm", "container"],
  shape: () => {
    const entries = z.array(referenceOr(setEntry, "an Alias of this cluster", "alias"));
    return { ...commonShape(LONGEST_NAME), addresses: entries, except: entries.optional() };
  },
  idOf,
  validate: (spec) => validate(spec, LONGEST_NAME, contradictions(spec.props)),
  wanted: ({ spec: { props }, referents }, live) => {
    const listed = (prop: keyof SetProps, value: string): Field[] =>
      (props[prop] ?? []).map((entry) => {
        const key = entryKey(spell(withName(entry, referents)));
        // Giving an entry our stamp changes only whose it is, which import may do.
        return [key, { value, prop: live?.fields[key]?.startsWith(value) ? "owner" : prop }];
      });
    const stated = new Map([...listed("addresses", INCLUDED), ...listed("except", EXCLUDED)]);
    const gone = entriesIn(live?.fields ?? {}).filter(({ key, isOurs }) => isOurs && !stated.has(key));
    return withComment(props, [
      ...stated,
      ...gone.map(({ key }): Field => [key, { value: undefined, prop: "addresses" }]),
    ]);
  },
});

export const securityGroupKind = settingsKind({
  name: "security-group",
  noun: "security group",
  isWrittenInParts: true,
  inProps: ruleInProps,
  usedBy: ["vm", "container"],
  shape: () => ({ ...commonShape(LONGEST_GROUP_NAME), rules: rulesSchema() }),
  idOf,
  validate: (spec) => validate(spec, LONGEST_GROUP_NAME, ruleFindings(spec.props.rules, "rules")),
  wanted: ({ spec: { props, adopt = false }, referents }, live) => {
    const rules = withNames(props.rules, referents).map((rule: RuleSpec) => namedRule(rule));
    return withComment(props, wantedFields(rules, live?.fields ?? {}, "rules", adopt));
  },
  review: (_intent, live, steps) =>
    twinWarnings(
      live?.fields ?? {},
      steps.filter((step) => step.type === "set"),
      "rules",
    ),
});

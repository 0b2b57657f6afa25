import type { ShownProp } from "../../kinds/guest/platform";
import type { Values } from "../../kinds/guest/record";
import { groupBy } from "../../spec/group";
import { asEnabled, type NamedRule, type Row } from "./rule";

/*
 * A list of rules as flat fields: `rule.NAME` for each of ours, their `order`, and the rules of `others`.
 * A list that we have left half changed differs from the wanted one only in fields that the reviewed plan changed too,
 * so that its approval still holds after a lost reply.
 */

export const RULE = "rule.";
export const OTHERS = "others";
export const ORDER = "order";
const UNFINISHED = " (unfinished)";

const orderOf = (names: readonly (string | undefined)[]): string | undefined =>
  names.length > 1 ? names.join(", ") : undefined;

export function fieldsOf(rows: readonly Row[]): Values {
  const ours = rows.filter(({ name }) => name !== undefined);
  // A rule is moved by making a copy of it. That shows in the order, and a changed rule in its text.
  const isCopy = (row: Row): boolean =>
    ours.some(({ name, text, isPending }) => !isPending && name === row.name && asEnabled(text) === row.text);
  const rules = [...groupBy(ours, ({ name }) => name)].map(([name, versions]) => {
    const texts = versions.flatMap((row) => {
      if (!row.isPending) return row.text;
      return isCopy(row) ? [] : row.text + UNFINISHED;
    });
    return [`${RULE}${name}`, [...new Set(texts)].join("\n")] as const;
  });
  const placed = ours.filter((row) => !row.isPending || isCopy(row));
  const isOlderVersion = (row: Row, index: number): boolean =>
    placed[index - 1]?.name === row.name &&
    !placed
      .slice(0, index)
      .some(({ name, text, isPending }) => name === row.name && (isPending || text === row.text));
  const order = orderOf(
    placed.filter((row, index) => row.isPending || !isOlderVersion(row, index)).map(({ name }) => name),
  );
  const others = rows.flatMap(({ name, text }) => (name === undefined ? text : [])).join("\n");
  return {
    ...Object.fromEntries(rules),
    ...(order && { [ORDER]: order }),
    ...(others && { [OTHERS]: others }),
  };
}

/** The texts in one rule's field that are in the list for good. A run that was cut off can leave two. */
export const versionsIn = (field: string | undefined): string[] =>
  field?.split("\n").filter((text) => !text.endsWith(UNFINISHED)) ?? [];

export const othersIn = (fields: Values): string[] => fields[OTHERS]?.split("\n") ?? [];

/** Our rules, in their order. */
export function rulesIn(fields: Values): NamedRule[] {
  const all = Object.keys(fields).flatMap((key) => (key.startsWith(RULE) ? key.slice(RULE.length) : []));
  const names = new Set([...(fields[ORDER]?.split(", ") ?? []), ...all]);
  return [...names].map((name) => ({ name, text: fields[RULE + name] ?? "" }));
}

type WantedField = readonly [key: string, wanted: { value: string | undefined; prop: string }];

/** Any other rule with a stamp is to go: it is left from an earlier stack, or came with a template. */
export function wantedFields(
  rules: readonly NamedRule[],
  actual: Values,
  list: string,
  mayClaim: boolean,
): WantedField[] {
  const others = mayClaim ? othersIn(actual) : [];
  const isClaimed = ({ name, text }: NamedRule): boolean => !(RULE + name in actual) && others.includes(text);
  // Giving a rule our stamp changes only whose it is, which import may do.
  const propOf = (some: readonly NamedRule[], prop: string): string =>
    some.length > 0 && some.every(isClaimed) ? "owner" : prop;
  const gone = rulesIn(actual).filter(({ name }) => !rules.some((rule) => rule.name === name));
  const order = orderOf(rules.map(({ name }) => name));
  return [
    ...rules.map((rule): WantedField => [
      RULE + rule.name,
      { value: rule.text, prop: propOf([rule], `${list}[${rule.name}]`) },
    ]),
    ...gone.map(({ name }): WantedField => [RULE + name, { value: undefined, prop: list }]),
    ...((order ?? actual[ORDER]) ? [[ORDER, { value: order, prop: propOf(rules, list) }] as const] : []),
  ];
}

const PROP_OF: Values = {
  proto: "protocol",
  dport: "port",
  sport: "sourcePort",
  "icmp-type": "icmpType",
  dest: "destination",
};

/** For plans: `in ACCEPT dport=22 source=+dc/office` reads `in ACCEPT port=22 source=office`. */
export function ruleInProps(key: string): ShownProp | undefined {
  const inProps = (matches: string): string =>
    matches
      .replace(/ ([\w-]+)=(?:\+?dc\/)?/g, (_, name: string) => ` ${PROP_OF[name] ?? name}=`)
      .replace(" enable=0", " enabled=false");
  const show = (text: string): string => text.replace(/^.*?(?= # |$)/gm, inProps);
  const [, ofGuest, name] = /^(firewall\.)?rule\.(.*)$/.exec(key) ?? [];
  return name === undefined ? undefined : { prop: `${ofGuest ? "firewall " : ""}rule "${name}"`, show };
}

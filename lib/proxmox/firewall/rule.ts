import { RULE_NAME } from "../../kinds/firewall/parse";
import type { Named, RuleSpec } from "../../kinds/firewall/spec";
import type { Values } from "../../kinds/guest/record";

/* One rule: as the stack states it, as Proxmox lists it, and as the one line of text by which the two are compared. */

/** A rule in a list. */
export interface Row {
  readonly text: string;
  /** From its stamp. Unset: it is someone else's. */
  readonly name?: string;
  /** We have made it, disabled, and have yet to put it in its place. Its `text` is that of an enabled rule. */
  readonly isPending?: boolean;
}

export interface NamedRule {
  readonly name: string;
  readonly text: string;
}

const MATCHES = ["macro", "proto", "dport", "sport", "icmp-type", "source", "dest", "iface", "log"];
const STAMP = new RegExp(`^(.*)\\[slotwise:(${RULE_NAME.source})(:new)?\\](.*)$`, "s");

type Fields = Readonly<Record<string, string | undefined>>;

/** Such as `in ACCEPT proto=tcp dport=22 # the office`. Only the comment can hold a space. */
export function printRule({ type, action, enable, comment, ...rest }: Fields): string {
  // Proxmox respells a macro, and its web interface writes out the default of `log`.
  const fields: Fields = {
    ...rest,
    macro: rest.macro?.toLowerCase(),
    log: rest.log === "nolog" ? "" : rest.log,
  };
  const matches = MATCHES.flatMap((key) => (fields[key] ? `${key}=${fields[key]}` : []));
  const words = [type, action, ...matches, ...(enable === "0" ? ["enable=0"] : [])];
  return words.join(" ") + (comment ? ` # ${comment}` : "");
}

export function parseRule(text: string): Values {
  const [, head = text, comment] = /^(.*?) # (.*)$/s.exec(text) ?? [];
  const [type = "", action = "", ...pairs] = head.split(" ");
  const matches = pairs.map((pair) => [pair.replace(/=.*/, ""), pair.replace(/^.*?=/, "")] as const);
  return { type, action, enable: "1", ...Object.fromEntries(matches), ...(comment && { comment }) };
}

export const asEnabled = (text: string): string => printRule({ ...parseRule(text), enable: "1" });

export function rowOf(listed: Fields): Row {
  const [, before = "", name, mark, after = ""] = STAMP.exec(listed.comment ?? "") ?? [];
  const comment = name === undefined ? listed.comment : (before.trimEnd() + after).trim();
  const isEnabled = Number(listed.enable) > 0;
  const isPending = mark !== undefined && !isEnabled;
  return {
    name,
    isPending,
    text: printRule({ ...listed, comment, enable: isEnabled || isPending ? "1" : "0" }),
  };
}

/** What makes this rule. */
export function paramsOf({ name, text }: NamedRule, isPending = false): Values {
  const fields = parseRule(text);
  const comment = `${fields.comment ?? ""} [slotwise:${name}${isPending ? ":new" : ""}]`.trimStart();
  return { ...fields, comment, ...(isPending && { enable: "0" }) };
}

/** With its scope, so that no guest's own set or alias of that name can hide it. */
export function spell(value: string | Named): string {
  return typeof value === "string" ? value : `${value.kind === "ip-set" ? "+" : ""}dc/${value.name}`;
}

export function namedRule(rule: RuleSpec, iface?: string): NamedRule {
  const { name, group, direction = "in", action = "accept", source, destination } = rule;
  const text = printRule({
    type: group === undefined ? direction : "group",
    action: typeof group === "object" ? group.name : (group ?? action.toUpperCase()),
    macro: rule.macro,
    proto: rule.protocol,
    dport: rule.port,
    sport: rule.sourcePort,
    "icmp-type": rule.icmpType,
    source: source && spell(source),
    dest: destination && spell(destination),
    iface,
    log: rule.log,
    enable: rule.enabled === false ? "0" : "1",
    comment: rule.comment,
  });
  return { name, text };
}

export type ObjectKind = "alias" | "ip-set" | "security-group";

/** Something that a rule or an entry of a set names. */
export interface Mention {
  readonly kind: ObjectKind;
  readonly name: string;
  /** `dc`, `guest` or `sdn`. Unset: the guest's own if it has one of that name, and else the datacenter's. */
  readonly scope?: string;
}

export function mentionOf(address: string | undefined): Mention[] {
  const [, plus, scope, name] = /^(\+?)(?:(\w+)\/)?([a-z][\w-]+)$/.exec(address?.toLowerCase() ?? "") ?? [];
  return name === undefined ? [] : [{ kind: plus ? "ip-set" : "alias", name, scope }];
}

export function mentionsOf(text: string): Mention[] {
  const { type, action = "", source, dest } = parseRule(text);
  if (type === "group") return [{ kind: "security-group", name: action.toLowerCase(), scope: "dc" }];
  return [...mentionOf(source), ...mentionOf(dest)];
}

/** Whether it may stand for this object of the datacenter. */
export const mayMean = (
  { kind, name, scope = "dc" }: Mention,
  wanted: string,
  id: string | undefined,
): boolean => kind === wanted && name === id && scope === "dc";

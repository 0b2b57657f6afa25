import { freeName, slug } from "../../import/names";
import { rulesSchema } from "../../kinds/firewall/parse";
import { isFirewallKey } from "../../kinds/firewall/spec";
import { compact, type DraftProps, leftAlone } from "../../kinds/guest/draft";
import type { ObservedVm } from "../../kinds/guest/observed";
import type { Values } from "../../kinds/guest/record";
import { firewallIn, OPTIONS } from "./guest";
import { namedRule, type NamedRule, parseRule } from "./rule";
import { othersIn, rulesIn } from "./rule-fields";

/* For import: the props that say what a firewall has. */

function propsOf({ name, text }: NamedRule): DraftProps {
  const { type, action = "", enable, ...rule } = parseRule(text);
  const portOf = (list: string | undefined): string | number | undefined =>
    /^\d+$/.test(list ?? "") ? Number(list) : list?.replaceAll(":", "-");
  return compact({
    name,
    ...(type === "group"
      ? { group: action }
      : {
          direction: type === "in" ? undefined : type,
          action: action === "ACCEPT" ? undefined : action.toLowerCase(),
        }),
    macro: rule.macro,
    protocol: rule.proto,
    port: portOf(rule.dport),
    sourcePort: portOf(rule.sport),
    icmpType: rule["icmp-type"],
    source: rule.source,
    destination: rule.dest,
    nic: rule.iface,
    log: rule.log,
    enabled: enable === "0" ? false : undefined,
    comment: rule.comment,
  });
}

function withNames(texts: readonly string[]): NamedRule[] {
  const taken = new Set<string>();
  return texts.map((text) => {
    const { type, action, macro, proto, dport } = parseRule(text);
    const words = type === "group" ? [action] : [action === "ACCEPT" ? "" : action, macro, proto, dport];
    const name = freeName(slug(words.join(" ")) || "all", (each) => taken.has(each));
    taken.add(name);
    return { name, text };
  });
}

/** Our own rules if there are any, and else all that props can say exactly. Adopting these only stamps them. */
export function draftRules(fields: Values): { rules: DraftProps[]; remarks: string[] } {
  const schema = rulesSchema();
  const isStatable = (rule: NamedRule): boolean => {
    const [spec] = schema.safeParse([propsOf(rule)]).data ?? [];
    return spec !== undefined && namedRule(spec, spec.nic).text === rule.text;
  };
  const [ours, others] = [rulesIn(fields), withNames(othersIn(fields))];
  const taken = ours.length > 0 ? ours : others.filter(isStatable);
  const left = others.filter((rule) => !taken.includes(rule)).map(({ text }) => text.replace(/ # .*/s, ""));
  return { rules: taken.map(propsOf), remarks: leftAlone("firewall rules", left) };
}

/** Stating `firewall` turns it on, so one that is off stays unstated, and each NIC that is not filtered says so. */
export function draftFirewall(
  { settings }: ObservedVm,
  nics: readonly DraftProps[],
): { firewall?: DraftProps; nics: readonly DraftProps[]; remarks: string[] } {
  const fields = firewallIn(settings);
  if (fields.enable !== "1")
    return {
      nics,
      remarks: Object.keys(settings).some(isFirewallKey) ? ["Left alone: its firewall, which is off."] : [],
    };
  const options = Object.entries(OPTIONS).map(([prop, [key, implied]]) => {
    const text = fields[key] ?? implied;
    const value = /^[01]$/.test(text) ? text === "1" : text.toLowerCase();
    return [prop, prop === "inbound" || text !== implied ? value : undefined] as const;
  });
  const { rules, remarks } = draftRules(fields);
  const firewall = { ...Object.fromEntries(options), rules };
  return { firewall, nics: nics.map((nic) => ({ ...nic, firewall: nic.firewall ?? false })), remarks };
}

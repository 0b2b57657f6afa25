import { fail, reject } from "../../errors";
import { checkPorts, isIcmpName, protocolNumberOf } from "../../firewall/protocols";
import { checkAddresses, inspectRule, MIXED_VERSIONS, type RulePlace } from "../../firewall/rule-checks";
import type { Rule } from "../../firewall/state";
import { omit } from "../../records";
import { formatted, integer, listOf, oneOf, required, text, textUpTo, type Shape } from "../../schema/field";
import * as formats from "../../schema/formats";
import type { Route } from "../route";
import { assertUnchanged, digest, firewallRoute, nameUpTo, withDigest, type FirewallCall } from "./owner";

export const logLevel = oneOf("emerg alert crit err warning notice info debug nolog");

const type = oneOf("in out forward group");
const action = nameUpTo(20);
const addresses = { ...formatted((list) => void checkAddresses(list)), maxLength: 512 };

const PROPERTIES: Shape = {
  type,
  action,
  enable: integer(0),
  comment: text,
  macro: textUpTo(128),
  log: logLevel,
  source: addresses,
  dest: addresses,
  iface: {
    ...formats.pattern(/^[a-z]\w{1,20}([:.]\d+)?$/i, (name) => `invalid network interface name '${name}'`),
    maxLength: 20,
  },
  proto: formatted((name) => {
    if (name && protocolNumberOf(name) === undefined) fail(`unknown protocol '${name}'`);
  }),
  dport: formatted((list) => checkPorts(list, true)),
  sport: formatted((list) => checkPorts(list, false)),
  "icmp-type": formatted((name) => {
    if (name && !isIcmpName(name)) fail(`invalid icmp-type value '${name}'`);
  }),
};

/** One list of rules, which a write changes in place. */
interface RuleCall extends FirewallCall {
  readonly rules: Rule[];
  readonly place: RulePlace;
}

function rowsOf({ rules, place, scope }: RuleCall): object[] {
  return rules.map((rule) => {
    const { ipversion, errors } = inspectRule(rule, place, scope);
    return {
      ...rule,
      enable: Number(rule.enable),
      ipversion,
      errors: errors.size > 0 ? Object.fromEntries(errors) : undefined,
    };
  });
}

function positionOf({ rules, params }: RuleCall): number {
  const pos = params.number("pos") ?? 0;
  return pos < rules.length ? pos : fail(`no rule at position ${pos}`);
}

/** The whole rule is checked, so one that has gone wrong cannot even be disabled. */
function merged({ params, place, scope }: RuleCall, old: Rule): Rule {
  const deleted = params.list("delete");
  for (const key of deleted) {
    if (!Object.hasOwn(PROPERTIES, key)) reject("delete", `no such property ('${key}')`);
    if (key === "type" || key === "action") reject("delete", `unable to delete required property '${key}'`);
  }
  const all = { ...old, ...params.pick(PROPERTIES) };
  const isBlank = (key: string): boolean => key !== "enable" && ["", "-", "0"].includes(all[key] ?? "");
  const rule = omit(all, (key) => deleted.includes(key) || isBlank(key));
  const { errors, isUnreadable } = inspectRule(rule, place, scope);
  for (const [key, complaint] of errors) reject(key, complaint);
  return isUnreadable ? fail(MIXED_VERSIONS) : rule;
}

/** `moveto` names the rule to go in front of, as numbered before the move. Any other field is then ignored. */
function updateRule(call: RuleCall): void {
  const { rules, params } = call;
  assertUnchanged(call, rowsOf(call));
  const pos = positionOf(call);
  const target = params.number("moveto") ?? pos;
  if (target === pos) rules[pos] = merged(call, rules[pos] ?? {});
  else rules.splice(target > pos ? target - 1 : target, 0, ...rules.splice(pos, 1));
}

function deleteRule(call: RuleCall): void {
  assertUnchanged(call, rowsOf(call));
  call.rules.splice(positionOf(call), 1);
}

/** For the list at `path`, whose own parameters are `inPath`. */
export function ruleRoutes(
  place: RulePlace,
  path = "/rules",
  inPath: Shape = {},
  rulesOf = ({ file }: FirewallCall): Rule[] => file.rules,
): Route[] {
  const ruleRoute = (signature: string, params: Shape, handle: (call: RuleCall) => unknown): Route =>
    firewallRoute(place === "group" ? "cluster" : place, signature, { ...inPath, ...params }, (call) =>
      handle({ ...call, place, rules: rulesOf(call) }),
    );
  const pos = integer(0);
  const create: Shape = { ...PROPERTIES, type: required(type), action: required(action), pos, digest };
  const update: Shape = { ...PROPERTIES, pos, digest, moveto: integer(0), delete: listOf(formats.configId) };
  return [
    ruleRoute(`GET ${path}`, {}, (call) =>
      withDigest(rowsOf(call)).map((row, index) => ({ ...row, pos: index })),
    ),
    // A new rule goes on top. `pos` and `digest` are taken and ignored.
    ruleRoute(`POST ${path}`, create, (call) => call.rules.unshift(merged(call, { enable: "0" }))),
    ruleRoute(`GET ${path}/{pos}`, { pos }, (call) => ({
      ...withDigest(rowsOf(call))[positionOf(call)],
      pos: call.params.text("pos"),
    })),
    ruleRoute(`PUT ${path}/{pos}`, update, updateRule),
    ruleRoute(`DELETE ${path}/{pos}`, { pos, digest }, deleteRule),
  ];
}

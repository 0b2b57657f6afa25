import { ruleFindings } from "../../kinds/firewall/parse";
import { type FirewallSpec, GUEST_PREFIX, isFirewallKey } from "../../kinds/firewall/spec";
import type { ObservedVm } from "../../kinds/guest/observed";
import type { VmContext } from "../../kinds/guest/platform";
import type { Statement } from "../../kinds/guest/prop-table";
import type { Values } from "../../kinds/guest/record";
import type { NicSpec, VmSpec } from "../../kinds/guest/spec";
import type { Step } from "../../kinds/guest/step";
import { type Diagnostic, error, type Finding, warning } from "../../spec/diagnostic";
import { listChoices } from "../../spec/wording";
import { parseBoolean } from "../codec/property-string";
import { hardwareAfter } from "../vm/rules/hardware";
import { namedRule } from "./rule";
import { OTHERS, wantedFields } from "./rule-fields";
import { twinWarnings } from "./twins";

/* A guest's firewall is among its flat settings: `firewall.policy_in`, `firewall.rule.ssh` and so on. All pure. */

type OptionProp = Exclude<keyof FirewallSpec, "rules">;

/** Each prop's key, and what Proxmox assumes where that is unset. */
export const OPTIONS: Readonly<Record<OptionProp, readonly [key: string, implied: string]>> = {
  inbound: ["policy_in", "DROP"],
  outbound: ["policy_out", "ACCEPT"],
  dhcp: ["dhcp", "1"],
  ndp: ["ndp", "1"],
  routerAdvertisements: ["radv", "0"],
  macFilter: ["macfilter", "1"],
  ipFilter: ["ipfilter", "0"],
  logInbound: ["log_level_in", "nolog"],
  logOutbound: ["log_level_out", "nolog"],
};

export const OPTION_KEYS = ["enable", ...Object.values(OPTIONS).map(([key]) => key)];

/** The firewall's settings, without their prefix. */
export function firewallIn(settings: Values): Values {
  const entries = Object.entries(settings).filter(([key]) => isFirewallKey(key));
  return Object.fromEntries(entries.map(([key, value]) => [key.slice(GUEST_PREFIX.length), value]));
}

function optionText(key: string, value: string | boolean): string {
  if (typeof value === "boolean") return String(Number(value));
  return key.startsWith("policy_") ? value.toUpperCase() : value;
}

export function wantedFirewall({ spec, live, record, devices }: VmContext): Statement[] {
  const { firewall, source } = spec;
  if (!firewall && !record.managed.some(isFirewallKey)) return [];
  const actual = firewallIn(live.settings);
  const slotOf = (nic: string | undefined): string | undefined =>
    devices.find(({ kind, name }) => kind === "nic" && name === nic)?.slot ?? nic;
  const rules = (firewall?.rules ?? []).map((rule) => namedRule(rule, slotOf(rule.nic)));
  const options = (Object.keys(OPTIONS) as OptionProp[]).flatMap((prop): Statement[] => {
    const [[key, implied], stated] = [OPTIONS[prop], firewall?.[prop]];
    if (stated === undefined) return [];
    const value = optionText(key, stated);
    const isImplied = record.adopted && value === implied && !(key in actual);
    return [[key, { prop: `firewall.${prop}`, value: isImplied ? undefined : value }]];
  });
  // Proxmox gives a clone its template's firewall, and any other new guest whatever was left under its id.
  const isFresh = record.creatingOn !== undefined && source.kind !== "template" && source.kind !== "vm";
  const leftovers = isFresh && firewall ? [...OPTION_KEYS, OTHERS].filter((key) => key in actual) : [];
  const statements: Statement[] = [
    ...leftovers.map((key): Statement => [key, { prop: "firewall", value: undefined }]),
    ...(firewall ? [["enable", { prop: "firewall", value: "1" }] as const] : []),
    ...options,
    ...wantedFields(rules, actual, "firewall.rules", spec.adopt === true),
  ];
  return [...new Map(statements)].map(([key, wanted]) => [GUEST_PREFIX + key, wanted]);
}

/** A declared NIC's `firewall`, which the guest's turns on. */
export function nicFirewall({ firewall, extra }: NicSpec, spec: VmSpec): boolean | undefined {
  return firewall ?? (spec.firewall && !("firewall" in extra) ? true : undefined);
}

/** The same for a NIC that came with the template or the defaults. */
export const inheritedNicOptions = ({ firewall }: VmSpec): Values => (firewall ? { firewall: "1" } : {});

export function firewallFindings({ firewall, nics = [] }: VmSpec): Finding[] {
  const names = nics.map(({ name }) => name);
  return ruleFindings(firewall?.rules ?? [], "firewall.rules", names);
}

export function reviewFirewall(steps: readonly Step[], live: ObservedVm, spec?: VmSpec): Diagnostic[] {
  const changes = steps
    .filter((step) => step.type === "set")
    .flatMap((step) =>
      isFirewallKey(step.key) ? { ...step, key: step.key.slice(GUEST_PREFIX.length) } : [],
    );
  return [
    ...unfiltered(steps, live, spec),
    ...(spec?.firewall ? twinWarnings(firewallIn(live.settings), changes, "firewall.rules") : []),
    ...(spec ? missingNics(steps, live, spec) : []),
  ];
}

/** Proxmox takes a rule for an empty slot, and it matches nothing. */
function missingNics(
  steps: readonly Step[],
  live: ObservedVm,
  { firewall, nics = [] }: VmSpec,
): Diagnostic[] {
  const slots = hardwareAfter(live, steps).parts.flatMap(({ kind, slot }) => (kind === "nic" ? slot : []));
  const known = [...new Set([...nics.flatMap(({ name, pin }) => [name, pin ?? name]), ...slots])];
  return (firewall?.rules ?? []).flatMap(({ name, nic }) => {
    const prop = `firewall.rules[${name}]`;
    const isWritten = steps.some((step) => step.type === "set" && step.prop === prop);
    if (nic === undefined || known.includes(nic) || !isWritten) return [];
    const summary = `There is no NIC at ${nic}, so the rule would match nothing.`;
    const fix = known.length > 0 ? `Use ${listChoices(known)}.` : "Declare one in `nics`.";
    return error({ code: "rule-invalid", prop: `${prop}.nic`, summary, fix });
  });
}

/** Says where the stack may think that traffic is filtered, and it is not. */
function unfiltered(steps: readonly Step[], live: ObservedVm, spec?: VmSpec): Diagnostic[] {
  if (!spec?.firewall) {
    const turnsOff = steps.some((step) => step.type === "set" && step.key === `${GUEST_PREFIX}enable`);
    const summary = "The stack no longer states `firewall`, so it is turned off and lets everything through.";
    return turnsOff ? [warning({ code: "firewall-off", summary })] : [];
  }
  const record = steps.find((step) => step.type === "record")?.record ?? live.record;
  const known = new Set([
    ...(record?.devices ?? []).flatMap(({ slot, off }) => (off ? [] : slot)),
    ...(record?.inherited ?? []).map(({ slot }) => slot),
    ...steps.flatMap((step) => ("slot" in step ? step.slot : [])),
  ]);
  return live.devices
    .filter(
      ({ kind, slot, options }) => kind === "nic" && !known.has(slot) && !parseBoolean(options.firewall),
    )
    .map(({ slot }) => {
      const summary = `The NIC at ${slot} is not the stack's, so it is left alone, and nothing on it is filtered.`;
      const fix = "Turn its firewall on in Proxmox, or adopt it by naming its `slot` in `nics`.";
      return warning({ code: "firewall-off", prop: "firewall", summary, fix });
    });
}

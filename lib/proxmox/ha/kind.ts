import type * as z from "zod";
import type { Kind, Planner, PlannerInput } from "../../engine/kind";
import type { Inventory } from "../../engine/observed";
import { settingsKind } from "../../kinds/settings/kind";
import type {
  DeclaredIntent,
  ObservedSettings,
  SettingsStep,
  SettingsTypes,
  WantedField,
} from "../../kinds/settings/model";
import { type Diagnostic, error, note } from "../../spec/diagnostic";
import type { Schema } from "../../spec/props/schema";
import { sidOf } from "../cluster/guest-type";
import { parseBoolean, toList } from "../codec/property-string";
import { finalNode, guestList, isGuest } from "../sections/guests";
import { shownAsFlag, shownAsProp } from "../sections/props";
import { impliedRules, nodeRuleKey, type RuleProps, spreadRuleKey } from "./implied";
import { bestNodes, parsePriorities, printPriorities } from "./nodes";

export interface RuleInventory extends Inventory<ObservedSettings> {
  /** Version 8 has groups instead. */
  readonly lacksRules?: boolean;
}

type RuleTypes = SettingsTypes<RuleProps>;

/** No props are read for it, so the shape only gives their types. */
type RuleShape = { nodes: z.ZodOptional<Schema<string>>; strict: z.ZodOptional<Schema<boolean>> };

const IN_PROPS = new Map([
  ["resources", shownAsProp("guests")],
  ["strict", shownAsFlag("strict")],
  ["disable", shownAsFlag("disabled")],
]);

const base: Kind<RuleTypes> = settingsKind({
  name: "ha-rule",
  noun: "HA rule",
  shape: () => ({}) as RuleShape,
  idOf: (_props, key) => key,
  wanted,
  isSame: (field, a, b) => canonical(field, a) === canonical(field, b),
  inProps: (field) => IN_PROPS.get(field),
  review,
});

export const haRuleKind: Kind<RuleTypes> = {
  ...base,
  isImplied: true,
  canRelease: true,
  parse: (declaration, _fleets, earlier) => impliedRules(declaration, earlier),
  planner,
  // Its name comes from its guest's key, and nobody else knows it by that, so it stays when the key changes.
  plan: ({ goal, intent }, live, mayErase) => {
    const spec = intent.spec && { ...intent.spec, defaultName: live?.id ?? intent.spec.defaultName };
    return base.plan({ goal, intent: { ...intent, spec } }, live, mayErase);
  },
  // A guest turns off a rule that changes in this run and stands in the way of its move.
  termsOf: (step) => ({ ...base.termsOf(step), implies: ["set disable"] }),
};

function wanted(
  { spec, referents }: DeclaredIntent<RuleProps>,
  live: ObservedSettings | undefined,
): Map<string, WantedField> {
  const { nodes, strict } = spec.props;
  const prop = nodes === undefined ? "spread" : "proxmox.ha.nodes";
  const guests = [...(referents?.values() ?? [])].filter(isGuest);
  const resources = guestList(guests, (id, kind) => sidOf({ id, isContainer: kind === "container" }));
  const isInForce =
    live &&
    !parseBoolean(live.fields.disable) &&
    canonical("resources", live.fields.resources) === canonical("resources", resources.value);
  // While a member's move waits for a restart, a new rule would have HA make that move unasked.
  const isPremature = !isInForce && new Set(guests.map(finalNode)).size < guests.length;
  const own = nodes === undefined ? { affinity: "negative" } : { nodes, strict: strict ? "1" : undefined };
  const fields = { ...own, disable: isPremature ? "1" : undefined };
  return new Map([
    ["resources", { prop, ...resources }],
    ...Object.entries(fields).map(([field, value]): [string, WantedField] => [field, { prop, value }]),
  ]);
}

function canonical(field: string, text: string | undefined): string {
  if (field === "nodes") return printPriorities(parsePriorities(text));
  return field === "resources" ? toList(text).toSorted().join() : (text ?? "0");
}

function review(
  { spec, referents, allow }: DeclaredIntent<RuleProps>,
  _live: ObservedSettings | undefined,
  steps: readonly SettingsStep[],
): Diagnostic[] {
  if (!steps.some(({ type }) => type === "set")) return [];
  const best = bestNodes(parsePriorities(spec.props.nodes));
  return [...(referents?.values() ?? [])].filter(isGuest).flatMap((guest) => {
    const { live, plan } = guest;
    const { key } = guest.spec;
    if (!plan && live?.settings.ha === undefined) {
      const summary = `It names "${key}", which is not in HA yet, and which this run leaves out.`;
      return error({ code: "reference-missing", summary, fix: `Add --only ${key}.` });
    }
    const node = finalNode(guest) ?? "";
    if (best.length === 0 || best.includes(node)) return [];
    const move = `HA will move it from ${node} to ${best.join(" or ")}, when it runs and that is up`;
    const finding = { code: "ha-rule-changed", prop: "proxmox.ha.nodes" } as const;
    const isRestarted = live?.isContainer && live.running && guest.spec.power !== "stopped";
    if (!isRestarted || guest.spec.restart === "auto" || allow.includes("restart"))
      return note({ ...finding, summary: `${move}.` });
    const fix = 'Add --allow restart, or state restart: "auto".';
    return error({ ...finding, summary: `${move}, and a container moves only by a restart.`, fix });
  });
}

function planner({ cluster, inventory, report }: PlannerInput<RuleTypes>): Planner<RuleTypes> {
  const { lacksRules }: RuleInventory = inventory;
  const declared = new Set(cluster.resources.map(({ key }) => key));
  return {
    taskFor: (intent) => {
      if (!lacksRules) return { goal: "declared", intent };
      report(withoutRules(intent));
      return undefined;
    },
    planned: () => undefined,
    // Proxmox judges each rule beside the others, so a rule that keeps guests apart comes last and goes first.
    orderOf: (_plan, spec) => {
      if (!spec) return { after: [] };
      const { after, fleet = "", props } = spec;
      if (props.nodes === undefined) return { after: [...after, ...after.map(nodeRuleKey)] };
      return { after: declared.has(spreadRuleKey(fleet)) ? after : [...after, spreadRuleKey(fleet)] };
    },
  };
}

function withoutRules({ spec: { path, props } }: DeclaredIntent<RuleProps>): Diagnostic {
  const why = "This cluster has no HA rules, which came with Proxmox VE 9";
  if (props.nodes === undefined) {
    const summary = `${why}. slotwise keeps the members apart, but a failover may put two together until the next apply.`;
    return note({ code: "ha-rule-changed", path, prop: "spread", summary });
  }
  const fix = "Make a group of these nodes under Datacenter > HA, and name it in `proxmox.ha.group`.";
  return error({ code: "unsupported", path, prop: "proxmox.ha.nodes", summary: `${why}.`, fix });
}

import type { ResourcePlan } from "../../engine/plan";
import { guestsOf } from "../../kinds/guest/spec";
import { isVmPlan } from "../../kinds/guest/vm-plan";
import { isGuestKind } from "../../kinds/guest/words";
import type { ClusterSpec } from "../../spec/cluster";
import type { Finding } from "../../spec/diagnostic";
import { anyOf, type Effect, type Passage, Passages, type Waits } from "./effects";
import { type Holder, ruleItem } from "./holders";
import { firewallChanges, matchingChanges } from "./plans";
import { parseRule } from "./rule";
import { RULE, versionsIn } from "./rule-fields";

/*
 * Each list is changed safely, but no two can be changed at the same moment. Of the lists that have a say in one way
 * through the rules, all that closes must be finished before another opens. A packet that passes on the way then
 * passed before, or will pass afterwards. Any other plan is refused.
 */

const OBJECTS = new Set(["alias", "ip-set", "security-group"]);
const BLACKLIST = ruleItem("in DROP source=+dc/blacklist");
const LEAK = "there could be a moment that lets through what both the old and the new rules refuse";

/** The aliases, sets and groups that come to match something else. A new one is unused, unless it is the blacklist. */
export const editedObjects = (all: readonly ResourcePlan[]): ResourcePlan[] =>
  all
    .filter(({ kind, action, id }) => OBJECTS.has(kind) && (action !== "create" || id === "blacklist"))
    .filter((plan) => matchingChanges(plan).length > 0);

/** Whether it starts only once the other has ended well. One that has nothing to do passes no failure on. */
function waitsAmong({ resources }: ClusterSpec, all: readonly ResourcePlan[]): Waits {
  const busy = new Set(all.flatMap(({ key, steps }) => (steps.length > 0 ? key : [])));
  const after = new Map(resources.map((spec) => [spec.key, spec.after.filter((key) => busy.has(key))]));
  return (plan, other) => {
    const earlier = new Set(after.get(plan.key));
    for (const key of earlier) for (const further of after.get(key) ?? []) earlier.add(further);
    return earlier.has(other.key);
  };
}

/** The guests whose firewall is off before or after the run, and then lets everything through. */
function unfiltered(cluster: ClusterSpec, all: readonly ResourcePlan[]): Set<string | undefined> {
  const stated = new Set(guestsOf(cluster).flatMap(({ key, firewall }) => (firewall ? key : [])));
  const isOff = (plan: ResourcePlan): boolean =>
    firewallChanges(plan).some(({ key }) => key === "enable" || !stated.has(plan.key));
  return new Set(all.flatMap((plan) => (isGuestKind(plan.kind) && isOff(plan) ? plan.id : [])));
}

function clashIn(effects: readonly Effect[], where: string, waitsFor: Waits): [ResourcePlan, Finding][] {
  const code = "firewall-joint-change";
  const closing = effects.filter(({ opens }) => !opens);
  for (const { plan, end } of effects.filter(({ opens }) => opens)) {
    const other = closing.find((each) => each.plan !== plan && !waitsFor(plan, each.plan))?.plan;
    if (other) {
      const summary = `It opens while "${other.key}" closes, and the two meet in the rules of ${where}. So ${LEAK}.`;
      const fix = `Use two applies. First change "${other.key}" alone, in the stack or with --only ${other.key}.`;
      return [[plan, { code, summary, fix }]];
    }
    if (plan.kind === "ip-set" && closing.some((each) => each.plan === plan && each.end !== end)) {
      const summary = `The rules of ${where} look up both ends of a packet in it, and its entries change one by one. So ${LEAK}.`;
      return [
        [plan, { code, summary, fix: "Take addresses out in one apply, and put others in with the next." }],
      ];
    }
  }
  return [];
}

/** For each plan that opens too early, why. */
export function jointChanges(
  cluster: ClusterSpec,
  all: readonly ResourcePlan[],
  holders: readonly Holder[],
): Map<ResourcePlan, Finding> {
  const waitsFor = waitsAmong(cluster, all);
  const off = unfiltered(cluster, all);
  const guests = holders.filter(({ kind, id }) => isGuestKind(kind) && !off.has(id));
  const ofNodes = holders.flatMap(({ kind, items }) => (kind === "nodes" ? items : []));
  const clashes = (["in", "out"] as const).flatMap((direction) => {
    const passages = new Passages(direction, holders, all, waitsFor);
    const clashesOf = (own: readonly Passage[], where: string): [ResourcePlan, Finding][] => {
      const { routes, bars } = anyOf([passages.by(BLACKLIST), ...own]);
      return routes.flatMap((route) => clashIn([...route, ...bars], where, waitsFor));
    };
    const throughNodes = ofNodes.map((item) => passages.by(item));
    return [
      ...guests.flatMap(({ kind, id, label }) => clashesOf([passages.of(kind, id)], label)),
      ...clashesOf(throughNodes, "the nodes"),
    ];
  });
  return new Map(clashes.toReversed());
}

/** A guest's rules change before its NICs do. */
export function unguardedNics(plan: ResourcePlan): Finding[] {
  if (!isVmPlan(plan) || !plan.running) return [];
  const changes = firewallChanges(plan);
  if (changes.some(({ key }) => key === "enable")) return [];
  const leaving = plan.steps.flatMap((step) => (step.type === "remove-device" ? step.slot : []));
  return changes.flatMap(({ key, before, after }): Finding[] => {
    const guarded = (key.startsWith(RULE) ? versionsIn(before) : [])
      .map(parseRule)
      .find(
        ({ action, enable, iface = "" }) => action !== "ACCEPT" && enable === "1" && leaving.includes(iface),
      );
    if (!guarded || parseRule(after ?? "").iface === guarded.iface) return [];
    const summary = `The rule "${key.slice(RULE.length)}" would go before the NIC that it guards, so ${LEAK}.`;
    const fix = `Keep the rule, with nic: "${guarded.iface}", until that NIC is gone.`;
    return [{ code: "firewall-joint-change", prop: "firewall.rules", summary, fix }];
  });
}

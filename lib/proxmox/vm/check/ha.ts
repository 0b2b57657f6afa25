import { type Diagnostic, note, warning } from "../../../spec/diagnostic";
import { idOfSid } from "../../cluster/guest-type";
import { parseBoolean } from "../../codec/property-string";
import { bestNodes, parsePriorities } from "../../ha/nodes";
import { changeOf } from "../rules/steps";
import { HA_IGNORED } from "../write/membership";
import { type CheckedVm, type Problem, useOneOf } from "./checked-vm";
import { Facts, type HaRule } from "./facts";

/** Where HA wants a VM: a node rule on version 9, or a group before it. */
interface Preference {
  readonly what: string;
  /** Each is `node` or `node:priority`. */
  readonly nodes: readonly string[];
  readonly isStrict: boolean;
  readonly movesBack: boolean;
}

/** What HA would refuse or undo, and what the plan does to others' rules. */
export async function haProblems(facts: Facts, vm: CheckedVm, all: readonly CheckedVm[]): Promise<Problem[]> {
  const { plan, node, after } = vm;
  const group = changeOf(plan.steps, "ha.group")?.after;
  const groups = group === undefined ? undefined : await facts.haGroups();
  const prop = "proxmox.ha.group";
  if (groups === "rules") {
    const summary = "This cluster has HA rules in place of groups, and takes no `group`.";
    return [
      {
        code: "ha-group",
        prop,
        summary,
        fix: "State the nodes that HA is to run it on in `proxmox.ha.nodes` instead.",
      },
    ];
  }
  if (groups && !groups.some((each) => each.group === group)) {
    const fix = useOneOf(groups.map((each) => each.group));
    return [warning({ code: "ha-group", prop, summary: `There is no HA group "${group}".`, fix })];
  }

  const membership = changeOf(plan.steps, "ha");
  const leaves = plan.action === "destroy" || (membership && membership.after === undefined);
  const moves = plan.steps.some(({ type }) => type === "migrate");
  const resource = !vm.create && (leaves || moves) ? await facts.haResource(plan.id) : undefined;
  // A rule may still name a VM that has left HA.
  const joins = !vm.create && membership?.after !== undefined;
  const rules = resource || joins ? await facts.haRules(plan.id) : [];
  if (leaves) return rules.map((rule) => ruleNote(rule, plan.action === "destroy"));
  if (!vm.spec?.nodes || !(group !== undefined || joins || (resource && resource.state !== HA_IGNORED)))
    return [];

  const active = rules.filter(({ disable }) => !disable);
  const movesBack = parseBoolean(resource?.failback) !== false;
  const preferences = [
    ...active
      .filter(({ type }) => type === "node-affinity")
      .map(({ rule, nodes, strict }) => ({ what: `rule "${rule}"`, nodes, isStrict: strict, movesBack })),
    ...(await groupPreference(facts, after.settings["ha.group"] ?? resource?.group)),
  ];
  const nodeNow = (sid: string): string | undefined => facts.catalog.listing.guests.get(idOfSid(sid))?.node;
  const nodeOf = (sid: string): string | undefined =>
    all.find((each) => each.plan.id === idOfSid(sid))?.node ?? nodeNow(sid);
  return [
    ...preferences.map((each) => preferenceProblem(each, vm, facts.catalog.listing.onlineNodes)),
    ...active.map(({ rule, affinity, resources }): Problem => {
      const others = resources.filter((sid) => idOfSid(sid) !== plan.id);
      // One that is about to leave is still in the way, since the moves run side by side.
      const isThere = (sid: string): boolean => [nodeOf(sid), nodeNow(sid)].includes(node);
      const rival = others.find((sid) => (affinity === "negative" ? isThere(sid) : nodeOf(sid) !== node));
      if (affinity === undefined || rival === undefined) return undefined;
      const summary =
        affinity === "negative"
          ? `The HA rule "${rule}" keeps it apart from ${rival}, which is on ${node}.`
          : `The HA rule "${rule}" keeps it together with ${rival}, which HA would move to ${node} too.`;
      return {
        code: "ha-rule",
        prop: "node",
        summary,
        fix: "State another node, move one at a time, or have the rule changed.",
      };
    }),
  ];
}

async function groupPreference(facts: Facts, name: string | undefined): Promise<Preference[]> {
  const groups = name === undefined ? undefined : await facts.haGroups();
  return (Array.isArray(groups) ? groups : [])
    .filter(({ group }) => group === name)
    .map(({ nodes, restricted, nofailback }) => ({
      what: `group "${name}"`,
      nodes,
      isStrict: restricted,
      movesBack: !nofailback,
    }));
}

function preferenceProblem(
  { what, nodes, isStrict, movesBack }: Preference,
  vm: CheckedVm,
  online: readonly string[],
): Problem {
  const priorities = parsePriorities(nodes.join());
  const best = bestNodes(priorities, online);
  const isForbidden = isStrict && !Object.hasOwn(priorities, vm.node);
  // HA leaves a stopped VM where it is.
  const isUndone =
    movesBack &&
    (vm.runsAnew || (vm.plan.running && vm.spec?.power !== "stopped")) &&
    best.length > 0 &&
    !best.some((name) => vm.spec?.nodes?.includes(name));
  if (!isForbidden && !isUndone) return undefined;
  const summary = `The HA ${what} wants it on ${(best.length > 0 ? best : nodes).join(" or ")}, and would move it back from ${vm.node}.`;
  return { code: "ha-rule", prop: "node", summary, fix: "State one of those, or have that changed." };
}

function ruleNote({ rule, resources }: HaRule, isDestroyed: boolean): Diagnostic {
  const code = "ha-rule-changed";
  if (!isDestroyed)
    return note({ code, summary: `The HA rule "${rule}" stays as it is, and still names it.` });
  const fate = resources.length > 1 ? "takes it out of" : "also deletes";
  return warning({
    code,
    summary: `Destroying it ${fate} the HA rule "${rule}", which this run otherwise leaves alone.`,
  });
}

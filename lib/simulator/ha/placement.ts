import type { Cluster } from "../model/cluster";
import { sidOf } from "../model/ha";
import type { HaRule, HaService } from "../model/state";
import { complaintsAbout, kindOf, prioritiesOf, type RuleKind } from "./rule-checks";

/** The manager drops a rule that is disabled or in conflict. */
function rulesInForce(cluster: Cluster, vmid: number, kind: RuleKind): HaRule[] {
  return cluster.ha
    .rulesOf(vmid)
    .filter(
      (rule) => kindOf(rule) === kind && !rule.options.disable && complaintsAbout(cluster, rule).length === 0,
    );
}

/** The VM, and all that must share its node. */
function groupOf(cluster: Cluster, vmid: number): number[] {
  const group = new Set([vmid]);
  for (const member of group) {
    for (const other of rulesInForce(cluster, member, "positive").flatMap(({ vmids }) => vmids))
      group.add(other);
  }
  return [...group];
}

const servicesOf = ({ ha }: Cluster, vmids: readonly number[]): HaService[] =>
  [...new Set(vmids)].toSorted((a, b) => a - b).flatMap((vmid) => ha.services.get(vmid) ?? []);

/** The resources that go wherever this one goes. */
export const partnersOf = (cluster: Cluster, vmid: number): HaService[] =>
  servicesOf(cluster, groupOf(cluster, vmid).slice(1));

/** Those that it must keep away from, by a rule of its own or of a partner. */
export function rivalsOf(cluster: Cluster, vmid: number): HaService[] {
  const group = groupOf(cluster, vmid);
  const named = group
    .flatMap((member) => rulesInForce(cluster, member, "negative"))
    .flatMap(({ vmids }) => vmids);
  const rivals = named.filter((other) => !group.includes(other)).flatMap((other) => groupOf(cluster, other));
  return servicesOf(cluster, rivals);
}

/** What stops a request to move to `node`. A node rule, even a strict one, does not. */
export function blockersOn(cluster: Cluster, vmid: number, node: string): { sid: string; cause: string }[] {
  return rivalsOf(cluster, vmid)
    .filter((rival) => rival.node === node && (rival.target ?? node) === node)
    .map((rival) => ({ sid: sidOf(cluster, rival.vmid), cause: "resource-affinity" }));
}

/** A stopped resource takes up no node. */
const nodesTakenBy = (services: Iterable<HaService>): string[] =>
  [...services].filter(({ state }) => state !== "stopped").map(({ node, target }) => target ?? node);

const countOf = (nodes: readonly string[], node: string): number =>
  nodes.filter((name) => name === node).length;

/** A group of version 8 places its members as a node rule does. */
function ruleOfHaGroup(cluster: Cluster, vmid: number): HaRule | undefined {
  const id = cluster.guest(vmid)?.ha?.group ?? "";
  const group = cluster.ha.groups.get(id);
  return group && { id, vmids: [vmid], options: { ...group, strict: group.restricted ?? "0" } };
}

/** The online nodes that the VM may use, by priority. Those outside a rule that is not strict come last. */
function rankedNodes(cluster: Cluster, vmid: number): Map<string, number> {
  const [rule = ruleOfHaGroup(cluster, vmid)] = groupOf(cluster, vmid).flatMap((member) =>
    rulesInForce(cluster, member, "node"),
  );
  const priorities = rule && prioritiesOf(rule);
  const online = [...cluster.nodes.values()].filter((node) => node.online).map(({ name }) => name);
  return new Map(
    online
      .filter((node) => rule?.options.strict !== "1" || priorities?.has(node))
      .map((node) => [node, priorities?.get(node) ?? -1]),
  );
}

/** Where the manager wants a resource: where it is, if the rules allow. It looks at neither storage nor load. */
export function selectNode(
  cluster: Cluster,
  { vmid, node }: HaService,
  avoided: readonly string[] = [],
): string | undefined {
  const ranked = rankedNodes(cluster, vmid);
  const apart = nodesTakenBy(rivalsOf(cluster, vmid));
  const together = nodesTakenBy(partnersOf(cluster, vmid)).filter((name) => cluster.node(name).online);
  const [gathering] = together.toSorted(
    (a, b) => countOf(together, b) - countOf(together, a) || a.localeCompare(b),
  );
  const fits = (name: string): boolean =>
    !avoided.includes(name) && !apart.includes(name) && (gathering ?? name) === name;
  const stays =
    cluster.guest(vmid)?.ha?.failback === "0" || ruleOfHaGroup(cluster, vmid)?.options.nofailback === "1";
  if (stays && ranked.has(node) && fits(node)) return node;

  const highest = Math.max(...ranked.values());
  const candidates = [...ranked.keys()].filter((name) => ranked.get(name) === highest && fits(name));
  if (candidates.includes(node)) return node;
  if (candidates.length < 2) return candidates[0];
  const taken = nodesTakenBy(cluster.ha.services.values());
  return candidates.toSorted((a, b) => countOf(taken, a) - countOf(taken, b) || a.localeCompare(b))[0];
}

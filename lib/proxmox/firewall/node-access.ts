import type { ResourcePlan } from "../../engine/plan";
import type { Change } from "../../kinds/guest/step";
import type { Finding } from "../../spec/diagnostic";
import { EXCLUDED, INCLUDED } from "./entries";
import type { Holder } from "./holders";
import { matchingChanges } from "./plans";
import { mayMean, type Mention } from "./rule";

const widens = ({ before, after }: Change): boolean => after === INCLUDED || (!after && before === EXCLUDED);

/** All that the nodes' rules and Proxmox's own two sets name, also through a group or a set. */
function nodeGuards(holders: readonly Holder[]): Mention[] {
  const guards = new Set(
    holders.filter(
      ({ kind, id }) => kind === "nodes" || (kind === "ip-set" && ["management", "blacklist"].includes(id)),
    ),
  );
  const mentionsIn = ({ items }: Holder): Mention[] => items.flatMap(({ mentions }) => mentions);
  for (const guard of guards) {
    const mentions = mentionsIn(guard);
    for (const each of holders)
      if (mentions.some((one) => mayMean(one, each.kind, each.id))) guards.add(each);
  }
  return [...guards].flatMap(mentionsIn);
}

/** Proxmox gives three names a meaning of its own, and the datacenter's rules and their own guard the nodes. */
export function lockOut(plan: ResourcePlan, holders: readonly Holder[]): Finding | undefined {
  const { kind, id, action } = plan;
  const changes = matchingChanges(plan);
  const isDestroyed = action === "destroy";
  const hazard = (summary: string): Finding => ({
    code: "node-access",
    summary: `${summary}, so this change could lock you out of the nodes.`,
    fix: "Make sure that your own address keeps its access.",
  });
  if (kind === "alias" && id === "local_network" && (isDestroyed || changes.length > 0))
    return hazard('The alias "local_network" tells Proxmox which network may reach the nodes');
  if (kind === "ip-set" && id === "management")
    return isDestroyed || !changes.every(widens)
      ? hazard('The IP set "management" lists who may reach the nodes')
      : undefined;
  if (kind === "ip-set" && id === "blacklist")
    return changes.some(widens)
      ? hazard('Proxmox drops all that comes from the IP set "blacklist"')
      : undefined;
  const isNamed = changes.length > 0 && nodeGuards(holders).some((each) => mayMean(each, kind, id));
  return isNamed ? hazard("The firewall of the nodes rests on it") : undefined;
}

import { isChanged } from "../../engine/plan";
import { idOfSid } from "../cluster/guest-type";
import { parseBoolean, toList } from "../codec/property-string";
import type { ProxmoxConnection } from "../connection";
import { bestNodes, parsePriorities } from "./nodes";

/** The names of our rules that this run changes or removes. What they say now is on its way out. */
export function changingRules({ run }: ProxmoxConnection): string[] {
  return run.plans.flatMap((plan) => (plan.kind === "ha-rule" && isChanged(plan) ? (plan.id ?? []) : []));
}

/**
 * A rule can name only guests that exist, so it changes after they do. Until then its old form would refuse a move, or
 * undo it. So the guest turns it off first, and the rule's own turn, in this run or the next, turns it on again.
 */
export async function pauseRulesAgainst(link: ProxmoxConnection, sid: string, target: string): Promise<void> {
  const { catalog, haRules } = link;
  const changing = changingRules(link);
  if (changing.length === 0) return;
  for (const rule of await haRules.list()) {
    const { type, nodes, resources, disable } = rule.fields;
    const sids = toList(resources);
    if (!changing.includes(rule.id) || !sids.includes(sid) || parseBoolean(disable)) continue;
    const { guests, onlineNodes } = await catalog.refresh();
    const isInTheWay =
      nodes === undefined
        ? sids.some((other) => guests.get(idOfSid(other))?.node === target)
        : !bestNodes(parsePriorities(nodes), onlineNodes).includes(target);
    if (isInTheWay) await haRules.edit(rule, { type, disable: true });
  }
}

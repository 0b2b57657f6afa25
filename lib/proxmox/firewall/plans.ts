import type { ResourcePlan } from "../../engine/plan";
import { GUEST_PREFIX } from "../../kinds/firewall/spec";
import type { Change } from "../../kinds/guest/step";
import { isGuestKind } from "../../kinds/guest/words";
import { ADDRESS } from "./entries";

/** What a plan sets, of a guest's firewall or of an alias, set or group. Its keys have no prefix. */
export function firewallChanges({ kind, steps }: ResourcePlan): Change[] {
  const prefix = isGuestKind(kind) ? GUEST_PREFIX : "";
  return steps
    .filter((step): step is typeof step & Change => step.type === "set")
    .filter(({ key }) => key.startsWith(prefix))
    .map((change) => ({ ...change, key: change.key.slice(prefix.length) }));
}

/** Those that change what is matched: no comment, and no stamp on what is there already. */
export const matchingChanges = (plan: ResourcePlan): Change[] =>
  firewallChanges(plan).filter(
    ({ key, prop, before, after }) =>
      key !== "comment" &&
      prop !== "owner" &&
      !(key.startsWith(ADDRESS) && after && before?.startsWith(after)),
  );

export const planOf = (all: readonly ResourcePlan[], kind: string, id: string): ResourcePlan | undefined =>
  all.find((plan) => plan.kind === kind && plan.id === id);

import { groupBy } from "../spec/group";
import { dependenciesFirst } from "../spec/order";
import type { Usage } from "./gate/unused";
import { isChanged } from "./plan";
import type { Planned, PlannedCluster } from "./planner";

/** The ids of the guests that use what this plan erases. */
export const usersOf = ({ erases }: Planned, usage: Usage | undefined): string[] =>
  erases.flatMap(({ volume }) => usage?.uses.get(volume) ?? []).map(({ guestId }) => guestId);

/** Each resource with those that it waits for, in an order in which they come first. */
export function schedule({ planned, usage }: PlannedCluster): [Planned, Planned[]][] {
  const byKey = new Map(planned.map((each) => [each.plan.key, each]));
  const destroyed = planned.filter(({ plan }) => plan.action === "destroy");
  const destroyedById = new Map(destroyed.map((each) => [each.plan.id, each]));
  const destroyedFirst = destroyed.filter(({ order }) => !order.isDestroyedLast);
  const necessaryFor = (each: Planned): Planned[] => {
    const declared = each.order.after.flatMap((key) => byKey.get(key) ?? []);
    if (each.plan.action !== "destroy") return declared;
    const users = usersOf(each, usage).flatMap((id) => destroyedById.get(id) ?? []);
    return [
      ...declared,
      ...users.filter((user) => user !== each),
      ...(each.order.isDestroyedLast ? destroyedFirst : []),
    ];
  };
  const waits = new Map(planned.map((each) => [each, necessaryFor(each)]));
  addPreferredWaits(waits);
  const dependenciesOf = (each: Planned): Planned[] => waits.get(each) ?? [];

  const lastInTurn = new Map<string, Planned>();
  return dependenciesFirst(
    [...planned.filter(({ order }) => order.goesFirst), ...planned],
    dependenciesOf,
  ).map((each) => {
    const { turn } = each.order;
    const previous = turn === undefined ? undefined : lastInTurn.get(turn);
    if (turn !== undefined) lastInTurn.set(turn, each);
    return [each, previous ? [...dependenciesOf(each), previous] : dependenciesOf(each)];
  });
}

/** Each `afterKinds`, as far as it closes no circle. */
function addPreferredWaits(waits: Map<Planned, Planned[]>): void {
  const all = [...waits.keys()];
  const changed = groupBy(
    all.filter(({ plan }) => isChanged(plan)),
    ({ plan }) => plan.kind,
  );
  for (const each of all) {
    const others = each.order.afterKinds?.flatMap((kind) => changed.get(kind) ?? []) ?? [];
    const leadsBack = new Set([each]);
    for (const other of dependenciesFirst(others, (one) => waits.get(one) ?? []))
      if (waits.get(other)?.some((one) => leadsBack.has(one))) leadsBack.add(other);
    waits.get(each)?.push(...others.filter((other) => !leadsBack.has(other)));
  }
}

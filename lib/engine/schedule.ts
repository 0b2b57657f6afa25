import { dependenciesFirst } from "../spec/order";
import type { Usage } from "./gate/unused";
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
  const dependenciesOf = (each: Planned): Planned[] => {
    const declared = each.order.after.flatMap((key) => byKey.get(key) ?? []);
    if (each.plan.action !== "destroy") return declared;
    const users = usersOf(each, usage).flatMap((id) => destroyedById.get(id) ?? []);
    return [
      ...declared,
      ...users.filter((user) => user !== each),
      ...(each.order.isDestroyedLast ? destroyedFirst : []),
    ];
  };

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

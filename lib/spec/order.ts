/** Items in their own order, except that each comes after all that it depends on. `onCycle` is told of each circle. */
export function dependenciesFirst<Item>(
  items: Iterable<Item>,
  dependenciesOf: (item: Item) => readonly Item[],
  onCycle?: (last: Item, cycle: readonly Item[]) => void,
): Item[] {
  const ordered = new Set<Item>();
  const open = new Set<Item>();
  // A loop and not recursion, since a chain may be as long as the stack.
  const trail: { item?: Item; rest: Iterator<Item, undefined> }[] = [{ rest: [...items].values() }];
  for (let step = trail.at(-1); step; step = trail.at(-1)) {
    const next = step.rest.next().value;
    if (next === undefined) {
      trail.pop();
      if (step.item !== undefined && open.delete(step.item)) ordered.add(step.item);
    } else if (open.has(next)) {
      onCycle?.(step.item ?? next, [...open].slice([...open].indexOf(next)));
    } else if (!ordered.has(next)) {
      open.add(next);
      trail.push({ item: next, rest: dependenciesOf(next).values() });
    }
  }
  return [...ordered];
}

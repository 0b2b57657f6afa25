/** Items in their own order, except that each comes after all that it depends on. */
export function dependenciesFirst<Item>(
  items: readonly Item[],
  dependenciesOf: (item: Item) => readonly Item[],
): Item[] {
  const ordered = new Set<Item>();
  const entered = new Set<Item>();
  // A loop and not recursion, since a chain may be as long as the stack.
  const stack = items.toReversed();
  for (let item = stack.pop(); item !== undefined; item = stack.pop()) {
    if (entered.has(item)) {
      ordered.add(item);
    } else {
      entered.add(item);
      stack.push(item, ...dependenciesOf(item).filter((each) => !entered.has(each)));
    }
  }
  return [...ordered];
}

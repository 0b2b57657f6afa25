import type { ObservedVm } from "../kinds/guest/observed";
import { groupBy } from "../spec/group";

/** Short enough that a device's name still fits with a number behind it. */
const LONGEST_SLUG = 36;
const SHORT_ID = 9;

/** Lower case, with a hyphen for whatever else a name holds. Empty if nothing is left. */
export function slug(text: string): string {
  return text
    .normalize("NFKD")
    .replace(/\p{Mark}/gu, "")
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .slice(0, LONGEST_SLUG)
    .replace(/^-|-$/g, "");
}

/** `name`, or else the first of `name-2`, `name-3`… that is free. */
export function freeName(name: string, isTaken: (name: string) => boolean): string {
  let candidate = name;
  for (let number = 2; isTaken(candidate); number++) candidate = `${name}-${number}`;
  return candidate;
}

/** Names each item by its stem, and by `stem-suffix` where several share one. `given` is kept as it is. */
export function nameAll<Item>(
  items: readonly Item[],
  given: ReadonlyMap<Item, string>,
  stemOf: (item: Item) => string,
  suffixOf: (item: Item, index: number) => string,
): Map<Item, string> {
  const names = new Map(given);
  const taken = new Set(given.values());
  const unnamed = items.filter((item) => !given.has(item));
  for (const [stem, group] of groupBy(unnamed, stemOf)) {
    for (const [index, item] of group.entries()) {
      const wanted = group.length > 1 ? `${stem}-${suffixOf(item, index)}` : stem;
      const name = freeName(wanted, (each) => taken.has(each));
      names.set(item, name);
      taken.add(name);
    }
  }
  return names;
}

/** A VM's key comes from its name. Its id tells apart those that share a name, or have none. */
export function keysOf(
  vms: readonly ObservedVm[],
  given: ReadonlyMap<ObservedVm, string>,
): Map<ObservedVm, string> {
  const shortId = ({ id }: ObservedVm): string => slug(id.slice(0, SHORT_ID));
  const stemOf = (vm: ObservedVm): string => {
    const name = slug(vm.name);
    // A construct keeps its children in a plain object, where "constructor" is always taken.
    return name === "" || name in Object.prototype ? `${name || "vm"}-${shortId(vm)}` : name;
  };
  return nameAll(vms, given, stemOf, shortId);
}

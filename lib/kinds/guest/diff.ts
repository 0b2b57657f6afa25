import type { DeviceKind } from "../../slots/bus";
import type { VmPlatform, Wanted } from "./platform";
import type { Values } from "./record";
import type { Change } from "./step";

export interface DiffInput {
  readonly platform: VmPlatform;
  /** Unset for a VM's own settings. */
  readonly kind?: DeviceKind;
  readonly wanted: Wanted;
  readonly actual: Values;
  /** The keys that the stack stated before. */
  readonly managed: readonly string[];
  /** The VM or device is being made, so defaults apply. */
  readonly isNew: boolean;
}

export interface Diff {
  readonly changes: readonly Change[];
  /** The stated keys, and those that have yet to be removed. */
  readonly managed: readonly string[];
}

/** Stated keys are set, keys no longer stated are removed, and every other key is left alone. */
export function diffValues({ platform, kind, wanted, actual, managed, isNew }: DiffInput): Diff {
  const changes: Change[] = [];
  const want = (key: string, after: string | undefined, prop?: string): void => {
    const before = Object.hasOwn(actual, key) ? actual[key] : undefined;
    const isMet = after === undefined ? before === undefined : platform.satisfies(key, after, before, kind);
    if (!isMet) changes.push({ key, prop, before, after });
  };
  const defaults = isNew ? Object.entries(wanted.defaults).filter(([key]) => !wanted.stated.has(key)) : [];
  const dropped = managed.filter(
    (key) =>
      !wanted.stated.has(key) &&
      Object.hasOwn(actual, key) &&
      !platform.outlivesProp(key, kind) &&
      !defaults.some(([each]) => each === key),
  );

  for (const [key, { value, prop }] of wanted.stated) want(key, value, prop);
  for (const [key, value] of defaults) want(key, value);
  for (const key of dropped) want(key, undefined);
  return { changes, managed: [...wanted.stated.keys(), ...dropped] };
}

export function applyChanges(values: Values, changes: readonly Change[]): Values {
  if (changes.length === 0) return values;
  const next = new Map(Object.entries(values));
  for (const { key, after } of changes) {
    if (after === undefined) next.delete(key);
    else next.set(key, after);
  }
  return Object.fromEntries(next);
}

/** What is left of `values` without the keys that the stack and the stamp will bring back anyway. */
export function othersOf(values: Values, ours: readonly string[]): Values {
  return Object.fromEntries(Object.entries(values).filter(([key]) => !ours.includes(key)));
}

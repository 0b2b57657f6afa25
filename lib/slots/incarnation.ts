import { randomBytes } from "node:crypto";
import { type DeviceName, sameDevice } from "./bus";
import type { Incarnated, LockedResource } from "./lock";

/*
 * A name can be used again for another resource or disk. Each use is an incarnation, which the lock and the record
 * both carry. What was made before there were incarnations has none.
 */

/** The time, so that a later one sorts later, and then a random part. */
export const newIncarnation = (): string => Date.now().toString(36) + randomBytes(2).toString("hex");

/** Whether this entry of the lock stands for the thing that has this incarnation in its record. */
export function knows(locked: Incarnated | undefined, recorded: string | undefined): boolean {
  return recorded === undefined || (locked?.incarnations?.includes(recorded) ?? false);
}

export function knowsDevice(
  resource: LockedResource | undefined,
  entry: DeviceName & { incarnation?: string },
): boolean {
  const locked = resource?.devices.find((each) => sameDevice(each, entry));
  return locked !== undefined && knows(locked, entry.incarnation);
}

export function mergeIncarnations(...lists: (readonly string[] | undefined)[]): string[] | undefined {
  const all = [...new Set(lists.flatMap((list) => list ?? []))].toSorted();
  return all.length > 0 ? all : undefined;
}

/** The lock's next list for a name that is declared. Its last is the one that the record is to have. */
export function declaredIncarnations(
  locked: Incarnated | undefined,
  recorded: string | undefined,
  minted: string | undefined,
): string[] | undefined {
  const known = mergeIncarnations(locked?.incarnations, recorded === undefined ? [] : [recorded]);
  const latest = known?.at(-1) ?? "";
  const isNewUse = locked ? locked.removed : recorded === undefined;
  // Another machine's clock may be ahead of this one's.
  if (isNewUse && minted !== undefined && !latest.endsWith(minted))
    return [...(known ?? []), minted > latest ? minted : latest + minted];
  return latest === recorded ? [latest] : known;
}

/** The lock's next entry for a declared resource that has no slots. */
export function declaredEntry(
  kind: string,
  locked: LockedResource | undefined,
  minted: string | undefined,
  recorded?: string,
): LockedResource {
  const incarnations = declaredIncarnations(locked, recorded, minted);
  return { ...locked, kind, devices: [], incarnations, removed: undefined };
}

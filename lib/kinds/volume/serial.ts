import { newDiskId } from "../../slots/disk-id";
import type { LockedResource } from "../../slots/lock";

/* A volume's serial follows from its first key, so that synth can tell its device path. The lock has any other. */

/** No disk can have this name. */
const AS_VOLUME = "(volume)";

/** `inUse`: those of the other volumes, of which a renamed one may have this key's. */
export const newSerial = (owner: string, key: string, inUse: Iterable<string> = []): string =>
  newDiskId(owner, key, AS_VOLUME, new Set(inUse));

/** What the lock needs to hold. */
export const lockedSerial = (owner: string, key: string, serial: string): LockedResource["madeWith"] =>
  serial === newSerial(owner, key) ? undefined : { serial };

/** As far as synth can tell. */
export function expectedSerial(
  owner: string,
  { key, formerly = key }: { readonly key: string; readonly formerly?: string },
  entries: ReadonlyMap<string, LockedResource> = new Map(),
): string {
  const known = (entries.get(formerly) ?? entries.get(key))?.madeWith?.serial;
  const inUse = [...entries.values()].flatMap(({ madeWith }) => madeWith?.serial ?? []);
  return known ?? newSerial(owner, formerly, inUse);
}

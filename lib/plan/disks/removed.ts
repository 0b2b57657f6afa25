import { note } from "../../spec/diagnostic";
import type { DiskMatch } from "../match";
import type { ObservedDisk, ObservedVolume } from "../observed";
import type { SlotRow } from "../plan";
import type { RecordedDisk } from "../record";
import type { Subject } from "../subject";
import { type DiskWork, foundAt, heldOptions } from "./case";

/** Detaches a disk that the stack no longer declares, and keeps its volume. */
export function planRemovedDisk(
  { platform, spec }: Subject,
  { entry, attached, spare }: DiskMatch,
): DiskWork {
  const { name, hostDisk } = entry;
  if (attached && isAttachedByHand(entry, attached)) {
    const summary = `Someone has attached the kept disk "${name}" at ${attached.slot}. It is left there.`;
    const diagnostics = [note({ code: "kept-disk-attached", path: spec.path, summary })];
    return { entry, row: rowOf(entry, attached.slot, attached), diagnostics };
  }
  if (attached) {
    return {
      entry: { ...foundAt(entry, attached), held: heldOptions(platform, entry, attached) },
      actions: [{ type: "detach-disk", name, slot: attached.slot, volume: attached.volume, hostDisk }],
      row: rowOf(entry, attached.slot, attached),
    };
  }
  // An earlier run made it and never attached it, so it is blank.
  if (entry.isNew && spare && spare.reference === undefined) {
    return {
      entry,
      actions: [{ type: "erase-disk", name, volume: spare.volume, sizeBytes: spare.sizeBytes }],
    };
  }
  if (spare) return { entry, row: rowOf(entry, entry.slot, spare) };
  // The entry of a volume that has vanished stays until `prune`, so that its name cannot come back blank.
  return entry.isNew || hostDisk ? {} : { entry };
}

function isAttachedByHand(entry: RecordedDisk, attached: ObservedDisk): boolean {
  return !entry.unstamped && !entry.hostDisk && attached.serial !== entry.id && attached.slot !== entry.slot;
}

function rowOf({ name, hostDisk }: RecordedDisk, slot: string, found: ObservedVolume): SlotRow {
  const { volume, storage, sizeBytes } = found;
  return { kind: "disk", status: hostDisk ? "removed" : "kept", name, slot, volume, storage, sizeBytes };
}

import { error, type Finding, note } from "../../../../spec/diagnostic";
import { lostDisk, unprovenDisk } from "../../doubt";
import { serialAgrees, looksDifferent } from "../../evidence";
import { type DiskMatch, evidenceOf, type Matches } from "../../match";
import type { ObservedDisk, ObservedVolume } from "../../observed";
import type { VmContext } from "../../platform";
import type { RecordedDisk } from "../../record";
import { erasing } from "../../step";
import type { SlotRow } from "../../vm-plan";
import type { PlanVmInput } from "../input";
import { type DiskWork, foundAt, heldOptions } from "./input";

/** Detaches a disk that the stack no longer declares, and keeps its volume. */
export function planRemovedDisk(
  input: PlanVmInput,
  { live, record }: VmContext,
  { entry, attached, spare, isInDoubt }: DiskMatch,
  matches: Matches,
): DiskWork {
  const { platform, spec } = input;
  const { name, hostDisk } = entry;
  const stop = (finding: Finding): DiskWork => ({
    entry,
    diagnostics: [error({ ...finding, path: spec.path })],
  });
  if (isInDoubt) return stop(lostDisk(entry, live, matches));
  if (attached && isAttachedByHand(evidenceOf(entry, record), attached)) {
    const summary = `Someone has attached the kept disk "${name}" at ${attached.slot}, or another with its volume's name. It is left there.`;
    const fix = "To have it taken off, detach it by hand; or declare it, apply, and remove it again.";
    const diagnostics = [note({ code: "kept-disk-attached", path: spec.path, summary, fix })];
    return { entry, row: rowOf(entry, attached.slot, attached), diagnostics };
  }
  if (attached && !hostDisk && looksDifferent(entry, attached)) return stop(unprovenDisk(entry, attached));
  if (attached) {
    return {
      entry: { ...foundAt(input, entry, attached), held: heldOptions(platform, entry, attached) },
      actions: [{ type: "detach-disk", name, slot: attached.slot, volume: attached.volume, hostDisk }],
      row: rowOf(entry, attached.slot, attached),
    };
  }
  // An earlier run made it and never attached it, so it is blank.
  if (entry.isNew && spare && spare.reference === undefined)
    return { entry, actions: [erasing(name, spare)] };
  const next = input.isApplying ? { ...entry, off: true } : entry;
  if (spare) return { entry: next, row: rowOf(entry, entry.slot, spare) };
  // The entry of a volume that has vanished stays until `prune`, so that its name cannot come back blank.
  return entry.isNew || hostDisk ? {} : { entry };
}

/** Detaching takes a disk's serial off, and only we put it back. */
function isAttachedByHand(entry: RecordedDisk, attached: ObservedDisk): boolean {
  return !entry.hostDisk && !serialAgrees(entry, attached) && (entry.off || !entry.unstamped);
}

function rowOf({ name, hostDisk }: RecordedDisk, slot: string, found: ObservedVolume): SlotRow {
  const { volume, storage, sizeBytes } = found;
  return { kind: "disk", status: hostDisk ? "removed" : "kept", name, slot, volume, storage, sizeBytes };
}

import { sameDevice } from "../../../slots/bus";
import { newDiskId } from "../../../slots/disk-id";
import { type Diagnostic, error, note } from "../../../spec/diagnostic";
import type { DeclaredDevice } from "../declared";
import { unclaimedVolumes } from "../doubt";
import { describeEvidence, ownSerial } from "../evidence";
import { matchRecord } from "../match";
import type { ObservedDisk, ObservedVm, SpareVolume } from "../observed";
import type { RecordedDisk, VmRecord } from "../record";
import { labelOn, nounOf } from "../words";
import type { PlanVmInput } from "./input";

export interface Rebinding {
  readonly record: VmRecord;
  readonly reasons: readonly string[];
  readonly diagnostics: readonly Diagnostic[];
}

/** Ties declared disks that the record has lost sight of to their volumes again: by `bindTo`, or by our serial. */
export function rebind(
  input: PlanVmInput,
  live: ObservedVm,
  record: VmRecord,
  declared: readonly DeclaredDevice[],
): Rebinding {
  const { owner, spec, locked } = input;
  const entries: RecordedDisk[] = [];
  const reasons: string[] = [];
  const diagnostics: Diagnostic[] = [];
  // A new clone may well have the serials of an earlier VM of this key.
  if (record.creatingOn !== undefined) return { record, reasons, diagnostics };

  const matches = matchRecord(record, live);
  const unclaimed = unclaimedVolumes(live, matches);
  const idsInUse = new Set(record.disks.map(({ id }) => id));
  for (const device of declared) {
    const { name, disk } = device;
    if (!disk || disk.device !== undefined || (unclaimed.length === 0 && disk.bindTo === undefined)) continue;
    const where = { path: spec.path, prop: `${device.prop}.bindTo` };
    const match = matches.disks.find(({ entry }) => entry.name === name);
    const isOverruled = match?.spare && unclaimed.some(({ volume }) => volume === disk.bindTo);
    if ((match?.attached ?? match?.spare ?? match?.entry.isNew) && !isOverruled) {
      const summary = "The record knows which volume this is, so `bindTo` does nothing.";
      if (disk.bindTo !== undefined)
        diagnostics.push(note({ code: "bind-unneeded", ...where, summary, fix: "Take it out." }));
      continue;
    }

    const lockedId = locked?.devices.find((entry) => sameDevice(entry, device))?.id;
    const freeId = lockedId !== undefined && !idsInUse.has(lockedId) ? lockedId : undefined;
    const stampedId = freeId ?? match?.entry.id ?? newDiskId(owner, spec.key, name, idsInUse);
    const [found, another] = unclaimed.filter((each) =>
      disk.bindTo === undefined ? "serial" in each && each.serial === stampedId : each.volume === disk.bindTo,
    );
    // An entry whose own serial is on a disk that it does not match is in doubt, and stays so.
    const isRecognised = another === undefined && stampedId !== match?.entry.id;
    if (found && (disk.bindTo !== undefined || isRecognised)) {
      const known = match?.entry ?? { kind: "disk", name, id: stampedId, slot: "", managed: [] };
      entries.push(boundTo(disk.bindTo === undefined ? { ...known, id: stampedId } : known, found, device));
      unclaimed.splice(unclaimed.indexOf(found), 1);
      const how = disk.bindTo === undefined ? ", which carries its id" : "";
      reasons.push(`bind ${labelOn(live, device)} to ${describeEvidence(found)}${how}`);
    } else if (disk.bindTo !== undefined) {
      const summary = `The ${nounOf(live)} has no volume ${JSON.stringify(disk.bindTo)} of its own that is free to be bound.`;
      const fix =
        unclaimed.length > 0 ? `It has ${unclaimed.map(describeEvidence).join(", ")}.` : "Take it out.";
      diagnostics.push(error({ code: "bind-missing", ...where, summary, fix }));
    }
  }
  const others = record.disks.filter((disk) => !entries.some((entry) => sameDevice(entry, disk)));
  return {
    record: entries.length > 0 ? { ...record, disks: [...others, ...entries] } : record,
    reasons,
    diagnostics,
  };
}

function boundTo(
  entry: RecordedDisk,
  found: ObservedDisk | SpareVolume,
  { bus }: DeclaredDevice,
): RecordedDisk {
  const { volume, sizeBytes } = found;
  if (!("slot" in found))
    return { ...entry, volume, sizeBytes, off: true, slot: entry.slot || (bus.slots[0] ?? "") };
  const serial = ownSerial({ id: entry.id }, found);
  // A serial that changed under a guest that has run could break its mounts.
  const unstamped = found.serial === undefined ? entry.unstamped || entry.slot === "" : serial !== undefined;
  return {
    ...entry,
    volume,
    sizeBytes,
    serial,
    path: found.options.path,
    unstamped,
    slot: found.slot,
    off: undefined,
  };
}

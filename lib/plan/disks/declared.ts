import { isBootDisk } from "../declared";
import { applyChanges } from "../diff";
import { lostDisk, unprovenDisk } from "../doubt";
import { isSameSize, serialAgrees, sizeDisagrees } from "../evidence";
import type { LaidOutDevice } from "../layout";
import { isDisk, type Matches } from "../match";
import type { ObservedDisk, ObservedVolume } from "../observed";
import type { SlotRow } from "../plan";
import type { VmContext } from "../platform";
import type { RecordedDisk } from "../record";
import type { Action } from "../step";
import type { Subject } from "../subject";
import { diffOptions, type DiskCase, type DiskWork, foundAt, heldOptions, problem, refuse } from "./case";
import { planNewDisk } from "./new";
import { planResizing } from "./resize";

/** Brings one declared disk to its slot, size, storage and options. */
export function planDisk(
  subject: Subject,
  context: VmContext,
  device: LaidOutDevice,
  matches: Matches,
): DiskWork {
  const { name, slot, disk, id, incarnation } = device;
  if (!disk || id === undefined) return {};
  const match = matches.disks.find(({ entry }) => entry.name === name);
  const known: RecordedDisk = match?.entry ?? { kind: "disk", name, id, slot, managed: [] };
  const entry = { ...known, slot, incarnation, preventDestroy: disk.preventDestroy ?? known.preventDestroy };
  const diskCase: DiskCase = {
    subject,
    context,
    disk,
    match,
    entry,
    wanted: subject.platform.options(device, context),
  };
  const { attached, spare } = match ?? {};

  if ((attached ?? spare) && Boolean(entry.hostDisk) !== (disk.device !== undefined)) {
    const summary = "A name cannot change between a host disk and a volume.";
    return refuse(diskCase, { code: "disk-kind", summary, fix: "Give the new disk a name of its own." });
  }
  if (match && attached && isUnproven(diskCase, attached))
    return planUnproven(diskCase, match.entry, attached);
  if (attached) return planAttached(diskCase, attached);
  // Attached beside another disk in its slot, a boot disk would not be the one that the VM boots from.
  const isDisplaced =
    isBootDisk(entry) &&
    matches.foreign.some((each) => isDisk(each) && each.owned && each.slot === known.slot);
  if (spare && !entry.isNew && isDisplaced && disk.bindTo === undefined)
    return refuse(diskCase, lostDisk(known, context.live, matches, spare));
  if (disk.device !== undefined) return planAttachment(diskCase, { volume: disk.device, owned: false });
  // A volume that the config refers to has been attached once, whatever its mark says.
  if (spare && (!entry.isNew || spare.reference !== undefined)) return planAttachment(diskCase, spare);
  if (!match || entry.isNew || entry.hostDisk) return planNewDisk(diskCase);
  return refuse(diskCase, lostDisk(match.entry, context.live, matches));
}

/** Going on would record it as ours. A stated size that it has is the stack's word for that. */
function isUnproven({ disk, entry, context: { record } }: DiskCase, attached: ObservedDisk): boolean {
  const isStated = disk.sizeBytes !== undefined && isSameSize(disk.sizeBytes, attached.sizeBytes);
  const isBeingMade = entry.isNew || record.creatingOn !== undefined;
  return (
    !isStated &&
    !isBeingMade &&
    !attached.hostDisk &&
    !serialAgrees(entry, attached) &&
    sizeDisagrees(entry, attached)
  );
}

/** It may stay as it is, but nothing is done to it, and the record keeps the evidence against it for the gate. */
function planUnproven(diskCase: DiskCase, known: RecordedDisk, attached: ObservedDisk): DiskWork {
  const doubt = unprovenDisk(known, attached);
  const { actions = [], diagnostics = [], row } = planAttached(diskCase, attached);
  if (actions.length > 0 || diagnostics.length > 0) return refuse(diskCase, doubt);
  return { entry: diskCase.entry, row, diagnostics: [{ ...problem(diskCase, doubt), severity: "note" }] };
}

function planAttached(diskCase: DiskCase, attached: ObservedDisk): DiskWork {
  const {
    subject,
    context: { live, record },
    disk,
    entry,
  } = diskCase;
  const { platform } = subject;
  const { name, slot } = entry;
  const { hostDisk } = attached;
  const volume = disk.device ?? attached.volume;
  const { changes, managed } = diffOptions(diskCase, attached.options, record.creatingOn !== undefined);
  const options = applyChanges(attached.options, changes);
  const detach: Action = {
    type: "detach-disk",
    name,
    slot: attached.slot,
    volume: attached.volume,
    hostDisk,
    to: slot,
  };
  const attach: Action = { type: "attach-disk", name, slot, volume, hostDisk, options };

  const isLeaving = attached.slot !== slot || attached.volume !== volume;
  // A hot-plug that failed stays staged, and sending it again is the retry.
  const isStuck = attached.staged === "add" && live.running && platform.effectOf(attach, live) === "live";
  const placing = (): Action[] => {
    if (isLeaving) return [detach, attach];
    if (isStuck || attached.staged === "remove") return [attach];
    return changes.length > 0 ? [{ type: "update-device", kind: "disk", name, slot, changes }] : [];
  };
  const { actions, diagnostics } = planResizing(diskCase, attached);
  // While the stack changes it, neither the old serial nor the new one is evidence.
  const getsOwnSerial = changes.some(
    ({ key }) =>
      key in platform.stamp(entry.id, slot) && (entry.unstamped || diskCase.wanted.stated.has(key)),
  );
  return {
    entry: {
      ...foundAt(subject, entry, attached),
      ...(getsOwnSerial && { serial: undefined }),
      managed,
      held: isLeaving ? heldOptions(platform, entry, attached) : undefined,
    },
    actions: [...placing(), ...actions],
    diagnostics,
    row: rowOf(diskCase, volume === attached.volume ? attached : { ...attached, volume }),
  };
}

/** For a kept volume, a blank one that was just made, or a host disk. */
function planAttachment(diskCase: DiskCase, found: ObservedVolume): DiskWork {
  const { disk, entry } = diskCase;
  const { name, slot, held = {} } = entry;
  const { volume } = found;
  const hostDisk = disk.device !== undefined;
  const { changes, managed } = diffOptions(diskCase, held, true);
  const attach: Action = {
    type: "attach-disk",
    name,
    slot,
    volume,
    hostDisk,
    options: applyChanges(held, changes),
  };
  const { actions, diagnostics } = planResizing(diskCase, {
    ...found,
    sizeBytes: found.sizeBytes ?? entry.sizeBytes,
  });
  return {
    entry: { ...entry, volume, hostDisk, isNew: undefined, off: undefined, managed },
    actions: [attach, ...actions],
    diagnostics,
    row: rowOf(diskCase, found),
  };
}

function rowOf({ disk, entry: { name, slot } }: DiskCase, actual: ObservedVolume): SlotRow {
  const { storage = actual.storage, sizeBytes = actual.sizeBytes } = disk;
  return { kind: "disk", status: "ours", name, slot, volume: actual.volume, storage, sizeBytes };
}

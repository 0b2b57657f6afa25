import { isBootDisk } from "../../declared";
import { applyChanges } from "../../diff";
import { copyOfVolume, lostDisk, unprovenDisk } from "../../doubt";
import { isSameSize, pathDisagrees, serialAgrees, looksDifferent } from "../../evidence";
import type { LaidOutDevice } from "../../layout";
import { isDisk, type Matches } from "../../match";
import type { ObservedDisk, ObservedVolume } from "../../observed";
import type { VmContext } from "../../platform";
import type { RecordedDisk } from "../../record";
import type { Action } from "../../step";
import type { SlotRow } from "../../vm-plan";
import type { PlanVmInput } from "../input";
import {
  diffOptions,
  type DiskWork,
  foundAt,
  heldOptions,
  type PlanDiskInput,
  problem,
  refuse,
} from "./input";
import { planNewDisk } from "./new";
import { planResizing } from "./resize";

/** Brings one declared disk to its slot, size, storage and options. */
export function planDisk(
  vm: PlanVmInput,
  context: VmContext,
  device: LaidOutDevice,
  matches: Matches,
): DiskWork {
  const { name, slot, disk, id, incarnation } = device;
  if (!disk || id === undefined) return {};
  const match = matches.disks.find(({ entry }) => entry.name === name);
  const known: RecordedDisk = match?.entry ?? { kind: "disk", name, id, slot, managed: [] };
  const entry = { ...known, slot, incarnation, preventDestroy: disk.preventDestroy ?? known.preventDestroy };
  const wanted = vm.platform.options(device, context);
  const input: PlanDiskInput = { vm, context, disk, match, entry, wanted };
  const { attached, spare } = match ?? {};

  if ((attached ?? spare) && Boolean(entry.hostDisk) !== (disk.device !== undefined)) {
    const summary = "A name cannot change between a volume of its own and anything else.";
    return refuse(input, { code: "disk-kind", summary, fix: "Give the new disk a name of its own." });
  }
  const copy =
    disk.lent && context.live.disks.find(({ owned, serial }) => owned && serial === disk.lent?.serial);
  if (copy) return refuse(input, copyOfVolume(name, copy));
  if (match && attached && isUnproven(input, attached)) return planUnproven(input, match.entry, attached);
  if (attached) return planAttached(input, attached);
  // Attached beside another disk in its slot, a boot disk would not be the one that the VM boots from.
  const isDisplaced =
    isBootDisk(entry) &&
    matches.foreign.some((each) => isDisk(each) && each.owned && each.slot === known.slot);
  if (spare && !entry.isNew && isDisplaced && disk.bindTo === undefined)
    return refuse(input, lostDisk(known, context.live, matches, spare));
  if (disk.device !== undefined)
    return planAttachment(input, { ...disk.lent, volume: disk.device, owned: false });
  if (spare && isBootDisk(entry) && context.record.rollingBack && matches.replaced) {
    const { slot: from, volume } = matches.replaced;
    const { actions = [], ...work } = planAttachment(input, spare);
    const detach: Action = { type: "detach-disk", name, slot: from, volume, to: slot };
    return { ...work, entry: match?.entry, actions: [detach, ...actions] };
  }
  // A volume that the config refers to has been attached once, whatever its mark says.
  if (spare && (!entry.isNew || spare.reference !== undefined)) return planAttachment(input, spare);
  if (!match || entry.isNew || entry.hostDisk) return planNewDisk(input);
  return refuse(input, lostDisk(match.entry, context.live, matches));
}

/** Going on would record it as ours. A stated size and path that it has are the stack's word for that. */
function isUnproven({ disk, entry, context: { record } }: PlanDiskInput, attached: ObservedDisk): boolean {
  const isSizeStated = disk.sizeBytes !== undefined && isSameSize(disk.sizeBytes, attached.sizeBytes);
  const isStated =
    isSizeStated && (!pathDisagrees(entry, attached) || disk.options.path === attached.options.path);
  const isBeingMade = entry.isNew || record.creatingOn !== undefined;
  return (
    !isStated &&
    !isBeingMade &&
    !entry.hostDisk &&
    !serialAgrees(entry, attached) &&
    looksDifferent(entry, attached)
  );
}

/** It may stay as it is, but nothing is done to it, and the record keeps the evidence against it for the gate. */
function planUnproven(input: PlanDiskInput, known: RecordedDisk, attached: ObservedDisk): DiskWork {
  const doubt = unprovenDisk(known, attached);
  const { actions = [], diagnostics = [], row } = planAttached(input, attached);
  if (actions.length > 0 || diagnostics.length > 0) return refuse(input, doubt);
  return { entry: input.entry, row, diagnostics: [{ ...problem(input, doubt), severity: "note" }] };
}

function planAttached(input: PlanDiskInput, attached: ObservedDisk): DiskWork {
  const { vm, disk, entry } = input;
  const { live, record } = input.context;
  const { platform } = vm;
  const { name, slot } = entry;
  const { hostDisk } = entry;
  const volume = disk.device ?? attached.volume;
  const { changes, managed } = diffOptions(input, attached.options, record.creatingOn !== undefined);
  const options = applyChanges(attached.options, changes);
  const from = { slot: attached.slot, volume: attached.volume };
  const detach: Action = { type: "detach-disk", name, ...from, hostDisk, to: slot };
  const attach: Action = { type: "attach-disk", name, slot, volume, hostDisk, options };

  const isLeaving = attached.slot !== slot || attached.volume !== volume;
  // A hot-plug that failed stays staged, and sending it again is the retry.
  const isStuck = attached.staged === "add" && live.running && platform.effectOf(attach, live) === "live";
  const placing = (): Action[] => {
    if (isLeaving) return [detach, attach];
    if (isStuck || attached.staged === "remove") return [attach];
    return changes.length > 0 ? [{ type: "update-device", kind: "disk", name, slot, changes }] : [];
  };
  const next = volume === attached.volume ? attached : { ...attached, ...disk.lent, volume };
  const { actions, diagnostics } = planResizing(input, next);
  // While the stack changes it, neither the old serial nor the new one is evidence.
  const getsOwnSerial = changes.some(
    ({ key }) => key in platform.stamp(entry.id, slot) && (entry.unstamped || input.wanted.stated.has(key)),
  );
  return {
    entry: {
      ...foundAt(vm, entry, attached),
      ...(getsOwnSerial && { serial: undefined }),
      ...(options.path !== attached.options.path && { path: undefined }),
      managed,
      held: isLeaving ? heldOptions(platform, entry, attached) : undefined,
    },
    actions: [...placing(), ...actions],
    diagnostics,
    row: rowOf(input, next),
  };
}

/** For a kept volume, a blank one that was just made, or a host disk. */
function planAttachment(input: PlanDiskInput, found: ObservedVolume): DiskWork {
  const { disk, entry } = input;
  const { name, slot, held = {} } = entry;
  const { volume } = found;
  const hostDisk = disk.device !== undefined;
  const { changes, managed } = diffOptions(input, held, true);
  const options = applyChanges(held, changes);
  const attach: Action = { type: "attach-disk", name, slot, volume, hostDisk, options };
  const { sizeBytes = entry.sizeBytes } = found;
  const { actions, diagnostics } = planResizing(input, { ...found, sizeBytes });
  return {
    entry: {
      ...entry,
      ...(disk.lent && { serial: disk.lent.serial, sizeBytes }),
      volume,
      hostDisk,
      path: undefined,
      isNew: undefined,
      off: undefined,
      managed,
    },
    actions: [attach, ...actions],
    diagnostics,
    row: rowOf(input, found),
  };
}

function rowOf({ disk, entry: { name, slot } }: PlanDiskInput, actual: ObservedVolume): SlotRow {
  const { storage = actual.storage, sizeBytes = actual.sizeBytes } = disk;
  return {
    kind: "disk",
    status: "ours",
    name,
    slot,
    volume: actual.volume,
    storage,
    sizeBytes,
    path: disk.options.path,
  };
}

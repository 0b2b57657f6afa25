import { type Diagnostic, error, note } from "../spec/diagnostic";
import { formatSize } from "../spec/size";
import type { DiskSpec } from "../spec/vm";
import { diskProp, isBootDisk } from "./declared";
import { applyChanges, type Diff, diffValues, othersOf } from "./diff";
import type { LaidOutDevice } from "./layout";
import { type DiskMatch, isSameSize } from "./match";
import type { ObservedDisk, ObservedVolume } from "./observed";
import type { SlotRow } from "./plan";
import type { VmContext } from "./platform";
import type { RecordedDisk, Values } from "./record";
import type { Action } from "./step";
import type { DeviceWork, Subject } from "./subject";

type DiskWork = DeviceWork<RecordedDisk>;

interface DiskCase {
  readonly subject: Subject;
  readonly context: VmContext;
  readonly disk: DiskSpec;
  /** As it will be, at its final slot. */
  readonly entry: RecordedDisk;
  readonly diffFrom: (actual: Values, isNew?: boolean) => Diff;
}

/** Brings one declared disk to its slot, size, storage and options. */
export function planDisk(
  subject: Subject,
  context: VmContext,
  device: LaidOutDevice,
  match: DiskMatch | undefined,
): DiskWork {
  const { platform } = subject;
  const { name, slot, disk, id } = device;
  if (!disk || id === undefined) return {};
  const entry: RecordedDisk = {
    kind: "disk",
    name,
    id,
    managed: [],
    ...match?.entry,
    slot,
    preventDestroy: disk.preventDestroy,
  };
  const wanted = platform.options(device, context);
  const diffFrom = (actual: Values, isNew = context.record.creatingOn !== undefined): Diff => {
    const diff = diffValues({ platform, kind: "disk", wanted, actual, managed: entry.managed, isNew });
    const stamp = Object.entries(entry.unstamped ? {} : platform.stamp(id, slot));
    const missing = stamp.filter(
      ([key, value]) => !wanted.stated.has(key) && !platform.satisfies(key, value, actual[key], "disk"),
    );
    const restamp = missing.map(([key, after]) => ({ key, before: actual[key], after }));
    const changes = diff.changes.filter(
      ({ key }) => wanted.stated.has(key) || !stamp.some(([each]) => each === key),
    );
    return { ...diff, changes: [...changes, ...restamp] };
  };
  const diskCase: DiskCase = { subject, context, disk, entry, diffFrom };

  if (
    match &&
    Boolean(match.entry.hostDisk) !== (disk.device !== undefined) &&
    (match.attached ?? match.spare)
  ) {
    const summary = "A name cannot change between a host disk and a volume.";
    return refuse(diskCase, match, "disk-kind", summary, "Give the new disk a name of its own.");
  }
  if (match?.attached) return planAttached(diskCase, match.attached);
  if (disk.device !== undefined) return planAttach(diskCase, { volume: disk.device, owned: false });
  if (!match || entry.isNew || entry.hostDisk) return planNew(diskCase, match);
  if (match.spare) return planAttach(diskCase, match.spare);

  const fix = isBootDisk(entry)
    ? "Restore it, or make a new one with --rebuild."
    : "Restore it. To start over with an empty disk, take the name out of the stack, apply, prune, and put it back.";
  return refuse(
    diskCase,
    match,
    "volume-missing",
    `Its volume ${entry.volume} is missing, and is never replaced by a blank one.`,
    fix,
  );
}

function planAttached(diskCase: DiskCase, attached: ObservedDisk): DiskWork {
  const { subject, context, disk, entry, diffFrom } = diskCase;
  const { name, slot } = entry;
  const volume = disk.device ?? attached.volume;
  const { changes, managed } = diffFrom(attached.options);
  const resizing = planResizing(diskCase, attached);
  const attach: Action = {
    type: "attach-disk",
    name,
    slot,
    volume,
    hostDisk: attached.hostDisk,
    options: applyChanges(attached.options, changes),
  };
  const isLeaving = attached.slot !== slot || attached.volume !== volume;
  // A hot-plug that failed stays staged, and sending it again is the retry.
  const isStuck =
    attached.staged === "add" &&
    context.live.running &&
    subject.platform.effectOf(attach, context.live) === "live";

  const actions: Action[] = [];
  if (isLeaving)
    actions.push({
      type: "detach-disk",
      name,
      slot: attached.slot,
      volume: attached.volume,
      hostDisk: attached.hostDisk,
      to: slot,
    });
  if (isLeaving || isStuck || attached.staged === "remove") actions.push(attach);
  else if (changes.length > 0) actions.push({ type: "update-device", kind: "disk", name, slot, changes });

  const held = isLeaving ? heldOptions(subject, entry, attached) : undefined;
  return {
    entry: { ...entry, ...whereabouts(attached), managed, held },
    actions: [...actions, ...resizing.actions],
    diagnostics: resizing.diagnostics,
    row: rowOf(diskCase, { ...attached, volume }),
  };
}

function planAttach(diskCase: DiskCase, found: ObservedVolume): DiskWork {
  const { disk, entry, diffFrom } = diskCase;
  const { name, slot, held = {} } = entry;
  const hostDisk = disk.device !== undefined;
  const { changes, managed } = diffFrom(held, true);
  const { actions, diagnostics } = planResizing(diskCase, { sizeBytes: entry.sizeBytes, ...found });
  return {
    entry: { ...entry, volume: found.volume, hostDisk, isNew: undefined, managed },
    actions: [
      {
        type: "attach-disk",
        name,
        slot,
        volume: found.volume,
        hostDisk,
        options: applyChanges(held, changes),
      },
      ...actions,
    ],
    diagnostics,
    row: rowOf(diskCase, found),
  };
}

function planNew(diskCase: DiskCase, match: DiskMatch | undefined): DiskWork {
  const { subject, context, disk, diffFrom } = diskCase;
  const { spec } = subject;
  const { name, slot, held = {} } = diskCase.entry;
  const { sizeBytes } = disk;
  const isCloning = context.record.creatingOn !== undefined && spec.source.kind !== "image";
  const hasSource = isBootDisk(diskCase.entry) && spec.source.kind !== "blank" && !isCloning;
  const source = hasSource ? subject.source : undefined;
  if (!source && (hasSource || sizeBytes === undefined)) {
    const [summary, fix] = hasSource
      ? [`It has to be made from ${subject.origin}, which was not found.`, "Check the template."]
      : ["The VM has no such disk yet, and no size is stated for it.", "State its `size`."];
    return refuse(diskCase, match, "disk-source", summary, fix);
  }

  const replaced = context.live.disks.find(({ volume }) => volume === context.record.replaced?.volume);
  const storage =
    disk.storage ?? (source && replaced?.storage) ?? spec.placement.storage ?? bootStorage(context);
  // An earlier run may have left a blank volume, of a size or on a storage that is no longer wanted.
  const blank = match?.spare?.reference === undefined ? match?.spare : undefined;
  const stillFits =
    isSameSize(diskCase.entry.sizeBytes, sizeBytes) &&
    (!blank || blank.storage === (disk.storage ?? blank.storage));
  const discard: Action[] =
    blank && !stillFits
      ? [{ type: "erase-disk", name, volume: blank.volume, sizeBytes: blank.sizeBytes }]
      : [];
  if (match?.spare && !blank) return planAttach(diskCase, match.spare);

  const { changes, managed } = diffFrom(held, true);
  const volume =
    blank && stillFits ? blank.volume : match?.entry.hostDisk ? undefined : diskCase.entry.volume;
  const entry: RecordedDisk = {
    ...diskCase.entry,
    volume: stillFits ? volume : undefined,
    sizeBytes: source ? undefined : sizeBytes,
    hostDisk: undefined,
    managed,
    isNew: true,
  };
  const sourceBytes = source?.kind === "template" ? source.disk?.sizeBytes : undefined;
  const resizing = source
    ? planResizing(diskCase, { volume: "", owned: true, storage, sizeBytes: sourceBytes })
    : undefined;
  return {
    entry: match?.entry,
    actions: [
      ...discard,
      {
        type: "add-disk",
        name,
        slot,
        entry,
        storage,
        sizeBytes,
        source,
        options: applyChanges(held, changes),
      },
      ...(resizing?.actions ?? []),
    ],
    diagnostics: resizing?.diagnostics,
    row: { kind: "disk", status: "ours", name, slot, storage, sizeBytes: sizeBytes ?? sourceBytes },
  };
}

function bootStorage({ spec, live }: VmContext): string | undefined {
  return spec.bootDisk?.storage ?? live.disks.find((disk) => disk.slot === live.bootSlot)?.storage;
}

function planResizing(
  { subject, disk, entry }: DiskCase,
  actual: ObservedVolume,
): { actions: Action[]; diagnostics: Diagnostic[] } {
  const { name, slot } = entry;
  const actions: Action[] = [];
  const diagnostics: Diagnostic[] = [];
  if (disk.device !== undefined) return { actions, diagnostics };
  if (disk.storage !== undefined && disk.storage !== actual.storage) {
    actions.push({
      type: "move-disk",
      name,
      slot,
      before: actual.storage,
      after: disk.storage,
      sizeBytes: actual.sizeBytes,
    });
  }
  if (disk.sizeBytes === undefined) return { actions, diagnostics };
  if (actual.sizeBytes === undefined || actual.sizeBytes < disk.sizeBytes) {
    actions.push({
      type: "grow-disk",
      name,
      slot,
      beforeBytes: actual.sizeBytes,
      afterBytes: disk.sizeBytes,
    });
  } else if (!isSameSize(actual.sizeBytes, disk.sizeBytes)) {
    const has = formatSize(actual.sizeBytes);
    const summary = `The disk has ${has} and the stack asks for ${formatSize(disk.sizeBytes)}, but shrinking would cut off data.`;
    const fix = `State "${has}" or more, or add a smaller disk under another name and copy the data.`;
    diagnostics.push(
      error({ code: "disk-shrink", path: subject.spec.path, prop: `${diskProp(name)}.size`, summary, fix }),
    );
  }
  return { actions, diagnostics };
}

/** Detaches a disk that the stack no longer declares, and keeps its volume. */
export function planRemovedDisk(subject: Subject, { entry, attached, spare }: DiskMatch): DiskWork {
  const { name, hostDisk } = entry;
  const row: SlotRow = {
    kind: "disk",
    status: hostDisk ? "removed" : "kept",
    name,
    slot: entry.slot,
    volume: entry.volume,
    storage: (attached ?? spare)?.storage,
    sizeBytes: entry.sizeBytes,
  };
  if (
    attached &&
    !entry.unstamped &&
    !hostDisk &&
    attached.serial !== entry.id &&
    attached.slot !== entry.slot
  ) {
    const summary = `Someone has attached the kept disk "${name}" at ${attached.slot}. It is left there.`;
    return {
      entry,
      row: { ...row, slot: attached.slot },
      diagnostics: [note({ code: "kept-disk-attached", path: subject.spec.path, summary })],
    };
  }
  if (attached) {
    return {
      entry: { ...entry, ...whereabouts(attached), held: heldOptions(subject, entry, attached) },
      actions: [{ type: "detach-disk", name, slot: attached.slot, volume: attached.volume, hostDisk }],
      row: { ...row, ...whereabouts(attached) },
    };
  }
  if (entry.isNew && spare && spare.reference === undefined) {
    return {
      entry,
      actions: [{ type: "erase-disk", name, volume: spare.volume, sizeBytes: spare.sizeBytes }],
    };
  }
  if (spare) return { entry, row };
  // The entry of a volume that has vanished stays until `prune`, so that its name cannot come back blank.
  return entry.isNew || hostDisk ? {} : { entry };
}

function whereabouts({
  slot,
  volume,
  sizeBytes,
}: ObservedDisk): Pick<RecordedDisk, "slot" | "volume" | "sizeBytes" | "isNew"> {
  return { slot, volume, sizeBytes, isNew: undefined };
}

/** A detached volume loses its options, so the record holds those that we could not bring back. */
function heldOptions({ platform }: Subject, entry: RecordedDisk, attached: ObservedDisk): Values {
  const stampKeys = entry.unstamped ? [] : Object.keys(platform.stamp(entry.id, attached.slot));
  return othersOf(attached.options, [...entry.managed, ...stampKeys]);
}

function rowOf({ disk, entry: { name, slot } }: DiskCase, actual: ObservedVolume): SlotRow {
  return {
    kind: "disk",
    status: "ours",
    name,
    slot,
    volume: actual.volume,
    storage: disk.storage ?? actual.storage,
    sizeBytes: disk.sizeBytes ?? actual.sizeBytes,
  };
}

function refuse(
  { subject, entry }: DiskCase,
  match: DiskMatch | undefined,
  code: string,
  summary: string,
  fix: string,
): DiskWork {
  return {
    entry: match?.entry,
    diagnostics: [error({ code, path: subject.spec.path, prop: diskProp(entry.name), summary, fix })],
  };
}

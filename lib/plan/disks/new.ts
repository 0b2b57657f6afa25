import { isBootDisk } from "../declared";
import { applyChanges } from "../diff";
import { isSameSize } from "../evidence";
import type { RecordedDisk } from "../record";
import type { Action, BootSource } from "../step";
import { diffOptions, type DiskCase, type DiskWork, refuse } from "./case";
import { planResizing } from "./resize";

/** Plans a disk that has no data yet: a blank one, or a boot disk from its template or image. */
export function planNewDisk(diskCase: DiskCase): DiskWork {
  const { subject, context, disk, entry } = diskCase;
  const { source } = subject.spec;
  // A clone has its boot disk from the start, so one that lacks it has a template without disks.
  const isCloning = context.record.creatingOn !== undefined && source.kind !== "image";

  if (isBootDisk(entry) && source.kind !== "blank" && !isCloning) {
    if (subject.source) return planCopy(diskCase, subject.source);
    const summary = `It has to be made from ${subject.origin}, which was not found.`;
    return refuse(diskCase, { code: "disk-source", summary, fix: "Check the template." });
  }
  if (disk.sizeBytes !== undefined) return planBlank(diskCase, disk.sizeBytes);
  const summary = "The VM has no such disk yet, and no size is stated for it.";
  return refuse(diskCase, { code: "disk-source", summary, fix: "State its `size`." });
}

/** An earlier run may have named the volume, and made it. That one is used if it still fits. */
function planBlank(diskCase: DiskCase, sizeBytes: number): DiskWork {
  const { disk, entry, match } = diskCase;
  const made = match?.spare;
  const isOnItsStorage = !made || disk.storage === undefined || disk.storage === made.storage;
  const fits = !entry.hostDisk && isSameSize(entry.sizeBytes, sizeBytes) && isOnItsStorage;
  const work = planAddition(
    diskCase,
    { volume: fits ? entry.volume : undefined, sizeBytes },
    storageOf(diskCase),
  );
  if (!made || fits) return work;
  const discard: Action = {
    type: "erase-disk",
    name: entry.name,
    volume: made.volume,
    sizeBytes: made.sizeBytes,
  };
  return { ...work, actions: [discard, ...(work.actions ?? [])] };
}

function planCopy(diskCase: DiskCase, source: BootSource): DiskWork {
  const { live, record } = diskCase.context;
  const replaced = live.disks.find(({ volume }) => volume === record.replaced?.volume);
  const storage = storageOf(diskCase, replaced?.storage);
  const sourceBytes = source.kind === "template" ? source.disk?.sizeBytes : undefined;
  // A driver that names the copy ahead goes on with the one that an earlier run began.
  const { volume } = diskCase.entry;
  const { entry, actions = [], row } = planAddition(diskCase, { volume }, storage, source);
  const resizing = planResizing(diskCase, { storage, sizeBytes: sourceBytes });
  return {
    entry,
    actions: [...actions, ...resizing.actions],
    diagnostics: resizing.diagnostics,
    row: row && { ...row, sizeBytes: row.sizeBytes ?? sourceBytes },
  };
}

/** The driver puts the new entry in the record, together with the name that it gives the volume. */
function planAddition(
  diskCase: DiskCase,
  known: Pick<RecordedDisk, "volume" | "sizeBytes">,
  storage: string | undefined,
  source?: BootSource,
): DiskWork {
  const { name, slot, held = {} } = diskCase.entry;
  const { sizeBytes } = diskCase.disk;
  const { changes, managed } = diffOptions(diskCase, held, true);
  const options = applyChanges(held, changes);
  const entry = {
    ...diskCase.entry,
    volume: known.volume,
    sizeBytes: known.sizeBytes,
    hostDisk: undefined,
    managed,
    isNew: true,
  };
  return {
    entry: diskCase.match?.entry,
    actions: [{ type: "add-disk", name, slot, entry, storage, sizeBytes, source, options }],
    row: { kind: "disk", status: "ours", name, slot, storage, sizeBytes },
  };
}

function storageOf({ disk, context: { spec, live } }: DiskCase, earlier?: string): string | undefined {
  const bootStorage =
    spec.bootDisk?.storage ?? live.disks.find(({ slot }) => slot === live.bootSlot)?.storage;
  return disk.storage ?? earlier ?? spec.placement.storage ?? bootStorage;
}

import { isBootDisk } from "../../declared";
import { applyChanges } from "../../diff";
import { isSameSize } from "../../evidence";
import type { RecordedDisk } from "../../record";
import { type Action, type BootSource, erasing } from "../../step";
import { diffOptions, type DiskWork, type PlanDiskInput, refuse } from "./input";
import { planResizing } from "./resize";

/** Plans a disk that has no data yet: a blank one, or a boot disk from its template or image. */
export function planNewDisk(input: PlanDiskInput): DiskWork {
  const { vm, context, disk, entry } = input;
  const { source } = vm.spec;
  // A clone has its boot disk from the start, so one that lacks it has a template without disks.
  const isCloning = context.record.creatingOn !== undefined && source.kind !== "image";

  if (isBootDisk(entry) && source.kind !== "blank" && !isCloning) {
    if (vm.source) return planCopy(input, vm.source);
    const summary = `It has to be made from ${vm.origin}, which was not found.`;
    return refuse(input, { code: "disk-source", summary, fix: "Check the template." });
  }
  if (disk.sizeBytes !== undefined) return planBlank(input, disk.sizeBytes);
  const summary = "There is no such disk yet, and no size is stated for it.";
  return refuse(input, { code: "disk-source", summary, fix: "State its `size`." });
}

/** An earlier run may have named the volume, and made it. That one is used if it still fits. */
function planBlank(input: PlanDiskInput, sizeBytes: number): DiskWork {
  const { disk, entry, match } = input;
  const made = match?.spare;
  const isOnItsStorage = !made || disk.storage === undefined || disk.storage === made.storage;
  const fits = !entry.hostDisk && isSameSize(entry.sizeBytes, sizeBytes) && isOnItsStorage;
  const work = planAddition(input, { volume: fits ? entry.volume : undefined, sizeBytes }, storageOf(input));
  if (!made) return work;
  const [add] = work.actions ?? [];
  if (fits && add?.type === "add-disk") {
    const { name, slot, options } = add;
    const attach: Action = { type: "attach-disk", name, slot, volume: made.volume, options };
    return { ...work, entry: { ...add.entry, isNew: undefined }, actions: [attach] };
  }
  return { ...work, actions: [erasing(entry.name, made), ...(work.actions ?? [])] };
}

function planCopy(input: PlanDiskInput, source: BootSource): DiskWork {
  const { live, record } = input.context;
  const replaced = live.disks.find(({ volume }) => volume === record.replaced?.volume);
  const storage = storageOf(input, replaced?.storage);
  // An archive is unpacked into a volume of any size.
  const archiveBytes = source.kind === "archive" ? (input.disk.sizeBytes ?? replaced?.sizeBytes) : undefined;
  const sourceBytes = source.kind === "template" ? source.disk?.sizeBytes : archiveBytes;
  // A driver that names the copy ahead goes on with the one that an earlier run began.
  const { volume } = input.entry;
  const { entry, actions = [], row } = planAddition(input, { volume }, storage, source);
  const resizing = planResizing(input, { storage, sizeBytes: sourceBytes });
  return {
    entry,
    actions: [...actions, ...resizing.actions],
    diagnostics: resizing.diagnostics,
    row: row && { ...row, sizeBytes: row.sizeBytes ?? sourceBytes },
  };
}

/** The driver puts the new entry in the record, together with the name that it gives the volume. */
function planAddition(
  input: PlanDiskInput,
  known: Pick<RecordedDisk, "volume" | "sizeBytes">,
  storage: string | undefined,
  source?: BootSource,
): DiskWork {
  const { name, slot, held = {} } = input.entry;
  const { sizeBytes } = input.disk;
  const { changes, managed } = diffOptions(input, held, true);
  const options = applyChanges(held, changes);
  const { volume, sizeBytes: knownBytes } = known;
  const entry = {
    ...input.entry,
    volume,
    sizeBytes: knownBytes,
    path: options.path,
    hostDisk: undefined,
    managed,
    isNew: true,
  };
  return {
    entry: input.match?.entry,
    actions: [{ type: "add-disk", name, slot, entry, storage, sizeBytes, source, options }],
    row: { kind: "disk", status: "ours", name, slot, storage, sizeBytes, path: options.path },
  };
}

function storageOf({ disk, context: { spec, live } }: PlanDiskInput, earlier?: string): string | undefined {
  const bootStorage =
    spec.bootDisk?.storage ?? live.disks.find(({ slot }) => slot === live.bootSlot)?.storage;
  return disk.storage ?? earlier ?? spec.placement.storage ?? bootStorage;
}

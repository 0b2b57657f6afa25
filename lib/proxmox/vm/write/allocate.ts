import { randomInt } from "node:crypto";
import { diskNamed } from "../../../kinds/guest/declared";
import type { ObservedVm } from "../../../kinds/guest/observed";
import type { RecordedDisk, VmRecord } from "../../../kinds/guest/record";
import type { StepOf } from "../../../kinds/guest/step";
import { sameDevice } from "../../../slots/bus";
import { SlotwiseError } from "../../../spec/diagnostic";
import { KiB } from "../../../spec/size";
import { apiPath } from "../../client";
import type { Sizes } from "../../cluster/catalog";
import { says } from "../../cluster/failures";
import { fileNameOf } from "../../codec/references";
import { ownerOf, storageOf } from "../../codec/volume";
import { formatOfVolume, newDiskFormat, typeOf } from "../../storage-types";
import type { DriverContext } from "../context";
import { requireStorage, type VmEditor } from "./editor";

export function nameDisks(editor: VmEditor, steps: readonly StepOf<"add-disk">[]): Promise<RecordedDisk[]> {
  return Promise.all(
    steps.map(async (step) => ({
      ...step.entry,
      volume: recordedVolume(editor, step) ?? (await newVolume(editor, step)),
    })),
  );
}

export function withDisks(record: VmRecord, entries: readonly RecordedDisk[]): VmRecord {
  const others = record.disks.filter((disk) => !entries.some((entry) => sameDevice(entry, disk)));
  return { ...record, disks: [...others, ...entries] };
}

/**
 * Makes blank volumes under the names that the record has by now, so that a crash anywhere loses none and makes
 * none twice. Returns those that it is sure to have made. Attaching them is the next round's step.
 */
export async function allocateDisks(editor: VmEditor, entries: readonly RecordedDisk[]): Promise<Sizes> {
  const made = new Map<string, number | undefined>();
  const allocations = await Promise.allSettled(
    entries.map(async (entry) => {
      const { volume = "", sizeBytes } = entry;
      if (exists(editor, volume)) return;
      const storage = await editor.context.catalog.storage(editor.live.node, storageOf(volume));
      if ((await allocateVolume(editor.context, editor.live, entry)) && storage && !typeOf(storage).isPlugin)
        made.set(volume, sizeBytes);
    }),
  );
  for (const allocation of allocations) if (allocation.status === "rejected") throw allocation.reason;
  if (made.size === entries.length) return made;

  const next = await editor.reread();
  const lost = next.record.disks.find(
    ({ volume }) => entries.some((entry) => entry.volume === volume) && !exists(next, volume),
  );
  if (!lost) return made;
  const summary = `The storage accepted the volume ${lost.volume}, but does not list it under that name.`;
  const fix = "Use a storage that keeps the names that it is given.";
  throw new SlotwiseError({ code: "volume-renamed", summary, fix });
}

const exists = ({ live }: VmEditor, volume: string | undefined): boolean =>
  [...live.spareVolumes, ...live.disks].some((each) => each.volume === volume);

/** The name from an earlier attempt, unless it is another VM's or that attempt failed on another storage. */
function recordedVolume(
  { live }: VmEditor,
  { entry: { volume = "" }, storage }: StepOf<"add-disk">,
): string | undefined {
  const isSpare = live.spareVolumes.some((spare) => spare.volume === volume);
  return ownerOf(volume) === live.id && (isSpare || storageOf(volume) === storage) ? volume : undefined;
}

function newVolume({ context, live, job }: VmEditor, step: StepOf<"add-disk">): Promise<string> {
  return newVolumeId(context, live, requireStorage(step.storage), diskNamed(job.spec, step.name)?.format);
}

/** The guest that a volume is filed under, and the node on which it is made. */
type Owner = Pick<ObservedVm, "id" | "node">;

/** Proxmox gives the lowest free number out again and again. A random one never comes to mean another disk. */
export async function newVolumeId(
  { catalog }: DriverContext,
  { id, node }: Owner,
  storage: string,
  stated?: string,
): Promise<string> {
  const name = `vm-${id}-disk-${randomInt(100_000, 10_000_000)}`;
  const found = await catalog.storage(node, storage);
  const format = stated ?? (found ? newDiskFormat(found) : "raw");
  if (found && typeOf(found).hasFiles) return `${storage}:${id}/${name}.${format}`;
  return `${storage}:${name}${format === "raw" ? "" : `.${format}`}`;
}

/** Returns false if it was there already. */
export async function allocateVolume(
  context: DriverContext,
  live: Owner,
  { volume = "", sizeBytes = 0 }: Pick<RecordedDisk, "volume" | "sizeBytes">,
): Promise<boolean> {
  const storage = requireStorage(storageOf(volume));
  const params = {
    vmid: live.id,
    filename: fileNameOf(volume),
    size: sizeBytes / KiB,
    format: formatOfVolume(volume),
  };
  const path = apiPath`/nodes/${live.node}/storage/${storage}/content`;
  try {
    // A node's own storage has a lock of its own, which its few writes at once do not crowd.
    await context.client.write("POST", path, params, context.catalog.isShared(storage) ? { storage } : {});
    return true;
  } catch (cause) {
    if (says(cause, /already exists|File exists/)) return false;
    throw cause;
  }
}

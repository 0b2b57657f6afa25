import { randomInt } from "node:crypto";
import { diskNamed } from "../../../kinds/guest/declared";
import { sameDevice } from "../../../slots/bus";
import type { RecordedDisk, VmRecord } from "../../../kinds/guest/record";
import { encodeRecord } from "../../../kinds/guest/record-format";
import type { StepOf } from "../../../kinds/guest/step";
import { SlotwiseError } from "../../../spec/diagnostic";
import { KiB } from "../../../spec/size";
import { apiPath, ProxmoxError } from "../../client";
import { ownerOf, storageOf } from "../../codec/volume";
import { requireStorage, type VmEditor } from "./editor";

/** Storage types whose volumes are files, with the format that the web UI would choose. */
const FILE_FORMATS: Readonly<Record<string, string>> = {
  dir: "qcow2",
  nfs: "qcow2",
  cifs: "qcow2",
  glusterfs: "qcow2",
  btrfs: "raw",
};

/**
 * Makes blank volumes so that a crash anywhere loses none and makes none twice: each name is recorded,
 * then allocated, and only then is its "new" mark cleared. Attaching them is the next round's step.
 */
export async function allocateDisks(editor: VmEditor, steps: readonly StepOf<"add-disk">[]): Promise<void> {
  const entries = await Promise.all(
    steps.map(async (step) => ({
      ...step.entry,
      volume: recordedVolume(editor, step) ?? (await newVolume(editor, step)),
    })),
  );
  await recordDisks(editor, entries);
  const exists = ({ live }: VmEditor, { volume }: RecordedDisk): boolean =>
    [...live.spareVolumes, ...live.disks].some((each) => each.volume === volume);
  const allocations = await Promise.allSettled(
    entries.filter((entry) => !exists(editor, entry)).map((entry) => allocate(editor, entry)),
  );
  for (const allocation of allocations) if (allocation.status === "rejected") throw allocation.reason;

  const next = await editor.reread();
  const lost = entries.find(
    (entry) => !exists(next, entry) && next.record.disks.some(({ volume }) => volume === entry.volume),
  );
  if (lost) {
    const summary = `The storage accepted the volume ${lost.volume}, but does not list it under that name.`;
    throw new SlotwiseError({
      code: "volume-renamed",
      summary,
      fix: "Use a storage that keeps the names that it is given.",
    });
  }
  await recordDisks(
    next,
    entries.map((entry) => ({ ...entry, isNew: undefined })),
  );
}

/** Returns whether it had to write. */
export async function recordDisks(editor: VmEditor, entries: readonly RecordedDisk[]): Promise<boolean> {
  const { record } = editor;
  const next: VmRecord = {
    ...record,
    disks: [...record.disks.filter((disk) => !entries.some((entry) => sameDevice(entry, disk))), ...entries],
  };
  if (encodeRecord(next) === encodeRecord(record)) return false;
  await editor.writeRecord(next);
  return true;
}

/** The name from an earlier attempt, unless it is another VM's or that attempt failed on another storage. */
function recordedVolume(
  { live }: VmEditor,
  { entry: { volume = "" }, storage }: StepOf<"add-disk">,
): string | undefined {
  const exists = live.spareVolumes.some((spare) => spare.volume === volume);
  return ownerOf(volume) === live.id && (exists || storageOf(volume) === storage) ? volume : undefined;
}

/** Proxmox gives the lowest free number out again and again. A random one never comes to mean another disk. */
async function newVolume(editor: VmEditor, step: StepOf<"add-disk">): Promise<string> {
  const { id, node } = editor.live;
  const storage = requireStorage(step.storage);
  const name = `vm-${id}-disk-${randomInt(100_000, 10_000_000)}`;
  const fileFormat = FILE_FORMATS[(await editor.context.catalog.storage(node, storage))?.type ?? ""];
  const format = diskNamed(editor.job.spec, step.name)?.format;
  if (fileFormat) return `${storage}:${id}/${name}.${format ?? fileFormat}`;
  return `${storage}:${name}${format === undefined || format === "raw" ? "" : `.${format}`}`;
}

async function allocate(
  { context, live }: VmEditor,
  { volume = "", sizeBytes = 0 }: RecordedDisk,
): Promise<void> {
  const storage = requireStorage(storageOf(volume));
  const params = { vmid: live.id, filename: volume.split(/[:/]/).at(-1), size: sizeBytes / KiB };
  try {
    await context.client.write("POST", apiPath`/nodes/${live.node}/storage/${storage}/content`, params, {
      storage,
    });
  } catch (cause) {
    if (!(cause instanceof ProxmoxError && /already exists|File exists/.test(cause.reason))) throw cause;
  }
}

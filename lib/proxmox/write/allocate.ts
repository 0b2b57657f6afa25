import { randomInt } from "node:crypto";
import { diskNamed } from "../../plan/declared";
import { sameDevice } from "../../slots/bus";
import type { RecordedDisk, VmRecord } from "../../plan/record";
import { encodeRecord } from "../../plan/record-format";
import type { StepOf } from "../../plan/step";
import { SlotwiseError } from "../../spec/diagnostic";
import { KiB } from "../../spec/size";
import { apiPath, ProxmoxError } from "../client";
import { ownerOf, storageOf } from "../codec/volume";
import { requireStorage, type VmWork } from "./work";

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
export async function allocateDisks(work: VmWork, steps: readonly StepOf<"add-disk">[]): Promise<void> {
  const entries = await Promise.all(
    steps.map(async (step) => ({
      ...step.entry,
      volume: recordedVolume(work, step) ?? (await newVolume(work, step)),
    })),
  );
  await recordDisks(work, entries);
  const exists = ({ live }: VmWork, { volume }: RecordedDisk): boolean =>
    [...live.spareVolumes, ...live.disks].some((each) => each.volume === volume);
  const allocations = await Promise.allSettled(
    entries.filter((entry) => !exists(work, entry)).map((entry) => allocate(work, entry)),
  );
  for (const allocation of allocations) if (allocation.status === "rejected") throw allocation.reason;

  const next = await work.reread();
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
export async function recordDisks(work: VmWork, entries: readonly RecordedDisk[]): Promise<boolean> {
  const { record } = work;
  const next: VmRecord = {
    ...record,
    disks: [...record.disks.filter((disk) => !entries.some((entry) => sameDevice(entry, disk))), ...entries],
  };
  if (encodeRecord(next) === encodeRecord(record)) return false;
  await work.writeRecord(next);
  return true;
}

/** The name from an earlier attempt, unless it is another VM's or that attempt failed on another storage. */
function recordedVolume(
  { live }: VmWork,
  { entry: { volume = "" }, storage }: StepOf<"add-disk">,
): string | undefined {
  const exists = live.spareVolumes.some((spare) => spare.volume === volume);
  return ownerOf(volume) === live.id && (exists || storageOf(volume) === storage) ? volume : undefined;
}

/** Proxmox gives the lowest free number out again and again. A random one never comes to mean another disk. */
async function newVolume(work: VmWork, step: StepOf<"add-disk">): Promise<string> {
  const { id, node } = work.live;
  const storage = requireStorage(step.storage);
  const name = `vm-${id}-disk-${randomInt(100_000, 10_000_000)}`;
  const fileFormat = FILE_FORMATS[(await work.session.catalog.storage(node, storage))?.type ?? ""];
  const format = diskNamed(work.job.spec, step.name)?.format;
  if (fileFormat) return `${storage}:${id}/${name}.${format ?? fileFormat}`;
  return `${storage}:${name}${format === undefined || format === "raw" ? "" : `.${format}`}`;
}

async function allocate(
  { session, live }: VmWork,
  { volume = "", sizeBytes = 0 }: RecordedDisk,
): Promise<void> {
  const storage = requireStorage(storageOf(volume));
  const params = { vmid: live.id, filename: volume.split(/[:/]/).at(-1), size: sizeBytes / KiB };
  try {
    await session.client.write("POST", apiPath`/nodes/${live.node}/storage/${storage}/content`, params, {
      storage,
    });
  } catch (cause) {
    if (!(cause instanceof ProxmoxError && /already exists|File exists/.test(cause.reason))) throw cause;
  }
}

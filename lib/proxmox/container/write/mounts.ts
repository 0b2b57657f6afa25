import { diskProp } from "../../../kinds/guest/declared";
import { volumesOf } from "../../../kinds/guest/holdings";
import type { ObservedVm } from "../../../kinds/guest/observed";
import { type RecordedDisk, replacedDisks, type Values, type VmRecord } from "../../../kinds/guest/record";
import type { StepOf } from "../../../kinds/guest/step";
import { inOwnProps } from "../../../kinds/guest/words";
import { SlotwiseError } from "../../../spec/diagnostic";
import { formatSize } from "../../../spec/size";
import { isRefusal, says, unlessRefused } from "../../cluster/failures";
import { printNotes } from "../../codec/notes";
import { toList } from "../../codec/property-string";
import { fileNameOf } from "../../codec/references";
import { diskAt } from "../../vm/codec/devices";
import { vmPath } from "../../vm/read/reader";
import { withDisks } from "../../vm/write/allocate";
import { COPY_TIMEOUT_SECONDS } from "../../vm/write/disks";
import { conflict, requireStorage, VmEditor } from "../../vm/write/editor";
import { encodeMount, newVolume } from "../codec";

/* An update that fails keeps what it has done to volumes. So each call makes or erases one at most, with its record. */

export async function addMount(
  editor: VmEditor,
  { slot, entry, storage, sizeBytes = 0, options }: StepOf<"add-disk">,
): Promise<void> {
  await allocateMount(
    editor,
    { slot, storage: requireStorage(storage), sizeBytes, options },
    withDisks(editor.record, [{ ...entry, volume: undefined }]),
  );
}

interface NewMount {
  readonly slot: string;
  readonly storage: string;
  readonly sizeBytes: number;
  readonly options: Values;
}

/** Proxmox names the volume, so the record can only say where it is going to be. */
export async function allocateMount(
  editor: VmEditor,
  { slot, storage, sizeBytes, options }: NewMount,
  record: VmRecord,
): Promise<void> {
  const edit = {
    [slot]: encodeMount(slot, { volume: newVolume(storage, sizeBytes) }, options),
    description: printNotes(withoutLostNames(record, editor.live), editor.live.traits.notes ?? ""),
  };
  await editor.edit(edit, { storage }).catch(async (cause: unknown) => {
    if (isRefusal(cause) && cause.status !== 403) await warnOfLeak(editor, storage);
    throw cause;
  });
}

async function warnOfLeak({ context, live, job }: VmEditor, storage: string): Promise<void> {
  const listed = await context.catalog
    .content(live.node, storage, { content: "rootdir", vmid: live.id })
    .catch(unlessRefused);
  const now = await context.reader.read(live.id);
  for (const volume of listed?.keys() ?? [])
    if (now && !volumesOf(now).some((each) => each.volume === volume))
      job.warn(
        `${volume} is in no config, as the failed call may have left it. If it holds nothing, erase it with "pvesm free".`,
      );
}

/**
 * The name of a volume that has vanished is given out again, or has been. Without its storage it matches nothing.
 */
export function withoutLostNames(record: VmRecord, live: ObservedVm): VmRecord {
  const isLost = ({ volume, slot, hostDisk }: RecordedDisk): boolean => {
    const holder = live.disks.find((disk) => disk.volume === volume);
    const isAnothers =
      holder?.slot !== slot &&
      record.disks.some((other) => other.volume === volume && other.slot === holder?.slot && !other.off);
    return !hostDisk && (holder ? isAnothers : !toList(live.traits.unusedVolumes).includes(volume ?? ""));
  };
  const disks = record.disks.map((disk) =>
    disk.volume !== undefined && isLost(disk) ? { ...disk, volume: fileNameOf(disk.volume) } : disk,
  );
  return { ...record, disks };
}

/** Attaching drops the volume's `unusedN` by itself. */
export function attachMounts(editor: VmEditor, steps: readonly StepOf<"attach-disk">[]): Promise<void> {
  const leaving = steps.filter(({ slot, volume }) => diskAt(editor.live, slot)?.volume === volume);
  if (leaving.length > 0) return editor.revert(leaving.map(({ slot }) => slot));
  const mounts = steps.map(({ slot, volume, options }) => {
    const spare = editor.live.spareVolumes.find((each) => each.volume === volume);
    return [slot, encodeMount(slot, spare ?? { volume }, options)] as const;
  });
  return editor.edit(Object.fromEntries(mounts));
}

export async function growMount(
  editor: VmEditor,
  { name, slot, afterBytes }: StepOf<"grow-disk">,
): Promise<void> {
  const { live, context } = editor;
  const size = formatSize(afterBytes);
  const failure = (summary: string, fix: string): SlotwiseError =>
    new SlotwiseError(inOwnProps({ code: "resize-failed", prop: diskProp(name), summary, fix }, live));
  const { log = [] } = await context.client
    .write("PUT", `${vmPath(live)}/resize`, { disk: slot, size, digest: live.version }, { needsLog: true })
    .catch((cause: unknown) => {
      if (!says(cause, /already at specified size/)) throw cause;
      throw failure(
        `The volume at ${slot} already has ${size}, and the config does not say so.`,
        `Run "pct rescan --vmid ${live.id}" on ${live.node}.`,
      );
    });
  // A resize leaves the old size in what is staged.
  if (live.staged.some(({ key }) => key === slot)) {
    const next = await editor.reread();
    const disk = diskAt(next.live, slot);
    if (disk && !disk.staged) await next.edit({ [slot]: encodeMount(slot, disk, disk.options) });
  }
  const complaint = log.find((line) => line.includes("Failed to update"));
  if (complaint === undefined) return;
  throw failure(
    `The volume at ${slot} now has ${size}, but its file system does not, and no later plan can see that. Proxmox says: ${complaint.trim()}.`,
    `Stop the container, run "pct fsck ${live.id} --device ${slot}", and state a slightly larger size.`,
  );
}

export async function moveMount(planned: VmEditor, step: StepOf<"move-disk">): Promise<void> {
  const { slot, after: storage } = step;
  const editor = await planned.withRecord(withoutLostNames(planned.record, planned.live));
  const permit = await editor.job.permit([step], editor.live);
  const source = diskAt(editor.live, slot)?.volume ?? slot;
  const params = { volume: slot, storage, delete: true, digest: editor.live.version };
  await editor.erase({ permit, things: [source] }, "POST", "/move_volume", params, {
    storage,
    timeoutSeconds: COPY_TIMEOUT_SECONDS,
  });
}

/** Its name is given out again, so the record forgets it in the same call. */
export async function eraseMount(editor: VmEditor, step: StepOf<"erase-disk">): Promise<void> {
  const { live, record } = editor;
  const { volume } = step;
  const spare = live.spareVolumes.find((each) => each.volume === volume && each.owned);
  if (spare?.reference === undefined) throw conflict("A volume to be erased is still in use.");
  const [replaced, ...replacedEarlier] = replacedDisks(record).filter((each) => each.volume !== volume);
  const disks = record.disks.filter((each) => each.volume !== volume || each.name !== step.name);
  const description = printNotes({ ...record, disks, replaced, replacedEarlier }, live.traits.notes ?? "");
  const permit = await editor.job.permit([step], live);
  await editor.erasingEdit(
    { permit, things: [volume] },
    { [spare.reference]: undefined, description },
    { frees: [spare.storage] },
  );
}

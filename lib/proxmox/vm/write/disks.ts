import type { Permit } from "../../../engine/gate/gate";
import { diskNamed, isBootDisk } from "../../../kinds/guest/declared";
import { aSlot } from "../../../kinds/guest/gate/erasures";
import type { ObservedVm } from "../../../kinds/guest/observed";
import type { StepOf } from "../../../kinds/guest/step";
import { formatSize } from "../../../spec/size";
import { apiPath } from "../../client";
import { printProperties } from "../../codec/property-string";
import { storageOf } from "../../codec/volume";
import { busOf, diskAt, encodeDisk } from "../codec/devices";
import { effectOf } from "../rules/effects";
import { withDisks } from "./allocate";
import { type ConfigEdit, conflict, deleting, requireStorage, type VmEditor } from "./editor";

/** Copying a large disk over a slow link takes hours. */
export const COPY_TIMEOUT_SECONDS = 24 * 3600;

/** Overwrites the slot in a rebuild: deleting it first would drop it from the boot order. */
export async function importDisk(editor: VmEditor, step: StepOf<"add-disk">, source: string): Promise<void> {
  const { slot } = step;
  const next = await editor.withRecord(withDisks(editor.record, [step.entry]));
  if (diskAt(next.live, slot)?.volume !== diskAt(editor.live, slot)?.volume)
    throw conflict(`${slot} has been filled by someone else.`);

  const storage = requireStorage(step.storage);
  const format = diskNamed(editor.job.spec, step.name)?.format;
  const drive = encodeDisk(slot, `${storage}:0`, step.options, {
    "import-from": source,
    ...(format && { format }),
  });
  const permit = await editor.job.permit([step], next.live);
  await next.erasingEdit(
    { permit, things: [aSlot(slot)] },
    { [slot]: drive, ...bootFirst(next, [step]) },
    { storage, timeoutSeconds: COPY_TIMEOUT_SECONDS },
  );
}

export async function attachDisks(editor: VmEditor, steps: readonly StepOf<"attach-disk">[]): Promise<void> {
  const { live } = editor;
  const leaving = steps.filter(({ slot, volume }) =>
    live.disks.some((disk) => disk.slot === slot && disk.volume === volume && disk.staged === "remove"),
  );
  if (leaving.length > 0) {
    // Staging the removal also staged a boot order without the disk.
    const leftOrder = leaving.some(({ slot }) => live.traits.bootOrder?.split(";").includes(slot));
    await editor.revert([...leaving.map(({ slot }) => slot), ...(leftOrder ? ["boot"] : [])]);
    for (const { name } of leaving.filter((step) => isHalfUnplugged(step, live)))
      editor.job.warn(
        `The failed unplug took disk "${name}" from the guest. Stop and start the VM to bring it back.`,
      );
    return;
  }
  await editor.edit(attachEdit(editor, steps), { slow: live.running });
}

/** Attaching drops the volume's `unusedN` by itself. Deleting that key in this call would erase the volume. */
export function attachEdit(editor: VmEditor, steps: readonly StepOf<"attach-disk">[]): ConfigEdit {
  const drives = steps.map(({ slot, volume, options }) => [slot, encodeDisk(slot, volume, options)] as const);
  return { ...Object.fromEntries(drives), ...bootFirst(editor, steps) };
}

/** Proxmox takes a SCSI disk away before it asks the guest for the controller, and a revert plugs nothing in. */
function isHalfUnplugged({ name, slot, volume }: StepOf<"attach-disk">, live: ObservedVm): boolean {
  const wasTried = live.running && effectOf({ type: "detach-disk", name, slot, volume }, live) === "live";
  return wasTried && busOf(slot) === "scsi";
}

/** A boot disk that is new, back or in another slot is not in the boot order, unless the stack states one. */
function bootFirst({ live }: VmEditor, steps: readonly { name: string; slot: string }[]): ConfigEdit {
  const slot = steps.find(({ name }) => isBootDisk({ kind: "disk", name }))?.slot;
  const order = live.settings["boot.order"]?.split(";") ?? [];
  const staysPut = live.disks.some((disk) => disk.slot === slot);
  if (slot === undefined || staysPut || order.includes(slot) || live.record?.managed.includes("boot.order"))
    return {};
  return { boot: printProperties({ order: [slot, ...order].join(";") }) };
}

export function growDisk(editor: VmEditor, { slot, afterBytes }: StepOf<"grow-disk">): Promise<void> {
  return aroundStagedOptions(editor, slot, async (ready) => {
    const size = formatSize(afterBytes);
    await ready.call("PUT", "/resize", { disk: slot, size, digest: ready.live.version });
    // A volume that already had the size, from a resize that was cut off, keeps its old `size=` until it is resent.
    const next = await ready.reread();
    const disk = diskAt(next.live, slot);
    if (disk && (disk.sizeBytes ?? 0) < afterBytes)
      await next.edit({ [slot]: encodeDisk(slot, disk.volume, disk.options) });
  });
}

export function moveDisk(editor: VmEditor, step: StepOf<"move-disk">): Promise<void> {
  const { name, slot, after: storage } = step;
  return aroundStagedOptions(editor, slot, async (ready) => {
    const permit = await editor.job.permit([step], ready.live);
    const source = diskAt(ready.live, slot)?.volume ?? slot;
    const format = diskNamed(editor.job.spec, name)?.format;
    const params = { disk: slot, storage, format, delete: true, digest: ready.live.version };
    const options = { storage, timeoutSeconds: COPY_TIMEOUT_SECONDS };
    await ready.erase({ permit, things: [source] }, "POST", "/move_disk", params, options);
  });
}

/** Neither a resize nor a move updates a staged drive, which would then name a size or a volume that is gone. */
async function aroundStagedOptions(
  editor: VmEditor,
  slot: string,
  change: (ready: VmEditor) => Promise<void>,
): Promise<void> {
  const staged = editor.live.staged.some(({ key }) => key === slot) && diskAt(editor.live, slot);
  if (!staged) return change(editor);
  await editor.revert([slot]);
  const ready = await editor.reread();
  if (diskAt(ready.live, slot)?.volume !== staged.volume) throw conflict(`${slot} holds another disk now.`);
  await change(ready);
  const next = await ready.reread();
  const disk = diskAt(next.live, slot);
  if (disk?.owned) await next.edit({ [slot]: encodeDisk(slot, disk.volume, staged.options) });
}

export async function eraseDisks(editor: VmEditor, steps: readonly StepOf<"erase-disk">[]): Promise<void> {
  const spares = steps.map(({ volume }) =>
    editor.live.spareVolumes.find((spare) => spare.volume === volume && spare.owned),
  );
  if (spares.some((spare) => !spare || spare.reference?.startsWith("unused") === false))
    throw conflict("A volume to be erased is still in use.");
  const permit = await editor.job.permit(steps, editor.live);
  const found = spares.filter((spare) => spare !== undefined);
  const [first, ...more] = found.filter(({ reference }) => reference !== undefined);
  if (first) {
    const edit = deleting([first, ...more].map(({ reference = "" }) => reference));
    await editor.erasingEdit({ permit, things: [first.volume, ...more.map(({ volume }) => volume)] }, edit, {
      frees: found.map(({ storage }) => storage),
    });
  }
  for (const { volume, reference } of found)
    if (reference === undefined) await eraseLooseVolume(editor, permit, volume);
}

/** For a volume that no config refers to. Proxmox checks nothing here. */
export async function eraseLooseVolume(
  { context, live }: VmEditor,
  permit: Permit,
  volume: string,
): Promise<void> {
  const storage = requireStorage(storageOf(volume));
  const path = apiPath`/nodes/${live.node}/storage/${storage}/content/${volume}`;
  await context.client.erase({ permit, things: [volume] }, "DELETE", path, {}, { frees: [storage] });
}

import { randomBytes } from "node:crypto";
import type { Permit } from "../../../engine/gate/gate";
import { diskNamed } from "../../../kinds/guest/declared";
import { aSlot } from "../../../kinds/guest/gate/erasures";
import type { RecordedDisk, VmRecord } from "../../../kinds/guest/record";
import type { StepOf } from "../../../kinds/guest/step";
import { ignoreFault } from "../../client";
import { data } from "../../data";
import { baseName, datastoreOf, fileIn } from "../../datastore-path";
import { refuseIfShared } from "../holders";
import {
  changedMeanwhile,
  deviceChangesFor,
  inSlot,
  reconfigure,
  recordOf,
  reread,
  type VmWriteContext,
} from "./context";

type AddStep = StepOf<"add-disk">;
type MoveStep = StepOf<"move-disk">;

/** Blank disks are made, attached and recorded in one call, so none is ever left over. */
export async function addDisks(
  context: VmWriteContext,
  steps: readonly [AddStep, ...AddStep[]],
): Promise<void> {
  const [first] = steps;
  if (first.source?.kind === "template") return copySystemDisk(context, first, first.source.id);

  const devices = deviceChangesFor(context);
  let record = recordOf(context);
  for (const step of steps.filter(({ source }) => !source)) {
    const { name, slot, options, sizeBytes = 0 } = step;
    const file = await newFile(context, step);
    const thin = diskNamed(context.spec, name)?.thin ?? true;
    devices.addDisk({ slot, file, options, sizeBytes, create: { thin } });
    record = withDisk(record, { ...step.entry, volume: file });
  }
  await reconfigure(context, { devices, record });
}

function withDisk(record: VmRecord, entry: RecordedDisk): VmRecord {
  return { ...record, disks: [...record.disks.filter(({ name }) => name !== entry.name), entry] };
}

/** The name is random, so that no file left by anyone else can ever be taken for this disk. */
async function newFile(context: VmWriteContext, { name, storage }: AddStep): Promise<string> {
  const { machine } = context;
  const fileName = `${name.replace(/[^\w-]/g, "_")}_${randomBytes(4).toString("hex")}.vmdk`;
  if (storage === undefined || storage === datastoreOf(machine.home)) return fileIn(machine.home, fileName);

  const folder = `[${storage}] ${baseName(machine.home)}`;
  await ensureDirectory(context, folder);
  return fileIn(folder, fileName);
}

export async function ensureDirectory({ reader, site }: VmWriteContext, folder: string): Promise<void> {
  const target = (await reader.client.services()).fileManager;
  const args = { name: folder, datacenter: site.datacenter, createParentDirectories: true };
  await reader.client.call({ method: "MakeDirectory", target, args }).catch(ignoreFault("FileAlreadyExists"));
}

/** For a rebuild. The copy's name is recorded first, and the old disk stays in its slot until the copy is whole. */
async function copySystemDisk(before: VmWriteContext, step: AddStep, templateId: string): Promise<void> {
  const { reader, site } = before;
  const template = await reader.again({ id: templateId, name: templateId });
  const source = inSlot(template.disks, (await reader.observe(template)).bootSlot ?? "");
  const file = step.entry.volume ?? (await newFile(before, step));
  if (step.entry.volume === undefined) {
    await reconfigure(before, { record: withDisk(recordOf(before), { ...step.entry, volume: file }) });
  }
  const ready = await reread(before);
  const partial = ready.live.spareVolumes.filter(({ volume }) => volume === file).map(({ volume }) => volume);
  await reader.client.erase(await ready.permit([step], ready.live), [aSlot(step.slot), ...partial], {
    method: "CopyVirtualDisk_Task",
    target: (await reader.client.services()).virtualDiskManager,
    args: {
      sourceName: source.files[0],
      sourceDatacenter: site.datacenter,
      destName: file,
      destDatacenter: site.datacenter,
      // An earlier run may have left part of a copy there.
      force: true,
    },
  });
  const copied = await reread(before);
  await attachDisks(copied, [{ ...step, volume: file }], await copied.permit([step], copied.live));
}

export async function attachDisks(
  context: VmWriteContext,
  steps: readonly Pick<StepOf<"attach-disk">, "slot" | "volume" | "options">[],
  /** For pushing the old boot disk out of its slot. */
  permit?: Permit,
): Promise<void> {
  const { reader, machine, live } = context;
  const machines = await reader.all();
  for (const { volume } of steps) refuseIfShared(volume, machine.id, machines);
  const devices = deviceChangesFor(context);
  for (const { slot, volume, options } of steps) {
    const spare = live.spareVolumes.find((each) => each.volume === volume);
    if (!spare) throw changedMeanwhile(live);
    const replaced = machine.disks.find(
      (disk) => disk.slot === slot && disk.volume === live.record?.replaced?.volume,
    );
    if (replaced && !permit?.covers(replaced.volume)) throw changedMeanwhile(live);
    if (replaced) devices.remove(replaced);
    devices.addDisk({ slot, file: volume, options, sizeBytes: spare.sizeBytes ?? 0 });
  }
  await reconfigure(context, { devices });
}

export function growDisks(context: VmWriteContext, steps: readonly StepOf<"grow-disk">[]): Promise<void> {
  const devices = deviceChangesFor(context);
  for (const { slot, afterBytes } of steps) devices.growDisk(inSlot(context.machine.disks, slot), afterBytes);
  return reconfigure(context, { devices });
}

/** Every disk is listed, so that the others, and foreign ones above all, stay where they are. */
export async function moveDisks(
  context: VmWriteContext,
  steps: readonly [MoveStep, ...MoveStep[]],
): Promise<void> {
  const disk = context.machine.disks.map(({ key, slot, volume }) => {
    const storage = steps.find((step) => step.slot === slot)?.after ?? datastoreOf(volume);
    const datastore = context.site.datastore(storage).ref;
    return data("VirtualMachineRelocateSpecDiskLocator", { diskId: key, datastore });
  });
  const sourceOf = ({ slot }: MoveStep): string => inSlot(context.machine.disks, slot).volume;
  const sources = [sourceOf(steps[0]), ...steps.slice(1).map(sourceOf)] as const;
  await context.reader.client.erase(await context.permit(steps, context.live), sources, {
    method: "RelocateVM_Task",
    target: context.machine.ref,
    args: { spec: data("VirtualMachineRelocateSpec", { disk }) },
  });
}

export async function eraseDisks(
  { reader, site }: VmWriteContext,
  permit: Permit,
  disks: readonly { readonly volume: string }[],
): Promise<void> {
  const target = (await reader.client.services()).virtualDiskManager;
  for (const { volume: name } of disks) {
    const args = { name, datacenter: site.datacenter };
    await reader.client.erase(permit, [name], { method: "DeleteVirtualDisk_Task", target, args });
  }
}

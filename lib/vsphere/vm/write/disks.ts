import { randomBytes } from "node:crypto";
import { z } from "zod";
import { PlatformError } from "../../../engine/faults";
import type { Permit } from "../../../engine/gate/gate";
import { diskNamed } from "../../../kinds/guest/declared";
import { aSlot } from "../../../kinds/guest/gate/erasures";
import type { RecordedDisk, VmRecord } from "../../../kinds/guest/record";
import { BOOT_DISK } from "../../../kinds/guest/spec";
import type { StepOf } from "../../../kinds/guest/step";
import { decode, ignoreFault, isFault } from "../../client";
import { data } from "../../data";
import { baseName, datastoreOf, fileIn, isUuid } from "../../datastore-path";
import { refuseIfShared } from "../holders";
import { provisioningOf } from "../provisioning";
import type { Entity } from "../read/site";
import {
  changedMeanwhile,
  deviceChangesFor,
  inSlot,
  reconfigure,
  recordOf,
  reread,
  type VmWriteContext,
} from "./context";
import { chooseDatastore } from "./storage";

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
  const blank = steps.filter(({ source }) => !source);
  const files = new Map(blank.map((step) => [step, ""]));
  // Placed largest first, which is how the plan has found room for them.
  for (const step of blank.toSorted((a, b) => (b.sizeBytes ?? 0) - (a.sizeBytes ?? 0)))
    files.set(step, await newFile(context, step));
  for (const [step, file] of files) {
    const { name, slot, options, sizeBytes = 0 } = step;
    const create = provisioningOf(diskNamed(context.spec, name), context.site.datastore(datastoreOf(file)));
    devices.addDisk({ slot, file, options, sizeBytes, create });
    record = withDisk(record, { ...step.entry, volume: file });
  }
  await reconfigure(context, { devices, record });
}

function withDisk(record: VmRecord, entry: RecordedDisk): VmRecord {
  return { ...record, disks: [...record.disks.filter(({ name }) => name !== entry.name), entry] };
}

/** The name is random, so that no file left by anyone else can ever be taken for this disk. */
async function newFile(
  context: VmWriteContext,
  { name, storage, sizeBytes, source }: AddStep,
): Promise<string> {
  const { machine } = context;
  const bytes = sizeBytes ?? (source?.kind === "template" ? source.disk?.sizeBytes : undefined);
  const datastore = storage === undefined ? undefined : await datastoreFor(context, storage, bytes);
  const fileName = `${plain(name)}_${randomBytes(4).toString("hex")}.vmdk`;
  if (!datastore || datastore.name === datastoreOf(machine.home)) return fileIn(machine.home, fileName);

  const folderName = isUuid(baseName(machine.home)) ? plain(machine.name) : baseName(machine.home);
  return fileIn(await ensureTopFolder(context, datastore, folderName), fileName);
}

function datastoreFor(
  { reader, site, machine }: VmWriteContext,
  storage: string,
  bytes = 0,
): Promise<Entity> {
  const { pool, folder, host, home } = machine;
  return chooseDatastore(reader.client, site, storage, {
    bytes,
    pool,
    folder,
    host: site.get(host),
    beside: datastoreOf(home),
  });
}

const plain = (name: string): string => name.replace(/[^\w-]/g, "_");

/** On vSAN and vVols a top folder is an object of its own, which only its manager makes. */
async function ensureTopFolder(context: VmWriteContext, datastore: Entity, name: string): Promise<string> {
  const { client } = context.reader;
  const target = (await client.services()).datastoreNamespaceManager;
  const folder = `[${datastore.name}] ${name}`;
  if (!target || datastore["capability.topLevelDirectoryCreateSupported"] !== false) {
    await ensureDirectory(context, folder);
    return folder;
  }
  const args = { datastore: datastore.ref, displayName: name };
  const made = await client
    .call({ method: "CreateDirectory", target, args })
    .catch(ignoreFault("FileAlreadyExists"));
  const uuid = decode(z.string().optional(), made, folder)?.split("/").at(-1);
  return uuid ? `[${datastore.name}] ${uuid}` : folder;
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
  const file = step.entry.volume ?? (await nameCopy(before, step));
  const ready = await reread(before);
  const permit = await ready.permit([step], ready.live);
  // What an earlier run left may be only part of a copy, and vSphere writes over nothing.
  await eraseDisks(
    ready,
    permit,
    ready.live.spareVolumes.filter(({ volume }) => volume === file),
  );
  try {
    await reader.client.erase(permit, [aSlot(step.slot)], {
      method: "CopyVirtualDisk_Task",
      target: (await reader.client.services()).virtualDiskManager,
      args: {
        sourceName: source.files[0],
        sourceDatacenter: site.datacenter,
        destName: file,
        destDatacenter: site.datacenter,
      },
    });
  } catch (cause) {
    if (!isFault(cause, "FileAlreadyExists") || step.entry.volume === undefined) throw cause;
    await nameCopy(await reread(before), step);
    const summary = `An earlier run left ${file}, which vSphere does not list as a disk. Delete it yourself.`;
    before.warn(summary);
    throw new PlatformError("conflict", { code: "leftover-volume", summary }, { cause });
  }
  if (before.spec?.bootDisk?.options.eagerZeroed) {
    // It writes only the blocks that hold nothing.
    const target = (await reader.client.services()).virtualDiskManager;
    await reader.client.runTask({
      method: "EagerZeroVirtualDisk_Task",
      target,
      args: { name: file, datacenter: site.datacenter },
    });
  }
  const copied = await reread(before);
  const copy = { permit: await copied.permit([step], copied.live), sizeBytes: source.sizeBytes };
  await attachDisks(copied, [{ ...step, volume: file }], copy);
}

async function nameCopy(context: VmWriteContext, step: AddStep): Promise<string> {
  const volume = await newFile(context, step);
  await reconfigure(context, { record: withDisk(recordOf(context), { ...step.entry, volume }) });
  return volume;
}

export async function attachDisks(
  context: VmWriteContext,
  steps: readonly Pick<StepOf<"attach-disk">, "name" | "slot" | "volume" | "options">[],
  /** For a copy that pushes the old boot disk out of its slot. */
  copy?: { readonly permit: Permit; readonly sizeBytes: number },
): Promise<void> {
  const { reader, machine, live } = context;
  const machines = await reader.holders();
  for (const { volume } of steps) refuseIfShared(volume, machine.id, machines);
  const devices = deviceChangesFor(context);
  for (const { name, slot, volume, options } of steps) {
    const spare = live.spareVolumes.find((each) => each.volume === volume);
    if (!spare) throw changedMeanwhile(live);
    const replaced = machine.disks.find(
      (disk) => disk.slot === slot && disk.volume === live.record?.replaced?.volume,
    );
    if (replaced && !copy?.permit.covers(replaced.volume)) throw changedMeanwhile(live);
    if (replaced) devices.remove(replaced);
    const recorded = live.record?.disks.find((entry) => entry.name === name)?.sizeBytes;
    devices.addDisk({
      slot,
      file: volume,
      options,
      sizeBytes: spare.sizeBytes ?? copy?.sizeBytes ?? recorded ?? 0,
    });
  }
  await reconfigure(context, { devices });
}

export function growDisks(context: VmWriteContext, steps: readonly StepOf<"grow-disk">[]): Promise<void> {
  const devices = deviceChangesFor(context);
  for (const { slot, afterBytes } of steps) devices.growDisk(inSlot(context.machine.disks, slot), afterBytes);
  return reconfigure(context, { devices });
}

/**
 * Every disk is listed, so that the others, and foreign ones above all, stay where they are.
 * The VM's own files go along with a boot disk that they lay beside.
 */
export async function moveDisks(
  context: VmWriteContext,
  steps: readonly [MoveStep, ...MoveStep[]],
): Promise<void> {
  const targets = new Map<string, Entity>();
  for (const { slot, after, sizeBytes } of steps)
    targets.set(slot, await datastoreFor(context, after, sizeBytes));
  const disk = context.machine.disks.map(({ key, slot, volume }) => {
    const datastore = (targets.get(slot) ?? context.site.datastore(datastoreOf(volume))).ref;
    return data("VirtualMachineRelocateSpecDiskLocator", { diskId: key, datastore });
  });
  const sourceOf = ({ slot }: MoveStep): string => inSlot(context.machine.disks, slot).volume;
  const sources = [sourceOf(steps[0]), ...steps.slice(1).map(sourceOf)] as const;
  const boot = steps.find(
    ({ name, before }) => name === BOOT_DISK && before === datastoreOf(context.machine.home),
  );
  const datastore = boot && targets.get(boot.slot)?.ref;
  await context.reader.client.erase(await context.permit(steps, context.live), sources, {
    method: "RelocateVM_Task",
    target: context.machine.ref,
    args: { spec: data("VirtualMachineRelocateSpec", { datastore, disk }) },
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

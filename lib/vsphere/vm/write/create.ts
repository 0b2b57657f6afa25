import { pollUntil } from "../../../engine/poll";
import type { Job } from "../../../kinds/guest/driver";
import type { StepOf } from "../../../kinds/guest/step";
import type { VmSpec } from "../../../kinds/guest/spec";
import { datastoreOf } from "../../datastore-path";
import { data, type DataObject, escapeName, type Ref } from "../../data";
import { failure } from "../../failure";
import { clearedGuestinfo } from "../first-boot/guestinfo";
import { DISK_OPTIONS, FIRST_BOOT_KEYS } from "../keys";
import { bootProvisioningOf } from "../provisioning";
import { NO_HARDWARE } from "../read/hardware";
import { deploymentNote, isDeployedFor, ovfItemOf } from "../read/library";
import { type AnyMachine, isReadable, isUnfinished, type Machine } from "../read/machine";
import type { VmReader } from "../read/reader";
import type { Entity } from "../read/site";
import { statedPlace } from "../rules/wanted";
import { NIC_BUS } from "../slots";
import { configSpec } from "./context";
import { claimDeployed, deployOvf } from "./deploy";
import { DeviceChanges } from "./device-changes";
import { computeOn, ensureFolder } from "./place";
import { configFields, isConfigField } from "./settings";
import { chooseDatastore } from "./storage";

type CreateStep = StepOf<"create">;

const CLONE_WAIT_SECONDS = 3600;

/** Resolves to the id of the VM that has the step's key, whoever made it. */
export async function createVm(reader: VmReader, step: CreateStep, { spec, plan }: Job): Promise<string> {
  if (await reader.locate(step.id)) return step.id;
  const place = statedPlace(spec);
  const folder = await ensureFolder(reader, place.folder ?? "");
  const existing = await awaitNamesake(reader, folder, step);
  if (existing) return existing;

  const site = await reader.site();
  const { host, pool } = computeOn(site, step.node, place);
  const item = ovfItemOf(step.template?.id);
  const template = step.template && !item ? await reader.again(step.template) : undefined;
  const bytes = plan.slots.reduce((sum, { sizeBytes = 0 }) => sum + sizeBytes, 0);
  // A clone's boot disk grows where it lies.
  const bootBytes = spec?.bootDisk?.sizeBytes ?? step.template?.disk?.sizeBytes;
  const bytesNow = step.template ? bootBytes : 0;
  const choose = (): Promise<Entity> =>
    chooseDatastore(reader.client, site, step.storage, { bytes, bytesNow, pool, folder, host });
  if (item) return deployOvf(reader, item, step, spec, { folder, pool, host, datastore: await choose() });

  // The boot order names devices that do not exist yet.
  const settings = plan.steps
    .filter((each) => each.type === "set")
    .filter((each) => isConfigField(each) && each.key !== "bootOrder");
  const fields = { ...configFields(settings, template?.config ?? {}, NO_HARDWARE), instanceUuid: step.id };
  const name = escapeName(step.name);

  if (template) {
    const isLinked = step.template?.linked;
    const datastore = step.storage === undefined ? undefined : (await choose()).ref;
    const location = data("VirtualMachineRelocateSpec", {
      datastore,
      disk: isLinked
        ? undefined
        : bootLocator(template, step, spec, (file) => datastore ?? site.datastore(datastoreOf(file)).ref),
      diskMoveType: isLinked ? "createNewChildDiskBacking" : "moveAllDiskBackingsAndDisallowSharing",
      pool,
      host: host?.ref,
    });
    // A clone of a VM of ours must not boot with that VM's addresses and keys.
    const written = FIRST_BOOT_KEYS.filter((key) => template.record?.marks[key] !== undefined);
    const config = configSpec({ fields, extraConfig: clearedGuestinfo(written), record: step.record });
    const snapshot = isLinked ? template.snapshot : undefined;
    const clone = data("VirtualMachineCloneSpec", {
      location,
      template: false,
      config,
      powerOn: false,
      snapshot,
    });
    const args = { folder, name, spec: clone };
    await reader.client.runTask({ method: "CloneVM_Task", target: template.ref, args });
    return step.id;
  }

  const devices = new DeviceChanges({ hardware: NO_HARDWARE, site, host, isRunning: false });
  if (step.defaultNic) devices.addNic(NIC_BUS.slots[0] ?? "", step.defaultNic);
  const vmPathName = `[${(await choose()).name}]`;
  const files = data("VirtualMachineFileInfo", { vmPathName });
  const config = configSpec({ fields: { ...fields, name, files }, devices, record: step.record });
  const args = { config, pool, host: host?.ref };
  await reader.client.runTask({ method: "CreateVM_Task", target: folder, args });
  return step.id;
}

/** Makes a clone's boot disk thin, thick or eager-zeroed, where the stack says which. */
function bootLocator(
  { disks }: Machine,
  { template }: CreateStep,
  spec: VmSpec | undefined,
  datastoreFor: (file: string) => Ref,
): DataObject | undefined {
  const kind = bootProvisioningOf(spec?.bootDisk);
  const disk = disks.find(({ volume }) => volume === template?.disk?.volume);
  if (!kind || !disk) return undefined;
  const diskBackingInfo = data("VirtualDiskFlatVer2BackingInfo", {
    fileName: "",
    diskMode: disk.options.diskMode ?? DISK_OPTIONS.diskMode,
    thinProvisioned: kind.thin,
    eagerlyScrub: kind.isEagerZeroed,
  });
  return data("VirtualMachineRelocateSpecDiskLocator", {
    diskId: disk.key,
    datastore: datastoreFor(disk.volume),
    diskBackingInfo,
  });
}

/**
 * A folder holds only one VM of a name, so a run that was killed, or that runs beside ours, can only have made
 * it here. A clone in progress is listed before it has a config.
 */
async function awaitNamesake(reader: VmReader, folder: Ref, step: CreateStep): Promise<string | undefined> {
  const { name, record } = step;
  const fix = "State another name or folder.";
  const taken = (by: string): Error =>
    failure("name-taken", `The name "${name}" is taken in its folder, by ${by}.`, fix);
  let machine: AnyMachine | undefined;
  const outcome = await pollUntil(reader.client, { timeoutSeconds: CLONE_WAIT_SECONDS }, async () => {
    const child = await reader.child(folder, escapeName(name));
    if (child && child.$ref !== "VirtualMachine") throw taken(`a ${child.$ref}`);
    machine = await reader.at(child);
    return !isUnfinished(machine);
  });
  if (outcome !== "done") throw taken(`a VM that is still being made after ${CLONE_WAIT_SECONDS} seconds`);
  if (!machine) return undefined;
  if (isReadable(machine) && isDeployedFor(machine, record)) {
    if (machine.config.annotation === deploymentNote(step)) return claimDeployed(reader, machine, step);
    const summary = `A VM "${name}" is left from an unfinished deployment, of another package or by another project.`;
    throw failure(
      "name-taken",
      summary,
      "Finish that apply, or delete the VM in vSphere: slotwise never started it.",
    );
  }
  const { project, owner, key, id } = machine.record ?? {};
  if (project === record.project && owner === record.owner && key === record.key && id === machine.id)
    return id;
  throw taken("another VM");
}

import { applyChanges } from "../../plan/diff";
import type { ObservedDevice } from "../../plan/observed";
import type { Values } from "../../plan/record";
import type { Change, StepOf } from "../../plan/step";
import {
  ADDRESS_KEYS,
  BUILT_IN,
  CLOUD_INIT,
  EMPTY_DRIVE,
  encodeCdrom,
  encodeDisk,
  encodeHostDevice,
  encodeNic,
  ipconfigKeyOf,
} from "../codec/devices";
import { isCloudInitVolume } from "../codec/volume";
import { loadSeedDrive, noteSeed, uploadSeed } from "./seed";
import { regenerateCloudInit } from "./settings";
import { type ConfigEdit, conflict, type VmWork } from "./work";

type DeviceStep = StepOf<"add-device"> | StepOf<"update-device">;

const isCloudInitDrive = ({ kind, name }: DeviceStep): boolean => kind === "cdrom" && name === CLOUD_INIT;

/** Adds devices, or changes their options. */
export async function writeDevices(work: VmWork, steps: readonly DeviceStep[]): Promise<void> {
  // The cloud-init drive waits for a round of its own, since a seed needs the MACs that this call makes.
  const others = steps.filter((step) => !isCloudInitDrive(step));
  const [drive] = steps;
  if (others.length === 0 && drive) return writeCloudInitDrive(work, drive);

  const edit = Object.fromEntries(others.flatMap((step) => Object.entries(deviceEdit(work, step))));
  await work.edit(edit, { slow: work.live.running });
  if (Object.keys(edit).some((key) => key.startsWith("ipconfig"))) await regenerateCloudInit(work);
}

function deviceAt({ live }: VmWork, slot: string): ObservedDevice | undefined {
  return [...live.disks, ...live.devices].find((device) => device.slot === slot);
}

function optionsAfter(work: VmWork, step: DeviceStep): Values {
  if (step.type === "update-device")
    return applyChanges(deviceAt(work, step.slot)?.options ?? {}, step.changes);
  return step.mac === undefined ? step.options : { macaddr: step.mac, ...step.options };
}

function deviceEdit(work: VmWork, step: DeviceStep): ConfigEdit {
  const { slot } = step;
  const options = optionsAfter(work, step);
  switch (step.kind) {
    case "disk": {
      const disk = work.live.disks.find((each) => each.slot === slot);
      if (!disk) throw conflict(`${slot} is empty.`);
      return { [slot]: encodeDisk(slot, disk.volume, options) };
    }
    case "nic":
      return nicEdit(work, slot, options, step.type === "update-device" ? step.changes : undefined);
    case "cdrom":
      return { [slot]: encodeCdrom(options.iso ?? EMPTY_DRIVE, options) };
    case "pci":
    case "usb":
      return { [slot]: encodeHostDevice(options) };
  }
}

/** `ipconfigN` always goes with `netN`: a new NIC must not pick up an address that an old one left behind. */
function nicEdit(work: VmWork, slot: string, options: Values, changes?: readonly Change[]): ConfigEdit {
  const { net, ipconfig } = encodeNic(options);
  const touches = (isAddress: boolean): boolean =>
    changes?.some(({ key }) => ADDRESS_KEYS.includes(key) === isAddress) ?? true;
  return {
    ...(touches(false) && { [slot]: net }),
    ...(touches(true) &&
      (ipconfig !== undefined || hasIpconfig(work, slot)) && { [ipconfigKeyOf(slot)]: ipconfig }),
  };
}

function hasIpconfig({ live }: VmWork, slot: string): boolean {
  return Object.keys(live.settings).some((key) => key.startsWith(`${ipconfigKeyOf(slot)}.`));
}

async function writeCloudInitDrive(work: VmWork, step: DeviceStep): Promise<void> {
  const { spec } = work.job;
  const options = optionsAfter(work, step);
  if (spec && options.source !== BUILT_IN) {
    let noted = work;
    const beforeUpload = async (volume: string): Promise<void> => {
      noted = await noteSeed(work, volume);
    };
    const seed = await uploadSeed(work, spec, { beforeUpload });
    return loadSeedDrive(await ejectBuiltIn(noted, step.slot), step.slot, seed, options);
  }
  if (options.iso !== undefined && isCloudInitVolume(options.iso) && deviceAt(work, step.slot))
    return work.revert([step.slot]);
  const storage = spec?.cloudInit?.storage ?? work.homeStorage();
  await work.edit({ [step.slot]: encodeCdrom(`${storage}:cloudinit`, {}) }, { storage });
}

/**
 * On a running VM, Proxmox frees its cloud-init volume only if the drive is emptied. One that is left
 * behind outlives the VM, and keeps any VM with that id from getting a cloud-init drive on that storage.
 */
async function ejectBuiltIn(work: VmWork, slot: string): Promise<VmWork> {
  if (!work.live.running || deviceAt(work, slot)?.options.source !== BUILT_IN) return work;
  await loadSeedDrive(work, slot, EMPTY_DRIVE);
  return work.reread();
}

/** Never forced, so a disk's volume is kept. */
export async function removeDevices(
  work: VmWork,
  steps: readonly (StepOf<"remove-device"> | StepOf<"detach-disk">)[],
): Promise<void> {
  const slots = steps.map(({ slot }) => slot);
  const neverPlugged = slots.filter((slot) => deviceAt(work, slot)?.staged === "add");
  const ipconfigs = slots
    .filter((slot) => slot.startsWith("net") && hasIpconfig(work, slot))
    .map(ipconfigKeyOf);
  const deleted = [...slots.filter((slot) => !neverPlugged.includes(slot)), ...ipconfigs];
  const edit = {
    ...Object.fromEntries(deleted.map((key) => [key, undefined])),
    ...(neverPlugged.length > 0 && { revert: neverPlugged.join(",") }),
  };
  await work.edit(edit, { slow: work.live.running });
  if (ipconfigs.length > 0) await regenerateCloudInit(work);
}

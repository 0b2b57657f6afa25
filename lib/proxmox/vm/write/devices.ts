import { applyChanges } from "../../../kinds/guest/diff";
import type { Values } from "../../../kinds/guest/record";
import type { Change, StepOf } from "../../../kinds/guest/step";
import {
  ADDRESS_KEYS,
  BUILT_IN,
  CLOUD_INIT,
  deviceAt,
  diskAt,
  EMPTY_DRIVE,
  encodeCdrom,
  encodeDisk,
  encodeNic,
  ipconfigKeyOf,
} from "../codec/devices";
import { says } from "../../cluster/failures";
import { printProperties } from "../../codec/property-string";
import { isCloudInitVolume } from "../../codec/volume";
import { replaceSeed } from "./seed";
import { regenerateCloudInit } from "./settings";
import { type ConfigEdit, conflict, deleting, type VmEditor } from "./editor";

type DeviceStep = StepOf<"add-device"> | StepOf<"update-device">;

const isCloudInitDrive = ({ kind, name }: DeviceStep): boolean => kind === "cdrom" && name === CLOUD_INIT;

/** Adds devices, or changes their options. */
export async function writeDevices(editor: VmEditor, steps: readonly DeviceStep[]): Promise<void> {
  // The cloud-init drive waits for a round of its own, since a seed needs the MACs that this call makes.
  const others = steps.filter((step) => !isCloudInitDrive(step));
  const [drive] = steps;
  if (others.length === 0 && drive) return writeCloudInitDrive(editor, drive);

  const edit = deviceEdit(editor, others);
  await editor.edit(edit, { slow: editor.live.running });
  if (Object.keys(edit).some((key) => key.startsWith("ipconfig"))) await regenerateCloudInit(editor);
}

export function optionsToWrite(editor: VmEditor, step: DeviceStep): Values {
  if (step.type === "update-device")
    return applyChanges(deviceAt(editor.live, step.slot)?.options ?? {}, step.changes);
  return step.mac === undefined ? step.options : { macaddr: step.mac, ...step.options };
}

export const deviceEdit = (editor: VmEditor, steps: readonly DeviceStep[]): ConfigEdit =>
  Object.fromEntries(steps.flatMap((step) => Object.entries(editOf(editor, step))));

function editOf(editor: VmEditor, step: DeviceStep): ConfigEdit {
  const { slot } = step;
  const options = optionsToWrite(editor, step);
  switch (step.kind) {
    case "disk": {
      const disk = diskAt(editor.live, slot);
      if (!disk) throw conflict(`${slot} is empty.`);
      return { [slot]: encodeDisk(slot, disk.volume, options) };
    }
    case "nic":
      return nicEdit(editor, slot, options, step.type === "update-device" ? step.changes : undefined);
    case "cdrom":
      return { [slot]: encodeCdrom(options.iso ?? EMPTY_DRIVE, options) };
    case "pci":
    case "usb":
    case "device":
      return { [slot]: printProperties(options) };
  }
}

/** `ipconfigN` always goes with `netN`: a new NIC must not pick up an address that an old one left behind. */
function nicEdit(editor: VmEditor, slot: string, options: Values, changes?: readonly Change[]): ConfigEdit {
  const { net, ipconfig } = encodeNic(options);
  const touches = (isAddress: boolean): boolean =>
    changes?.some(({ key }) => ADDRESS_KEYS.includes(key) === isAddress) ?? true;
  return {
    ...(touches(false) && { [slot]: net }),
    ...(touches(true) &&
      (ipconfig !== undefined || hasIpconfig(editor, slot)) && { [ipconfigKeyOf(slot)]: ipconfig }),
  };
}

function hasIpconfig({ live }: VmEditor, slot: string): boolean {
  return Object.keys(live.settings).some((key) => key.startsWith(`${ipconfigKeyOf(slot)}.`));
}

async function writeCloudInitDrive(editor: VmEditor, step: DeviceStep): Promise<void> {
  const { spec } = editor.job;
  const options = optionsToWrite(editor, step);
  if (spec && options.source !== BUILT_IN) return replaceSeed(editor, spec, step.slot, options);
  if (options.iso !== undefined && isCloudInitVolume(options.iso) && deviceAt(editor.live, step.slot))
    return editor.revert([step.slot]);
  const storage = spec?.cloudInit?.storage ?? editor.homeStorage();
  const attach = (volume: string): Promise<void> =>
    editor.edit({ [step.slot]: encodeCdrom(volume, {}) }, { storage });
  await attach(`${storage}:cloudinit`).catch(async (cause: unknown) => {
    if (!says(cause, /exists/)) throw cause;
    // An earlier VM with this vmid has left its own behind. Every start writes it anew.
    const { live, context } = editor;
    const volumes = await context.catalog.content(live.node, storage, { content: "images", vmid: live.id });
    const leftover = [...volumes.keys()].find(isCloudInitVolume);
    if (leftover === undefined) throw cause;
    await attach(leftover);
  });
}

/** Never forced, so a disk's volume is kept. */
export async function removeDevices(
  editor: VmEditor,
  steps: readonly (StepOf<"remove-device"> | StepOf<"detach-disk">)[],
): Promise<void> {
  const slots = steps.map(({ slot }) => slot);
  const neverPlugged = slots.filter((slot) => deviceAt(editor.live, slot)?.staged === "add");
  const ipconfigs = slots
    .filter((slot) => slot.startsWith("net") && hasIpconfig(editor, slot))
    .map(ipconfigKeyOf);
  const deleted = [...slots.filter((slot) => !neverPlugged.includes(slot)), ...ipconfigs];
  const edit = { ...deleting(deleted), ...(neverPlugged.length > 0 && { revert: neverPlugged.join(",") }) };
  await editor.edit(edit, { slow: editor.live.running });
  if (ipconfigs.length > 0) await regenerateCloudInit(editor);
}

import type { ObservedVm } from "../../../kinds/guest/observed";
import type { OwnDevice } from "../../../kinds/guest/platform";
import { hasAddress, type VmSpec } from "../../../kinds/guest/spec";
import { type Bus, numberedBus } from "../../../slots/bus";
import type { Finding } from "../../../spec/diagnostic";
import { parseBoolean } from "../../codec/property-string";
import { CLOUD_INIT, deviceAt } from "../codec/devices";
import { isArm, isUefiOrQ35, isWindows, settingAfter } from "./machine";

const SATA = numberedBus("sata", 6);
const IDE = numberedBus("ide", 4);

export const DISK_BUSES: readonly [Bus, ...Bus[]] = [
  numberedBus("scsi", 31),
  numberedBus("virtio", 16),
  SATA,
  IDE,
];
export const NIC_BUS = numberedBus("net", 32);
/** From the top, since data disks and CSI drivers fill the bus from the bottom. */
const SCSI_DOWNWARDS = DISK_BUSES[0].slots.toReversed();

const cdromBus = (...slots: (readonly string[])[]): Bus => ({
  name: "CD drive",
  slots: [...new Set(slots.flat())],
});

/** Installers can read these without extra drivers. SCSI comes last, for a guest that needs more drives. */
export const CDROM_BUS = cdromBus(IDE.slots, SATA.slots, SCSI_DOWNWARDS);
const IDE2_FIRST = cdromBus(["ide2"], CDROM_BUS.slots);
const SCSI_FIRST = cdromBus(SCSI_DOWNWARDS, SATA.slots, IDE2_FIRST.slots);
const ARM_CDROM_BUS = cdromBus(SCSI_DOWNWARDS, SATA.slots);

type Slots = Pick<OwnDevice, "bus" | "unfitSlots">;

export const cdromSlots = (spec: VmSpec, live?: ObservedVm): Slots =>
  isArm(spec, live) ? { bus: ARM_CDROM_BUS, unfitSlots: ideSlotsToLeave(spec, live) } : { bus: CDROM_BUS };

function cloudInitSlots(spec: VmSpec, live: ObservedVm | undefined): Slots {
  if (isArm(spec, live)) return cdromSlots(spec, live);
  // Cloud kernels often lack the AHCI driver that q35's IDE needs, and miss IDE under UEFI. Windows has that driver,
  // and may lack SCSI's. Without the VM in sight there is no telling whether it has a drive on ide2 already.
  if (!live || !isUefiOrQ35(spec, live) || isWindows(spec, live)) return { bus: IDE2_FIRST };
  return { bus: SCSI_FIRST, unfitSlots: isNew(live) ? ideSlotsToLeave(spec, live) : [] };
}

const isNew = ({ record, running }: ObservedVm): boolean => record?.creatingOn !== undefined && !running;

/** A drive that is there moves only before the first start, and only if Proxmox's protection lets it be taken off. */
function ideSlotsToLeave(spec: VmSpec, live: ObservedVm | undefined): readonly string[] {
  if (!live) return IDE.slots;
  const staysProtected = spec.proxmox?.protection ?? parseBoolean(settingAfter("protection", spec, live));
  const mayMove = isNew(live) && !(parseBoolean(live.settings.protection) && staysProtected);
  return IDE.slots.filter((slot) => mayMove || !deviceAt(live, slot));
}

function cloudInitDevice(spec: VmSpec, live: ObservedVm | undefined): OwnDevice {
  const pin = spec.cloudInit?.slot;
  return {
    kind: "cdrom",
    name: CLOUD_INIT,
    prop: "cloudInit",
    implicit: true,
    pin,
    ...cloudInitSlots(spec, live),
  };
}

export function cloudInitPinFindings({ cloudInit: { slot } = {} }: VmSpec): Finding[] {
  if (slot === undefined || CDROM_BUS.slots.includes(slot)) return [];
  const summary = `"${slot}" is not a slot that can hold a CD drive.`;
  const fix = "Use ide0 to ide3, sata0 to sata5, or scsi0 to scsi30.";
  return [{ code: "slot-unknown", prop: "cloudInit.slot", summary, fix }];
}

const HOST_BUSES = { pci: numberedBus("hostpci", 16), usb: numberedBus("usb", 14) };

/** Cloud-init settings do nothing without a drive, so stating any of them brings one. */
function needsCloudInit(spec: VmSpec): boolean {
  const bootsImage = spec.source.kind === "image" && !spec.adopt;
  return (
    bootsImage || spec.cloudInit !== undefined || spec.dns !== undefined || (spec.nics ?? []).some(hasAddress)
  );
}

export function ownDevices(spec: VmSpec, live?: ObservedVm): OwnDevice[] {
  const hostDevices = (["pci", "usb"] as const).flatMap((kind) =>
    (spec.proxmox?.[kind] ?? []).map(({ name, pin, formerly }): OwnDevice => ({
      kind,
      name,
      pin,
      formerly,
      prop: `proxmox.${kind}[${name}]`,
      list: `proxmox.${kind}`,
      bus: HOST_BUSES[kind],
    })),
  );
  return needsCloudInit(spec) ? [...hostDevices, cloudInitDevice(spec, live)] : hostDevices;
}

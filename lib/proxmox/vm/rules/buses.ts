import type { OwnDevice } from "../../../kinds/guest/platform";
import { hasAddress, type VmSpec } from "../../../kinds/guest/spec";
import { type Bus, numberedBus } from "../../../slots/bus";
import { CLOUD_INIT } from "../codec/devices";

const SATA = numberedBus("sata", 6);
const IDE = numberedBus("ide", 4);

export const DISK_BUSES: readonly [Bus, ...Bus[]] = [
  numberedBus("scsi", 31),
  numberedBus("virtio", 16),
  SATA,
  IDE,
];
export const NIC_BUS = numberedBus("net", 32);
/** Installers can read these without extra drivers. SCSI comes last, for a guest that needs more drives. */
export const CDROM_BUS: Bus = {
  name: "CD drive",
  slots: [...IDE.slots, ...SATA.slots, ...DISK_BUSES[0].slots.toReversed()],
};

const CLOUD_INIT_DRIVE: OwnDevice = {
  kind: "cdrom",
  name: CLOUD_INIT,
  prop: "cloudInit",
  bus: { ...CDROM_BUS, slots: [...new Set(["ide2", ...CDROM_BUS.slots])] },
  implicit: true,
};
const HOST_BUSES = { pci: numberedBus("hostpci", 16), usb: numberedBus("usb", 14) };

/** Cloud-init settings do nothing without a drive, so stating any of them brings one. */
function needsCloudInit(spec: VmSpec): boolean {
  const bootsImage = spec.source.kind === "image" && !spec.adopt;
  return (
    bootsImage || spec.cloudInit !== undefined || spec.dns !== undefined || (spec.nics ?? []).some(hasAddress)
  );
}

export function ownDevices(spec: VmSpec): OwnDevice[] {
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
  return needsCloudInit(spec) ? [...hostDevices, CLOUD_INIT_DRIVE] : hostDevices;
}

import type { ClusterNode } from "../model/state";
import type { Hardware, PciDevice, UsbDevice } from "./state";

function pci(
  slot: string,
  id: string,
  subsystemId: string,
  iommuGroup: number,
  kind: string,
  name: string,
): PciDevice {
  return { path: `0000:${slot}`, id, subsystemId, iommuGroup, class: kind, name };
}

/** The default world's mappings take the GPU, the HBA and the Zigbee stick. The rest is spare. */
export function defaultHardware(): Hardware {
  return {
    pci: [
      pci("01:00.0", "10de:2204", "10de:1454", 14, "030000", "GPU"),
      pci("01:00.1", "10de:1aef", "10de:1454", 14, "040300", "GPU audio"),
      pci("02:00.0", "1000:0097", "1000:30e0", 15, "010700", "SAS controller"),
      pci("03:00.0", "8086:1533", "8086:0001", 16, "020000", "Ethernet controller"),
    ],
    usb: [
      { path: "1-1", id: "10c4:ea60", name: "Zigbee stick" },
      { path: "1-2", id: "0781:5581", name: "Flash drive" },
    ],
    directories: ["/mnt", "/srv", "/srv/share"],
  };
}

export const hardwareOf = (node: ClusterNode): Hardware => (node.hardware ??= defaultHardware());

const hex = (value: number, digits: number): string => value.toString(16).padStart(digits, "0");

/** The first card that is not taken, or a new one. */
export function sparePciDevice({ pci: devices }: Hardware, taken: readonly string[]): PciDevice {
  const spare = devices.find(({ path }) => path.endsWith(".0") && !taken.includes(path));
  if (spare) return spare;
  const bus = Math.max(0, ...devices.map(({ path }) => parseInt(path.split(":")[1] ?? "0", 16))) + 1;
  const added = pci(
    `${hex(bus, 2)}:00.0`,
    `1234:${hex(bus, 4)}`,
    "1234:0001",
    100 + bus,
    "120000",
    "Accelerator",
  );
  devices.push(added);
  return added;
}

export function spareUsbDevice({ usb: devices }: Hardware, takenIds: readonly string[]): UsbDevice {
  const spare = devices.find(({ id }) => !takenIds.includes(id));
  if (spare) return spare;
  const added = { path: `9-${devices.length + 1}`, id: `1234:${hex(devices.length + 1, 4)}` };
  devices.push(added);
  return added;
}

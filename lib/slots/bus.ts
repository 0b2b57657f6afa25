export type DeviceKind = "disk" | "nic" | "cdrom" | "pci" | "usb" | "device";

export interface Bus {
  readonly name: string;
  /** In the order in which they are given out. */
  readonly slots: readonly string[];
}

/** `numberedBus("scsi", 31)` holds scsi0 to scsi30. */
export function numberedBus(name: string, count: number): Bus {
  return { name, slots: Array.from({ length: count }, (_, index) => `${name}${index}`) };
}

/** Sorts scsi2 before scsi10, and worker-2 before worker-10. */
export const compareNaturally = new Intl.Collator("en", { numeric: true }).compare;

export const KIND_LABELS: Readonly<Record<DeviceKind, string>> = {
  disk: "disk",
  nic: "NIC",
  cdrom: "CD drive",
  pci: "PCI device",
  usb: "USB device",
  device: "device",
};

/** Names are unique for each kind, so a disk and a NIC may share one. */
export interface DeviceName {
  readonly kind: DeviceKind;
  readonly name: string;
}

export const sameDevice = (a: DeviceName, b: DeviceName): boolean => a.kind === b.kind && a.name === b.name;

export const deviceLabel = ({ kind, name }: DeviceName): string => `${KIND_LABELS[kind]} "${name}"`;

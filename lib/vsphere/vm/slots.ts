import { type Bus, numberedBus } from "../../slots/bus";

/*
 * A slot is a controller's kind and number and a unit on it, as in a .vmx file: `scsi1:3`.
 * It is never a device key, which vSphere assigns and reuses.
 */

export type ControllerKind = "scsi" | "sata" | "nvme" | "ide";

interface DriveAddress {
  readonly kind: ControllerKind;
  readonly busNumber: number;
  readonly unitNumber: number;
}

/** A SCSI controller holds this unit itself. */
export const SCSI_CONTROLLER_UNIT = 7;

/** NICs are units 7 to 16 of the PCI controller. */
const FIRST_NIC_UNIT = 7;

export function driveSlot({ kind, busNumber, unitNumber }: DriveAddress): string {
  return `${kind}${busNumber}:${unitNumber}`;
}

const upTo = (count: number): number[] => Array.from({ length: count }, (_, index) => index);

function addressesOn(kind: ControllerKind, controllers: number, units: number): DriveAddress[] {
  return upTo(controllers)
    .flatMap((busNumber) => upTo(units).map((unitNumber) => ({ kind, busNumber, unitNumber })))
    .filter(({ unitNumber }) => kind !== "scsi" || unitNumber !== SCSI_CONTROLLER_UNIT);
}

const ADDRESSES: Readonly<Record<ControllerKind, readonly DriveAddress[]>> = {
  scsi: addressesOn("scsi", 4, 16),
  sata: addressesOn("sata", 4, 30),
  nvme: addressesOn("nvme", 4, 15),
  ide: addressesOn("ide", 2, 2),
};

const busOf = (kind: ControllerKind): Bus => ({ name: kind, slots: ADDRESSES[kind].map(driveSlot) });

export const DISK_BUSES: readonly [Bus, ...Bus[]] = [
  busOf("scsi"),
  busOf("sata"),
  busOf("nvme"),
  busOf("ide"),
];

/** SATA comes first, because it takes a drive while the VM runs. */
export const CDROM_BUS: Bus = { name: "sata", slots: [...busOf("sata").slots, ...busOf("ide").slots] };

export const NIC_BUS: Bus = numberedBus("ethernet", 10);

export function driveAddress(slot: string): DriveAddress {
  const address = Object.values(ADDRESSES)
    .flat()
    .find((each) => driveSlot(each) === slot);
  if (!address) throw new Error(`${slot} is not a slot of a vSphere drive`);
  return address;
}

export const nicSlot = (unitNumber: number): string => `${NIC_BUS.name}${unitNumber - FIRST_NIC_UNIT}`;
export const nicUnit = (slot: string): number => NIC_BUS.slots.indexOf(slot) + FIRST_NIC_UNIT;

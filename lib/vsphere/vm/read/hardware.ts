import { z } from "zod";
import { KiB } from "../../../spec/size";
import { decode, fields, flag, integer } from "../../client";
import type { DataObject, TypeName } from "../../data";
import { folderOf } from "../../datastore-path";
import { DISK_OPTIONS } from "../keys";
import { type ControllerKind, driveSlot, nicSlot } from "../slots";

interface Device {
  readonly key: number;
  /** As the server sent it. An edit or a removal must send it back whole. */
  readonly raw: DataObject;
}

interface Controller extends Device {
  readonly type: TypeName;
  readonly kind: ControllerKind;
  readonly busNumber: number;
}

export interface SlottedDevice extends Device {
  readonly slot: string;
}

export interface Disk extends SlottedDevice {
  /** The file that stays the same whether or not the VM has snapshots. */
  readonly volume: string;
  /** Every file that it rests on, a linked clone's template included. */
  readonly files: readonly string[];
  readonly sizeBytes: number;
  readonly uuid?: string;
  /** A first-class disk, as the CSI driver makes them. */
  readonly isFirstClass: boolean;
  readonly isThin: boolean;
  readonly isEagerZeroed: boolean;
  readonly options: Readonly<Record<string, string>>;
}

export interface Nic extends SlottedDevice {
  readonly type: string;
  readonly mac?: string;
  /** Who chose the MAC. */
  readonly addressType?: string;
  /** Given at the first start. */
  readonly pciSlot?: number;
  readonly startsConnected: boolean;
  readonly isConnected: boolean;
  /** A standard port group's name, or an NSX network's id. */
  readonly networkName?: string;
  readonly portgroupKey?: string;
}

export interface Cdrom extends SlottedDevice {
  readonly iso?: string;
}

export interface Hardware {
  readonly controllers: readonly Controller[];
  readonly disks: readonly Disk[];
  readonly nics: readonly Nic[];
  readonly cdroms: readonly Cdrom[];
}

export const NO_HARDWARE: Hardware = { controllers: [], disks: [], nics: [], cdroms: [] };

const CONTROLLER_TYPES: readonly Pick<Controller, "type" | "kind">[] = [
  { type: "ParaVirtualSCSIController", kind: "scsi" },
  { type: "VirtualLsiLogicController", kind: "scsi" },
  { type: "VirtualLsiLogicSASController", kind: "scsi" },
  { type: "VirtualBusLogicController", kind: "scsi" },
  { type: "VirtualAHCIController", kind: "sata" },
  { type: "VirtualNVMEController", kind: "nvme" },
  { type: "VirtualIDEController", kind: "ide" },
];

const NIC_TYPE = /^Virtual(?:Vmxnet|E1000|PCNet32|SriovEthernetCard|EthernetCard)/;

export const rawDevice = z.custom<DataObject>((value) => typeof value === "object" && value !== null);

const controllerFields = z.object({ key: integer, busNumber: integer });
const placed = { key: integer, controllerKey: integer, unitNumber: integer };

interface DiskBacking {
  readonly fileName: string;
  readonly parent?: DiskBacking;
}

const backingChain: z.ZodType<DiskBacking> = z.lazy(() =>
  z.object({ fileName: z.string(), parent: backingChain.optional() }),
);

const diskFields = z.object({
  ...placed,
  capacityInKB: integer,
  vDiskId: z.unknown().optional(),
  backing: z.object({
    // A raw disk may have only a descriptor.
    fileName: z.string().default(""),
    parent: backingChain.optional(),
    uuid: z.string().optional(),
    diskMode: z.string().optional(),
    sharing: z.string().optional(),
    thinProvisioned: flag.default(false),
    eagerlyScrub: flag.default(false),
  }),
});

const nicFields = z.object({
  key: integer,
  unitNumber: integer,
  macAddress: z.string().optional(),
  addressType: z.string().optional(),
  slotInfo: fields({ pciSlotNumber: integer.optional() }),
  connectable: fields({ startConnected: flag.default(true), connected: flag.default(true) }),
  backing: fields({
    deviceName: z.string().optional(),
    opaqueNetworkId: z.string().optional(),
    port: fields({ portgroupKey: z.string().optional() }),
  }),
});

const cdromFields = z.object({ ...placed, backing: fields({ fileName: z.string().optional() }) });

export function readHardware(devices: readonly DataObject[], vmName: string): Hardware {
  const what = `a device of ${vmName}`;
  const controllers = devices.flatMap((raw): Controller[] => {
    const known = CONTROLLER_TYPES.find(({ type }) => type === raw.$type);
    return known ? [{ ...known, ...decode(controllerFields, raw, what), raw }] : [];
  });
  // A disk on a controller that we do not know still counts: it must survive a destroy.
  const slotOf = ({ controllerKey, unitNumber }: { controllerKey: number; unitNumber: number }): string => {
    const controller = controllers.find(({ key }) => key === controllerKey);
    return controller ? driveSlot({ ...controller, unitNumber }) : `controller${controllerKey}:${unitNumber}`;
  };

  const ofType = (type: RegExp): DataObject[] => devices.filter(({ $type = "" }) => type.test($type));

  const disks = ofType(/^VirtualDisk$/).map((raw) => {
    const disk = decode(diskFields, raw, what);
    return toDisk(disk, slotOf(disk), raw);
  });
  const nics = ofType(NIC_TYPE).map((raw) => toNic(decode(nicFields, raw, what), raw));
  const cdroms = ofType(/^VirtualCdrom$/).map((raw): Cdrom => {
    const cdrom = decode(cdromFields, raw, what);
    return { key: cdrom.key, raw, slot: slotOf(cdrom), iso: cdrom.backing.fileName };
  });
  return { controllers, disks, nics, cdroms };
}

function toNic(nic: z.output<typeof nicFields>, raw: DataObject): Nic {
  const { key, unitNumber, macAddress, addressType, backing, connectable } = nic;
  return {
    key,
    raw,
    slot: nicSlot(unitNumber),
    type: raw.$type ?? "",
    mac: macAddress?.toUpperCase(),
    addressType,
    pciSlot: nic.slotInfo.pciSlotNumber,
    startsConnected: connectable.startConnected,
    isConnected: connectable.connected,
    networkName: backing.deviceName ?? backing.opaqueNetworkId,
    portgroupKey: backing.port.portgroupKey,
  };
}

const filesOf = ({ fileName, parent }: DiskBacking): string[] =>
  parent ? [fileName, ...filesOf(parent)] : [fileName];

function toDisk(disk: z.output<typeof diskFields>, slot: string, raw: DataObject): Disk {
  const { fileName, uuid, diskMode, sharing } = disk.backing;
  const files = filesOf(disk.backing);
  const options = Object.entries({ diskMode, sharing }).flatMap(([key, value]): [string, string][] =>
    value === undefined || value === DISK_OPTIONS[key] ? [] : [[key, value]],
  );
  return {
    key: disk.key,
    raw,
    slot,
    // A snapshot's delta lies beside its base. A linked clone's base lies with the template.
    volume: files.findLast((file) => folderOf(file) === folderOf(fileName)) ?? fileName,
    files,
    sizeBytes: disk.capacityInKB * KiB,
    uuid,
    isFirstClass: disk.vDiskId !== undefined,
    isThin: disk.backing.thinProvisioned,
    isEagerZeroed: disk.backing.eagerlyScrub,
    options: Object.fromEntries(options),
  };
}

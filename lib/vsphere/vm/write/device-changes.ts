import type { Values } from "../../../kinds/guest/record";
import type { Change } from "../../../kinds/guest/step";
import { KiB } from "../../../spec/size";
import { data, type DataObject, isList, isRef, type TypeName, type Value } from "../../data";
import { failure } from "../../failure";
import { DEFAULT_NIC_MODEL, DISK_OPTIONS, NIC_MODELS } from "../keys";
import { addressTypeOf } from "../macs";
import type { Cdrom, Disk, Hardware, Nic, SlottedDevice } from "../read/hardware";
import type { Entity, Site } from "../read/site";
import { type ControllerKind, driveAddress, nicUnit } from "../slots";

/** Every VM has it, under this key. */
const PCI_CONTROLLER_KEY = 100;

const CONTROLLER_TYPES = {
  scsi: "ParaVirtualSCSIController",
  sata: "VirtualAHCIController",
  nvme: "VirtualNVMEController",
  ide: "VirtualIDEController",
} as const satisfies Record<ControllerKind, TypeName>;

interface Target {
  readonly hardware: Hardware;
  readonly site: Site;
  readonly host?: Entity;
  readonly guestId?: string;
  readonly isRunning: boolean;
}

interface NewDisk {
  readonly slot: string;
  readonly file: string;
  readonly options: Values;
  readonly sizeBytes: number;
  /** Unset for a file that exists. */
  readonly create?: { readonly thin: boolean; readonly isEagerZeroed?: boolean };
}

const capacity = (bytes: number): DataObject => ({ capacityInKB: bytes / KiB, capacityInBytes: bytes });

const fieldsOf = (value: Value): DataObject =>
  typeof value === "object" && !isList(value) && !isRef(value) ? value : {};

/** Gathers the `deviceChange` of one call, with the controllers that its drives need. */
export class DeviceChanges {
  readonly list: DataObject[] = [];
  /** It may take a disc out of a drive. */
  ejects = false;
  readonly #newControllers = new Map<string, number>();

  constructor(private readonly target: Target) {}

  addDisk({ slot, file, options, sizeBytes, create }: NewDisk): void {
    const backing = data("VirtualDiskFlatVer2BackingInfo", {
      fileName: file,
      diskMode: options.diskMode ?? DISK_OPTIONS.diskMode,
      sharing: options.sharing,
      thinProvisioned: create?.thin,
      eagerlyScrub: create?.isEagerZeroed || undefined,
      uuid: create && options.uuid,
    });
    const disk = data("VirtualDisk", { ...this.#drive(slot), backing, ...capacity(sizeBytes) });
    this.#push("add", disk, create && "create");
  }

  growDisk({ raw }: Disk, sizeBytes: number): void {
    this.#push("edit", { ...raw, ...capacity(sizeBytes) });
  }

  editDisk({ raw }: Disk, changes: readonly Change[]): void {
    const options = Object.fromEntries(changes.map(({ key, after }) => [key, after ?? DISK_OPTIONS[key]]));
    this.#push("edit", { ...raw, backing: { ...fieldsOf(raw.backing), ...options } });
  }

  addNic(
    slot: string,
    { network, model = DEFAULT_NIC_MODEL, mac }: Values,
    addressType = addressTypeOf(mac, true),
  ): void {
    // A NIC of a model that has no name of ours goes by its type, and keeps it when it moves.
    const type = Object.entries(NIC_MODELS).find(([name]) => name === model)?.[1] ?? model;
    const nic = data("VirtualVmxnet3", {
      key: this.#nextKey(),
      backing: this.#networkBacking(network),
      connectable: this.#connectable(true),
      controllerKey: PCI_CONTROLLER_KEY,
      unitNumber: nicUnit(slot),
      addressType,
      macAddress: mac?.toLowerCase(),
    });
    this.#push("add", { ...nic, $type: type });
  }

  /** `options` are all that it is to have. */
  editNic(nic: Nic, options: Values, changed: readonly string[]): void {
    if (changed.includes("model")) {
      // A NIC's type is fixed, so another takes its unit and its MAC.
      this.remove(nic);
      return this.addNic(nic.slot, options, changed.includes("mac") ? undefined : nic.addressType);
    }
    this.#push("edit", {
      ...nic.raw,
      ...(changed.includes("network") && {
        backing: this.#networkBacking(options.network),
        externalId: undefined,
      }),
      ...(changed.includes("mac") && {
        addressType: addressTypeOf(options.mac, true),
        macAddress: options.mac?.toLowerCase(),
      }),
      ...(changed.includes("connected") && { connectable: this.#connectable(true) }),
    });
  }

  addCdrom(slot: string, iso: string | undefined): void {
    this.#push("add", data("VirtualCdrom", { ...this.#drive(slot), ...this.#medium(iso) }));
  }

  editCdrom({ raw }: Cdrom, iso: string | undefined): void {
    this.ejects = true;
    this.#push("edit", { ...raw, ...this.#medium(iso) });
  }

  /** With no file operation, a disk's file is kept. */
  remove({ raw }: SlottedDevice): void {
    this.ejects ||= raw.$type === "VirtualCdrom";
    this.#push("remove", raw);
  }

  #push(operation: "add" | "edit" | "remove", device: DataObject, fileOperation?: "create"): void {
    this.list.push(data("VirtualDeviceConfigSpec", { operation, fileOperation, device }));
  }

  /** New devices take distinct negative keys, which vSphere replaces. */
  #nextKey(): number {
    return -(this.list.length + 1);
  }

  #drive(slot: string): { key: number; controllerKey: number; unitNumber: number } {
    const { kind, busNumber, unitNumber } = driveAddress(slot);
    const existing = this.target.hardware.controllers.find(
      (each) => each.kind === kind && each.busNumber === busNumber,
    );
    const controllerKey =
      existing?.key ?? this.#newControllers.get(kind + busNumber) ?? this.#addController(kind, busNumber);
    return { key: this.#nextKey(), controllerKey, unitNumber };
  }

  #addController(kind: ControllerKind, busNumber: number): number {
    const { hardware, guestId } = this.target;
    // The guest has a driver for the type that it already uses. Windows has none built in for the default.
    const forWindows =
      kind === "scsi" && guestId?.startsWith("win") ? "VirtualLsiLogicSASController" : undefined;
    const type =
      hardware.controllers.find((each) => each.kind === kind)?.type ?? forWindows ?? CONTROLLER_TYPES[kind];
    const key = this.#nextKey();
    this.#push("add", { $type: type, key, busNumber, sharedBus: kind === "scsi" ? "noSharing" : undefined });
    this.#newControllers.set(kind + busNumber, key);
    return key;
  }

  #connectable(startConnected: boolean): DataObject {
    const connected = startConnected && this.target.isRunning;
    return data("VirtualDeviceConnectInfo", { startConnected, allowGuestControl: true, connected });
  }

  #medium(iso: string | undefined): DataObject {
    const backing = iso
      ? data("VirtualCdromIsoBackingInfo", { fileName: iso })
      : data("VirtualCdromRemotePassthroughBackingInfo", { deviceName: "", exclusive: false });
    return { backing, connectable: this.#connectable(iso !== undefined) };
  }

  #networkBacking(name: string | undefined): DataObject {
    return networkBacking(this.target.site, name, this.target.host);
  }
}

export function networkBacking(site: Site, name: string | undefined, host: Entity | undefined): DataObject {
  const network = site.network(name, host);
  if (network.key === undefined) {
    return data("VirtualEthernetCardNetworkBackingInfo", { deviceName: network.name, network: network.ref });
  }
  const switchUuid = site.get(network["config.distributedVirtualSwitch"])?.uuid;
  if (switchUuid === undefined) {
    const summary = `This user cannot read the distributed switch of the port group "${network.name}".`;
    throw failure("switch-unreadable", summary, "Give the user the Read-only role on that switch.");
  }
  const port = data("DistributedVirtualSwitchPortConnection", { switchUuid, portgroupKey: network.key });
  return data("VirtualEthernetCardDistributedVirtualPortBackingInfo", { port });
}

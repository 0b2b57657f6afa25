import { z } from "zod";
import type { Values } from "../../../kinds/guest/record";
import { decodeRecord, type RecordReading } from "../../../kinds/guest/record-format";
import { type Finding, isSlotwiseError } from "../../../spec/diagnostic";
import { decode, decodeObject, fields, flag, integer, list, type ManagedObject, ref } from "../../client";
import { type DataObject, type Ref, unescapeName } from "../../data";
import { folderOf } from "../../datastore-path";
import { ANY_CDROM, NO_LIMIT, RECORD_KEY } from "../keys";
import { type Hardware, rawDevice, readHardware } from "./hardware";

/** One VM, in vSphere's terms. */
export interface Machine extends Hardware, RecordReading {
  readonly ref: Ref;
  /** Its instance UUID. */
  readonly id: string;
  readonly name: string;
  readonly version: string;
  readonly power: "poweredOn" | "poweredOff" | "suspended";
  readonly isTemplate: boolean;
  /** The datastore folder that holds its own files. */
  readonly home: string;
  readonly folder?: Ref;
  readonly pool?: Ref;
  readonly host: Ref;
  readonly snapshot?: Ref;
  readonly hasSnapshots: boolean;
  /** It came as an OVA, and has that one's properties. */
  readonly hasVapp: boolean;
  /** How far, and in what steps, its memory can grow while it runs, in MB. */
  readonly hotAdd: { readonly limit?: number; readonly step?: number };
  /** As the server sent it. */
  readonly bootDevices: readonly DataObject[];
  /** By the keys of `CONFIG_FIELDS`. */
  readonly config: Values;
  readonly extraConfig: Values;
}

/** A VM that exists and cannot be worked on, with whatever could be learned of it. */
export interface LostMachine extends RecordReading {
  readonly ref: Ref;
  readonly id?: string;
  readonly name?: string;
  readonly folder?: Ref;
  readonly host?: Ref;
  readonly isBeingMade: boolean;
  readonly reason: string;
}

export type AnyMachine = Machine | LostMachine;

export const isLost = (machine: Holder | LostMachine): machine is LostMachine => "reason" in machine;
export const isReadable = <Reading extends Holder>(machine: Reading | LostMachine): machine is Reading =>
  !isLost(machine);
export const isUnfinished = (machine: AnyMachine | undefined): boolean =>
  machine !== undefined && isLost(machine) && machine.isBeingMade;

export const extraConfig = list(z.object({ key: z.string(), value: z.string().catch("") })).transform(
  (options): Values =>
    Object.fromEntries(options.filter(({ value }) => value).map(({ key, value }) => [key, value])),
);

const identity = z.object({
  name: z.string().transform(unescapeName).optional(),
  parent: ref.optional(),
  "config.instanceUuid": z.string().optional(),
  "config.extraConfig": extraConfig,
  "runtime.host": ref.optional(),
  "runtime.connectionState": z.string().optional(),
});

const allocation = fields({ reservation: integer.optional(), limit: integer.optional() });

/** A limit of 0 is one, so it goes as text. */
const limitOf = ({ limit = NO_LIMIT }: z.output<typeof allocation>): string =>
  limit === NO_LIMIT ? "" : String(limit);

const properties = identity.extend({
  name: z.string().transform(unescapeName),
  resourcePool: ref.optional(),
  snapshot: fields({ currentSnapshot: ref.optional(), rootSnapshotList: list(z.unknown()) }),
  "runtime.host": ref,
  "runtime.powerState": z.enum(["poweredOn", "poweredOff", "suspended"]),
  "config.instanceUuid": z.string(),
  "config.changeVersion": z.string(),
  "config.template": flag,
  "config.files.vmPathName": z.string(),
  "config.guestId": z.string().optional(),
  "config.annotation": z.string().optional(),
  "config.firmware": z.string().optional(),
  "config.cpuHotAddEnabled": flag.optional(),
  "config.memoryHotAddEnabled": flag.optional(),
  "config.flags.diskUuidEnabled": flag.optional(),
  "config.bootOptions": fields({
    efiSecureBootEnabled: flag.optional(),
    bootOrder: list(z.preprocess((value) => value || {}, rawDevice)),
  }),
  "config.nestedHVEnabled": flag.optional(),
  "config.cpuAllocation": allocation,
  "config.memoryAllocation": allocation,
  "config.vAppConfig": z.unknown().optional(),
  "config.hotPlugMemoryLimit": integer.optional(),
  "config.hotPlugMemoryIncrementSize": integer.optional(),
  "config.hardware.numCPU": integer,
  "config.hardware.numCoresPerSocket": integer.default(1),
  "config.hardware.memoryMB": integer,
  "config.hardware.device": list(rawDevice),
});

/** Nothing under `guest`: what a guest reports is never an input to a plan. */
export const MACHINE_PATHS: readonly string[] = Object.keys(properties.shape);

/** Of a VM's properties, those that say which files it holds. */
const holding = properties.pick({
  name: true,
  snapshot: true,
  "runtime.host": true,
  "runtime.connectionState": true,
  "config.instanceUuid": true,
  "config.hardware.device": true,
});
export const HOLDER_PATHS: readonly string[] = Object.keys(holding.shape);

export type Holder = Pick<Machine, "ref" | "id" | "name" | "disks" | "hasSnapshots">;

export const readHolder = (object: ManagedObject): Holder | LostMachine =>
  unlessLost(object, () => {
    const { name, snapshot, ...found } = decodeObject(holding, object);
    const { disks } = readHardware(found["config.hardware.device"], name);
    const hasSnapshots = snapshot.rootSnapshotList.length > 0;
    return { ref: object.ref, id: found["config.instanceUuid"], name, disks, hasSnapshots };
  });

export const readMachine = (object: ManagedObject): AnyMachine =>
  unlessLost(object, () => toMachine(object.ref, decodeObject(properties, object)));

function unlessLost<Reading>(object: ManagedObject, read: () => Reading): Reading | LostMachine {
  const known = identity.safeParse(object.properties).data;
  const state = known?.["runtime.connectionState"] ?? "connected";
  const isBeingMade =
    state === "connected" && !object.unreadable && !("config.instanceUuid" in object.properties);
  const lost = (reason: string): LostMachine => ({
    ...recordIn(known?.["config.extraConfig"]),
    ref: object.ref,
    id: known?.["config.instanceUuid"],
    name: known?.name,
    folder: known?.parent,
    host: known?.["runtime.host"],
    isBeingMade,
    reason,
  });
  if (state !== "connected") return lost(`vSphere lists it as ${state}`);
  if (isBeingMade) return lost("it has no configuration yet, and may still be being made");
  try {
    return read();
  } catch (error) {
    // One odd VM must not keep the others from being planned.
    if (!isSlotwiseError(error)) throw error;
    return lost(error.message.replace(/\.$/, ""));
  }
}

export function recordIn(values: Values = {}): RecordReading {
  const text = values[RECORD_KEY];
  return text === undefined ? {} : decodeRecord(text);
}

function toMachine(vm: Ref, found: z.output<typeof properties>): Machine {
  const hardware = readHardware(found["config.hardware.device"], found.name);
  const { bootOrder, efiSecureBootEnabled } = found["config.bootOptions"];
  const bootSlots = bootOrder.flatMap(({ $type, deviceKey: text }) => {
    const deviceKey = decode(integer.optional(), text, `the boot order of ${found.name}`);
    if ($type === "VirtualMachineBootOptionsBootableCdromDevice") return ANY_CDROM;
    return [...hardware.disks, ...hardware.nics].find(({ key }) => key === deviceKey)?.slot ?? [];
  });
  const config = {
    name: found.name,
    guestId: found["config.guestId"],
    annotation: found["config.annotation"],
    numCPUs: found["config.hardware.numCPU"],
    numCoresPerSocket: found["config.hardware.numCoresPerSocket"],
    memoryMB: found["config.hardware.memoryMB"],
    firmware: found["config.firmware"],
    cpuHotAddEnabled: found["config.cpuHotAddEnabled"],
    memoryHotAddEnabled: found["config.memoryHotAddEnabled"],
    efiSecureBootEnabled,
    diskUuidEnabled: found["config.flags.diskUuidEnabled"],
    bootOrder: bootSlots.join(),
    nestedHVEnabled: found["config.nestedHVEnabled"],
    "cpuAllocation.reservation": found["config.cpuAllocation"].reservation,
    "cpuAllocation.limit": limitOf(found["config.cpuAllocation"]),
    "memoryAllocation.reservation": found["config.memoryAllocation"].reservation,
    "memoryAllocation.limit": limitOf(found["config.memoryAllocation"]),
  };
  return {
    ...hardware,
    ...recordIn(found["config.extraConfig"]),
    ref: vm,
    id: found["config.instanceUuid"],
    name: found.name,
    version: found["config.changeVersion"],
    power: found["runtime.powerState"],
    isTemplate: found["config.template"],
    home: folderOf(found["config.files.vmPathName"]),
    folder: found.parent,
    pool: found.resourcePool,
    host: found["runtime.host"],
    snapshot: found.snapshot.currentSnapshot,
    hasSnapshots: found.snapshot.rootSnapshotList.length > 0,
    hasVapp: found["config.vAppConfig"] !== undefined,
    hotAdd: { limit: found["config.hotPlugMemoryLimit"], step: found["config.hotPlugMemoryIncrementSize"] },
    bootDevices: bootOrder,
    // False and empty are how vSphere says unset.
    config: Object.fromEntries(
      Object.entries(config).flatMap(([key, value]) => (value ? [[key, String(value)]] : [])),
    ),
    extraConfig: found["config.extraConfig"],
  };
}

export function unreadableFinding({ reason }: LostMachine, name: string): Finding {
  const summary = `The VM "${name}" cannot be read: ${reason}.`;
  return { code: "vm-unreadable", summary, fix: "Run the command again when it is back." };
}

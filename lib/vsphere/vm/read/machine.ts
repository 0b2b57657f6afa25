import { z } from "zod";
import type { Values } from "../../../kinds/guest/record";
import { decodeRecord, type RecordReading } from "../../../kinds/guest/record-format";
import { type Finding, isSlotwiseError } from "../../../spec/diagnostic";
import { decodeObject, fields, flag, integer, list, type ManagedObject, ref } from "../../client";
import { type Ref, unescapeName } from "../../data";
import { folderOf } from "../../datastore-path";
import { ANY_CDROM, RECORD_KEY } from "../keys";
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

export const isLost = (machine: AnyMachine): machine is LostMachine => "reason" in machine;
export const isReadable = (machine: AnyMachine): machine is Machine => !isLost(machine);
export const isUnfinished = (machine: AnyMachine | undefined): boolean =>
  machine !== undefined && isLost(machine) && machine.isBeingMade;

const extraConfig = list(z.object({ key: z.string(), value: z.string().catch("") })).transform(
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
    bootOrder: list(fields({ $type: z.string().optional(), deviceKey: integer.optional() })),
  }),
  "config.hardware.numCPU": integer,
  "config.hardware.numCoresPerSocket": integer.default(1),
  "config.hardware.memoryMB": integer,
  "config.hardware.device": list(rawDevice),
});

/** Nothing under `guest`: what a guest reports is never an input to a plan. */
export const MACHINE_PATHS: readonly string[] = Object.keys(properties.shape);

export function readMachine(object: ManagedObject): AnyMachine {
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
    return toMachine(object.ref, decodeObject(properties, object));
  } catch (error) {
    // One odd VM must not keep the others from being planned.
    if (!isSlotwiseError(error)) throw error;
    return lost(error.message.replace(/\.$/, ""));
  }
}

function recordIn(values: Values = {}): RecordReading {
  const text = values[RECORD_KEY];
  return text === undefined ? {} : decodeRecord(text);
}

function toMachine(vm: Ref, found: z.output<typeof properties>): Machine {
  const hardware = readHardware(found["config.hardware.device"], found.name);
  const { bootOrder, efiSecureBootEnabled } = found["config.bootOptions"];
  const bootSlots = bootOrder.flatMap(({ $type, deviceKey }) => {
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

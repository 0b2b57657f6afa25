import type { ReadSlot } from "../../../spec/declaration";
import type { PlatformRules, Report } from "../../../spec/parse-context";
import type { DiskProps, HostDeviceProps, NicProps } from "./device-schema";
import { Mistake } from "../../../spec/props/schema";
import { deviceName } from "../../../spec/props/values";
import { isToken } from "../../../spec/token";
import { BOOT_DISK, type DiskSpec, type HostDeviceSpec, type NicSpec } from "../spec";
import { listChoices } from "../../../spec/wording";

export interface DeviceContext {
  readonly platform: PlatformRules;
  readonly readSlots: readonly ReadSlot[];
  readonly report: Report;
}

const readSlotOf = ({ readSlots }: DeviceContext, kind: ReadSlot["kind"], name: string): string | undefined =>
  readSlots.find((read) => read.kind === kind && read.name === name)?.slot;

/** 0 to `count - 1`, less `omit`. */
export function indexesOf(count: number, omit: readonly number[] = []): number[] {
  const omitted = new Set(omit);
  return Array.from({ length: count }, (_, index) => index).filter((index) => !omitted.has(index));
}

/** One entry of `disks`, which may be a group. An adopted disk may leave its size unstated. */
export function parseDisks(disk: DiskProps, isAdopted: boolean, context: DeviceContext): DiskSpec[] {
  const prop = `disks[${disk.name}]`;
  const refuse = (key: string, summary: string, fix: string): void =>
    context.report(`${prop}.${key}`, { code: "disk-invalid", summary, fix });

  if (disk.name === BOOT_DISK && !("count" in disk)) {
    refuse(
      "name",
      `"${BOOT_DISK}" is the name of the system disk.`,
      "State it as `bootDisk`, or rename this one.",
    );
    return [];
  }
  if ("device" in disk) {
    for (const key of ["size", "storage", "format", "count", "bindTo"].filter((each) => each in disk)) {
      refuse(
        key,
        `A host disk is passed through as it is, so it takes no ${key}.`,
        "Remove it, or `device`.",
      );
    }
  } else {
    if (!("size" in disk) && !isAdopted) refuse("size", "A disk needs a size.", 'State one, such as "20G".');
    if ("serial" in disk) {
      refuse(
        "serial",
        "Only a host disk takes a serial: a volume has its id there.",
        "Read `devicePath` instead.",
      );
    }
  }

  if (!("count" in disk)) {
    if ("omit" in disk) refuse("omit", "Only a group of disks can omit some.", "State `count` too.");
    return [parseDisk(disk, prop, context)];
  }
  if ("slot" in disk)
    refuse("slot", "A group of disks cannot share a slot.", "Declare and pin them one by one.");
  if ("bindTo" in disk)
    refuse(
      "bindTo",
      "A group of disks cannot share a volume.",
      "Omit that one, and declare it by its own name.",
    );
  const template = parseDisk({ ...disk, slot: undefined }, prop, context);
  return indexesOf(disk.count ?? 0, disk.omit).map((index) => {
    const name = `${disk.name}-${index}`;
    const formerly = disk.formerly && `${disk.formerly}-${index}`;
    return { ...template, name, formerly, readSlot: readSlotOf(context, "disk", name) };
  });
}

export function parseDisk(disk: DiskProps, prop: string, context: DeviceContext): DiskSpec {
  const { name, formerly, storage, format, thin, device, serial, bindTo, preventDestroy, extra = {} } = disk;
  const { ssd, discard, cache, aio, iothread, backup, replicate, readOnly } = disk;
  return {
    name,
    formerly,
    readSlot: readSlotOf(context, "disk", name),
    ...placeOnBus(disk, prop, context),
    sizeBytes: disk.size,
    storage,
    format,
    thin,
    device,
    serial,
    bindTo,
    preventDestroy,
    options: withoutUnstated({ ssd, discard, cache, aio, iothread, backup, replicate, readOnly }),
    extra,
  };
}

function withoutUnstated<Options extends object>(options: Options): Partial<Options> {
  const stated: Partial<Options> = {};
  for (const key in options) if (options[key] !== undefined) stated[key] = options[key];
  return stated;
}

function placeOnBus(
  { bus, slot }: DiskProps,
  prop: string,
  { platform, report }: DeviceContext,
): Pick<DiskSpec, "bus" | "pin"> {
  if (bus === undefined && slot === undefined) return {};
  const buses = platform.diskBuses.filter((each) => bus === undefined || each.name === bus);
  if (buses.length === 0) {
    const fix = `Use ${listChoices(platform.diskBuses.map((each) => each.name))}.`;
    report(`${prop}.bus`, { code: "bus-unknown", summary: `There is no "${bus}" bus for disks.`, fix });
    return {};
  }
  const pin = checkPin(slot, buses, prop, report);
  return { pin, bus: bus ?? buses.find((each) => pin !== undefined && each.slots.includes(pin))?.name };
}

/** The pin, if one of the buses has that slot. */
export function checkPin(
  pin: string | undefined,
  buses: PlatformRules["diskBuses"],
  prop: string,
  report: Report,
): string | undefined {
  if (pin === undefined || buses.some((bus) => bus.slots.includes(pin))) return pin;
  const ranges = buses.map(({ slots }) => `${slots[0]} to ${slots.at(-1)}`);
  report(`${prop}.slot`, {
    code: "slot-unknown",
    summary: `"${pin}" is not a slot of the ${buses.map((bus) => bus.name).join(", ")} bus.`,
    fix: `Use ${ranges.join(", or ")}.`,
  });
  return undefined;
}

export function parseNic(nic: NicProps, context: DeviceContext): NicSpec {
  const { slot, extra = {}, ...rest } = nic;
  const prop = `nics[${nic.name}]`;
  for (const family of [4, 6] as const) {
    const address = nic[`ipv${family}`];
    const mayBeStatic =
      address === undefined ? `ipv${family}` in nic : address.includes("/") || isToken(address);
    if (nic[`gateway${family}`] === undefined || mayBeStatic) continue;
    context.report(`${prop}.gateway${family}`, {
      code: "gateway-without-address",
      summary: `A gateway needs a static address, but ipv${family} is ${address ? `"${address}"` : "unstated"}.`,
      fix: `State ipv${family} as a CIDR, or remove the gateway.`,
    });
  }
  const pin = checkPin(slot, [context.platform.nicBus], prop, context.report);
  return { ...rest, pin, readSlot: readSlotOf(context, "nic", nic.name), extra };
}

/** `list` is the prop that holds them. */
export function parseHostDevices(
  devices: readonly HostDeviceProps[] | undefined,
  list: string,
  report: Report,
): HostDeviceSpec[] | undefined {
  return devices?.flatMap(({ slot, extra = {}, ...device }, index) => {
    const name = "name" in device ? device.name : deviceName(device.mapping);
    const prop = `${list}[${typeof name === "string" ? name : index}]`;
    const refuse = (summary: string, fix: string): [] => {
      report(prop, { code: "device-invalid", summary, fix });
      return [];
    };
    if ("mapping" in device === "host" in device) {
      return refuse("A device needs either a `mapping` or a `host` address.", "State exactly one of them.");
    }
    if (name instanceof Mistake)
      return refuse("This device needs a name, to keep its slot.", "State `name`.");
    return name === undefined ? [] : [{ ...device, name, pin: slot, extra }];
  });
}

/** Takes `"scsi3"`, `"scsi1-scsi24"`, `"scsi1-24"`, and several of them with commas between. */
export function expandSlotRanges(texts: readonly string[], { platform, report }: DeviceContext): string[] {
  const buses = [...platform.diskBuses, platform.nicBus];
  const slots = texts
    .flatMap((text) => text.split(","))
    .flatMap((range) => {
      const [first = "", end = first, ...more] = range.split("-").map((part) => part.trim());
      const last = /^\d+$/.test(end) ? first.replace(/\d+$/, end) : end;
      const all = buses.find((bus) => bus.slots.includes(first))?.slots ?? [];
      const found = more.length > 0 ? [] : all.slice(all.indexOf(first), all.indexOf(last) + 1);
      if (found.length > 0) return found;
      report("foreignSlots", {
        code: "slot-unknown",
        summary: `"${range.trim()}" is neither a slot nor a rising range of slots on one bus.`,
        fix: `The slots are ${buses.map((bus) => `${bus.slots[0]}-${bus.slots.at(-1)}`).join(", ")}.`,
      });
      return [];
    });
  return [...new Set(slots)];
}

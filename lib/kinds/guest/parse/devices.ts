import type { Bus } from "../../../slots/bus";
import type { ReadSlot } from "../../../spec/declaration";
import type { Report } from "../../../spec/diagnostic";
import { isToken } from "../../../spec/token";
import { listChoices } from "../../../spec/wording";
import type { VmPlatform } from "../platform";
import { BOOT_DISK, type DiskSpec, type NicSpec } from "../spec";
import type { ParsedDisk, ParsedNic } from "./device-schema";

export interface DeviceContext {
  readonly platform: VmPlatform;
  readonly readSlots: readonly ReadSlot[];
  readonly report: Report;
}

export const readSlotOf = (
  { readSlots }: DeviceContext,
  kind: ReadSlot["kind"],
  name: string,
): string | undefined => readSlots.find((read) => read.kind === kind && read.name === name)?.slot;

/** 0 to `count - 1`, less `omit`. */
export function indexesOf(count: number, omit: readonly number[] = []): number[] {
  const omitted = new Set(omit);
  return Array.from({ length: count }, (_, index) => index).filter((index) => !omitted.has(index));
}

/** One entry of `disks`, which may be a group. An adopted disk may leave its size unstated. */
export function parseDisks(disk: ParsedDisk, isAdopted: boolean, context: DeviceContext): DiskSpec[] {
  const prop = `disks[${disk.name}]`;
  const refuse = (key: string, summary: string, fix: string): void =>
    context.report(`${prop}.${key}`, { code: "disk-invalid", summary, fix });

  if (disk.name === BOOT_DISK && !("count" in disk)) {
    const fix = "State it as `bootDisk`, or rename this one.";
    refuse("name", `"${BOOT_DISK}" is the name of the system disk.`, fix);
    return [];
  }
  if ("volume" in disk) {
    const own = ["size", "storage", "format", "count", "bindTo", "device", "serial", "preventDestroy"];
    for (const key of own.filter((each) => each in disk))
      refuse(key, `A disk that is a Volume takes no ${key}.`, "Remove it, or state it on the Volume.");
  } else if ("device" in disk) {
    for (const key of ["size", "storage", "format", "count", "bindTo"].filter((each) => each in disk)) {
      const summary = `A host disk is passed through as it is, so it takes no ${key}.`;
      refuse(key, summary, "Remove it, or `device`.");
    }
  } else {
    if (!("size" in disk) && !isAdopted) refuse("size", "A disk needs a size.", 'State one, such as "20G".');
    const summary = "Only a host disk takes a serial: a volume has its id there.";
    if ("serial" in disk) refuse("serial", summary, "Read `devicePath` instead.");
  }

  if (!("count" in disk)) {
    if ("omit" in disk) refuse("omit", "Only a group of disks can omit some.", "State `count` too.");
    return [parseDisk(disk, prop, context)];
  }
  if ("slot" in disk)
    refuse("slot", "A group of disks cannot share a slot.", "Declare and pin them one by one.");
  const byItself = "Omit that one, and declare it by its own name.";
  if ("bindTo" in disk) refuse("bindTo", "A group of disks cannot share a volume.", byItself);
  const template = parseDisk({ ...disk, slot: undefined }, prop, context);
  return indexesOf(disk.count ?? 0, disk.omit).map((index) => {
    const name = `${disk.name}-${index}`;
    const formerly = disk.formerly && `${disk.formerly}-${index}`;
    return { ...template, name, formerly, readSlot: readSlotOf(context, "disk", name) };
  });
}

export function parseDisk(disk: ParsedDisk, prop: string, context: DeviceContext): DiskSpec {
  const { name, formerly, storage, format, thin, device, serial, bindTo, preventDestroy, extra = {} } = disk;
  const { disk: own } = context.platform.ownProps;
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
    ...(disk.volume && { volume: disk.volume }),
    serial,
    bindTo,
    preventDestroy,
    options: Object.fromEntries(
      Object.entries(disk).filter(([key, value]) => key in own && value !== undefined),
    ),
    extra,
  };
}

function placeOnBus(
  { bus, slot }: ParsedDisk,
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
  buses: readonly Bus[],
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

export function parseNic(nic: ParsedNic, context: DeviceContext): NicSpec {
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

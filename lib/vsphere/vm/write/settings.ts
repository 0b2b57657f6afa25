import type { Values } from "../../../kinds/guest/record";
import type { Change, StepOf } from "../../../kinds/guest/step";
import { data, type DataObject, escapeName, type Fields } from "../../data";
import { clearedGuestinfo, cloudInitSettings, ignitionSettings } from "../first-boot/guestinfo";
import {
  ANY_CDROM,
  CONFIG_FIELDS,
  CUSTOMIZING_KEY,
  isFirstBootKey,
  isTagKey,
  PLACE_KEYS,
  TAG_PREFIX,
} from "../keys";
import type { Hardware } from "../read/hardware";
import type { Machine } from "../read/machine";
import { isRolledBack } from "../rules/first-boot";
import { statedPlace } from "../rules/wanted";
import { asStated, spellingOf, type Tag } from "../tags";
import { inSlot, reconfigure, recordOf, reread, type VmWriteContext } from "./context";
import { customize } from "./customize";
import { hostWithin, moveToFolder, moveToHost } from "./place";

type SetStep = StepOf<"set">;

export const isConfigField = ({ key }: Change): boolean => Object.hasOwn(CONFIG_FIELDS, key);

/** A key that is to be unset is empty. */
export const valuesAfter = (changes: readonly Change[]): Values =>
  Object.fromEntries(changes.map(({ key, after = "" }) => [key, after]));

/** Those that go are first, since a category may allow a VM only one. */
async function applyTags(context: VmWriteContext, steps: readonly SetStep[]): Promise<void> {
  const {
    reader: { tags },
    machine,
  } = context;
  for (const { before, after } of steps) if (before && !after) await tags.detach(machine.ref, before);
  const added = new Map<string, Tag>();
  for (const { key, after } of steps)
    if (after) added.set(key, await tags.ensure(asStated(after, context.spec?.tags)));

  // The record says which tag a name alone turned out to mean, so that no namesake comes off in its place.
  const record = recordOf(context);
  const meant = (key: string): string => {
    const tag = added.get(key);
    return tag ? TAG_PREFIX + spellingOf(tag) : key;
  };
  if (record.managed.some((key) => meant(key) !== key))
    await reconfigure(context, { record: { ...record, managed: [...new Set(record.managed.map(meant))] } });
  for (const tag of added.values()) await tags.attach(machine.ref, tag);
}

/** Does the steps that one call can do. The others are planned again. */
export function applySettings(
  context: VmWriteContext,
  steps: readonly [SetStep, ...SetStep[]],
): Promise<void> {
  const { site, live, spec } = context;
  const [first] = steps;
  if (first.key === "folder") return moveToFolder(context, first.after ?? "");
  if (PLACE_KEYS.includes(first.key))
    return moveToHost(context, hostWithin(site, statedPlace(spec).cluster, live.node, spec?.nodes));
  if (isFirstBootKey(first.key)) return applyFirstBoot(context, first);
  if (isTagKey(first.key))
    return applyTags(
      context,
      steps.filter(({ key }) => isTagKey(key)),
    );

  const together = steps.filter(
    ({ key }) => !PLACE_KEYS.includes(key) && !isFirstBootKey(key) && !isTagKey(key),
  );
  const advanced = together.filter((step) => !isConfigField(step));
  return reconfigure(context, {
    fields: configFields(together.filter(isConfigField), live.settings, context.machine),
    extraConfig: valuesAfter(advanced),
  });
}

export function configFields(
  changes: readonly Change[],
  current: Values,
  hardware: Hardware & Partial<Pick<Machine, "bootDevices">>,
): Fields<"VirtualMachineConfigSpec"> {
  const wanted = Object.fromEntries(changes.map(({ key, after }) => [key, after ?? CONFIG_FIELDS[key]]));
  const { name, diskUuidEnabled, efiSecureBootEnabled, bootOrder, ...rest } = wanted;
  const plain = Object.fromEntries(Object.entries(rest).filter(([key]) => !key.includes(".")));
  const allocation = (group: string): DataObject | undefined => {
    const keys = [`${group}.reservation`, `${group}.limit`];
    const [reservation, limit] = keys.map((key) => wanted[key] ?? current[key] ?? CONFIG_FIELDS[key]);
    return keys.some((key) => key in wanted)
      ? data("ResourceAllocationInfo", { reservation, limit })
      : undefined;
  };
  // A template's two cores per socket must not stand in the way of three CPUs.
  const splitsSocket = Number(plain.numCPUs ?? 0) % Number(current.numCoresPerSocket ?? 1) !== 0;
  // Both go along, so that it does not matter whether the server keeps the one that is left out.
  const bootOptions = data("VirtualMachineBootOptions", {
    efiSecureBootEnabled: efiSecureBootEnabled ?? current.efiSecureBootEnabled,
    bootOrder: bootOrder === undefined ? hardware.bootDevices : bootDevices(bootOrder, hardware),
  });
  return {
    numCoresPerSocket: splitsSocket ? 1 : undefined,
    ...plain,
    name: name && escapeName(name),
    cpuAllocation: allocation("cpuAllocation"),
    memoryAllocation: allocation("memoryAllocation"),
    // While it is locked to the memory, vSphere ignores a reservation.
    memoryReservationLockedToMax: "memoryAllocation.reservation" in wanted ? false : undefined,
    flags: diskUuidEnabled && data("VirtualMachineFlagInfo", { diskUuidEnabled }),
    bootOptions: (efiSecureBootEnabled ?? bootOrder) === undefined ? undefined : bootOptions,
  };
}

function bootDevices(order: string, { disks, nics }: Hardware): DataObject[] {
  // An empty list would read as "no change". One entry of the base type clears the order.
  if (order === "") return [data("VirtualMachineBootOptionsBootableDevice", {})];
  return order.split(",").map((slot) => {
    if (slot === ANY_CDROM) return data("VirtualMachineBootOptionsBootableCdromDevice", {});
    const nic = nics.find((each) => each.slot === slot);
    return nic
      ? data("VirtualMachineBootOptionsBootableEthernetDevice", { deviceKey: nic.key })
      : data("VirtualMachineBootOptionsBootableDiskDevice", { deviceKey: inSlot(disks, slot).key });
  });
}

async function applyFirstBoot(context: VmWriteContext, { key, mark }: SetStep): Promise<void> {
  const { spec, machine, env } = context;
  if (key === "customize" && (mark === undefined || isRolledBack(recordOf(context))))
    return writeMark(context, key, mark, { [CUSTOMIZING_KEY]: "" });
  if (!spec || mark === undefined) {
    return writeMark(context, key, undefined, isFirstBootKey(key) ? clearedGuestinfo([key]) : {});
  }
  if (key === "cloudInit") return writeMark(context, key, mark, cloudInitSettings(spec, machine, mark, env));
  if (key === "ignition") return writeMark(context, key, mark, ignitionSettings(spec, machine, env));
  const open = await customize(context);
  return writeMark(await reread(context), key, mark, open);
}

function writeMark(
  context: VmWriteContext,
  key: string,
  mark: string | undefined,
  extraConfig: Values,
): Promise<void> {
  const record = recordOf(context);
  const { [key]: _earlier, ...others } = record.marks;
  // cloud-init would prefer the OVF data of a template that came as an OVA.
  const dropsVapp = key === "cloudInit" && record.creatingOn !== undefined && context.machine.hasVapp;
  return reconfigure(context, {
    fields: { vAppConfigRemoved: dropsVapp || undefined },
    extraConfig,
    record: { ...record, marks: mark === undefined ? others : { ...others, [key]: mark } },
  });
}

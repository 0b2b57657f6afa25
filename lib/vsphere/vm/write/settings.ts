import type { Values } from "../../../kinds/guest/record";
import type { Change, StepOf } from "../../../kinds/guest/step";
import { isFault } from "../../client";
import { data, type DataObject, escapeName, type Fields } from "../../data";
import { customizationOf } from "../first-boot/customization";
import { clearedGuestinfo, cloudInitSettings, ignitionSettings } from "../first-boot/guestinfo";
import { ANY_CDROM, CONFIG_FIELDS, isFirstBootKey, PLACE_KEYS } from "../keys";
import type { Hardware } from "../read/hardware";
import { statedPlace } from "../rules/wanted";
import { inSlot, reconfigure, recordOf, reread, type VmWriteContext } from "./context";
import { hostWithin, moveToFolder, moveToHost } from "./place";

type SetStep = StepOf<"set">;

/** Where vSphere notes a customization that has yet to run. Clearing it calls that one off. */
const PENDING_CUSTOMIZATION_KEY = "tools.deployPkg.fileName";

export const isConfigField = ({ key }: Change): boolean => Object.hasOwn(CONFIG_FIELDS, key);

/** A key that is to be unset is empty. */
export const valuesAfter = (changes: readonly Change[]): Values =>
  Object.fromEntries(changes.map(({ key, after = "" }) => [key, after]));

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

  const together = steps.filter(({ key }) => !PLACE_KEYS.includes(key) && !isFirstBootKey(key));
  const advanced = together.filter((step) => !isConfigField(step));
  return reconfigure(context, {
    fields: configFields(together.filter(isConfigField), live.settings, context.machine),
    extraConfig: valuesAfter(advanced),
  });
}

export function configFields(
  changes: readonly Change[],
  current: Values,
  hardware: Hardware,
): Fields<"VirtualMachineConfigSpec"> {
  const wanted = Object.fromEntries(changes.map(({ key, after }) => [key, after ?? CONFIG_FIELDS[key]]));
  const { name, diskUuidEnabled, efiSecureBootEnabled, bootOrder, ...plain } = wanted;
  // A template's two cores per socket must not stand in the way of three CPUs.
  const splitsSocket = Number(plain.numCPUs ?? 0) % Number(current.numCoresPerSocket ?? 1) !== 0;
  const bootOptions = data("VirtualMachineBootOptions", {
    efiSecureBootEnabled,
    bootOrder: bootOrder === undefined ? undefined : bootDevices(bootOrder, hardware),
  });
  return {
    numCoresPerSocket: splitsSocket ? 1 : undefined,
    ...plain,
    name: name && escapeName(name),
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
  if (!spec || mark === undefined) {
    return writeMark(context, key, undefined, isFirstBootKey(key) ? clearedGuestinfo([key]) : {});
  }
  if (key === "cloudInit") return writeMark(context, key, mark, cloudInitSettings(spec, machine, mark, env));
  if (key === "ignition") return writeMark(context, key, mark, ignitionSettings(spec, machine, env));
  await customize(context);
  return writeMark(await reread(context), key, mark, {});
}

function writeMark(
  context: VmWriteContext,
  key: string,
  mark: string | undefined,
  extraConfig: Values,
): Promise<void> {
  const record = recordOf(context);
  const { [key]: _earlier, ...others } = record.marks;
  return reconfigure(context, {
    // cloud-init would prefer the OVF data of a template that came as an OVA.
    fields: { vAppConfigRemoved: (key === "cloudInit" && record.creatingOn !== undefined) || undefined },
    extraConfig,
    record: { ...record, marks: mark === undefined ? others : { ...others, [key]: mark } },
  });
}

async function customize(context: VmWriteContext): Promise<void> {
  const { reader, machine, spec: vm, env } = context;
  if (!vm?.vsphere?.customize) return;
  const { spec, secrets } = customizationOf(vm.vsphere.customize, vm, machine, env);
  const call = { method: "CustomizeVM_Task", target: machine.ref, args: { spec }, secrets } as const;
  try {
    await reader.client.runTask(call);
  } catch (error) {
    // Left by a run that was killed before it could note it, or by an earlier version of the stack.
    if (!isFault(error, "CustomizationPending")) throw error;
    await reconfigure(context, { extraConfig: { [PENDING_CUSTOMIZATION_KEY]: "" } });
    await reader.client.runTask(call);
  }
}

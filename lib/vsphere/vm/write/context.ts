import type { Job } from "../../../kinds/guest/driver";
import { PlatformError } from "../../../engine/faults";
import type { ObservedVm } from "../../../kinds/guest/observed";
import type { Values, VmRecord } from "../../../kinds/guest/record";
import type { Environment } from "../../../spec/secret";
import type { VmSpec } from "../../../kinds/guest/spec";
import { anyString, data, type DataObject, type Fields } from "../../data";
import { GUESTINFO_KEYS } from "../keys";
import type { SlottedDevice } from "../read/hardware";
import type { Machine } from "../read/machine";
import type { VmReader } from "../read/reader";
import type { Site } from "../read/site";
import { recordSettings } from "../volumes";
import { DeviceChanges } from "./device-changes";
import { answerQuestion } from "./questions";

/** What a write to one VM needs. `machine` is the reading that its steps were planned from. */
export interface VmWriteContext {
  readonly reader: VmReader;
  readonly site: Site;
  readonly env: Environment;
  readonly machine: Machine;
  readonly live: ObservedVm;
  readonly spec?: VmSpec;
  readonly permit: Job["permit"];
  readonly warn: Job["warn"];
}

interface Reconfiguration {
  readonly fields?: Fields<"VirtualMachineConfigSpec">;
  readonly devices?: DeviceChanges;
  /** An empty value deletes its key. */
  readonly extraConfig?: Values;
  readonly record?: VmRecord;
}

export function configSpec(
  { fields, devices, extraConfig, record }: Reconfiguration,
  machine?: Machine,
): DataObject {
  const options = Object.entries({ ...extraConfig, ...(record && recordSettings(record, machine)) });
  return data("VirtualMachineConfigSpec", {
    ...fields,
    changeVersion: machine?.version,
    deviceChange: devices?.list,
    extraConfig: options.map(([key, value]) => data("OptionValue", { key, value: anyString(value) })),
  });
}

/** vSphere refuses it if the VM has changed since it was read. */
export async function reconfigure(
  { reader, machine }: Pick<VmWriteContext, "reader" | "machine">,
  changes: Reconfiguration,
): Promise<void> {
  const mayEject = changes.devices?.ejects && machine.power === "poweredOn";
  await reader.client.runTask({
    method: "ReconfigVM_Task",
    target: machine.ref,
    args: { spec: configSpec(changes, machine) },
    whileRunning: mayEject ? () => answerQuestion(reader.client, machine, true) : undefined,
    // It may hold a password's hash, or the values of a template's Secrets.
    secrets: Object.values(GUESTINFO_KEYS)
      .flat()
      .flatMap((key) => changes.extraConfig?.[key] ?? []),
  });
}

export function deviceChangesFor({ machine, site }: VmWriteContext): DeviceChanges {
  return new DeviceChanges({
    hardware: machine,
    site,
    host: site.get(machine.host),
    guestId: machine.config.guestId,
    isRunning: machine.power === "poweredOn",
  });
}

/** The same context, with the VM as it is after a write of ours. */
export async function reread(context: VmWriteContext): Promise<VmWriteContext> {
  const machine = await context.reader.again(context.machine);
  return { ...context, machine, live: await context.reader.observe(machine) };
}

export function changedMeanwhile({ name }: { readonly name: string }): PlatformError {
  const summary = `The VM ${name} has changed since it was read.`;
  return new PlatformError("conflict", { code: "vm-changed", summary });
}

export function recordOf({ live }: VmWriteContext): VmRecord {
  if (!live.record) throw changedMeanwhile(live);
  return live.record;
}

export function inSlot<Device extends SlottedDevice>(devices: readonly Device[], slot: string): Device {
  const device = devices.find((each) => each.slot === slot);
  if (!device) throw new Error(`a step names ${slot}, which the VM that it was planned from lacks`);
  return device;
}

import { applyChanges } from "../../../kinds/guest/diff";
import type { ObservedVm } from "../../../kinds/guest/observed";
import type { Values } from "../../../kinds/guest/record";
import type { VmSpec } from "../../../kinds/guest/spec";
import type { Step } from "../../../kinds/guest/step";
import type { VmPlan } from "../../../kinds/guest/vm-plan";
import type { DeviceKind } from "../../../slots/bus";
import { type Diagnostic, isSlotwiseError } from "../../../spec/diagnostic";

/** One changed VM, as the checks see it. */
export interface CheckedVm {
  readonly plan: VmPlan;
  readonly path: string;
  readonly spec?: VmSpec;
  /** The VM as observed. For a clone, its template, if that exists yet. */
  readonly live?: ObservedVm;
  /** The node that it ends up on. */
  readonly node: string;
}

export interface WrittenDevice {
  readonly kind: DeviceKind;
  readonly name: string;
  readonly isAdded?: boolean;
  /** Also empty for a device of a template that does not exist yet. */
  readonly before: Values;
  /** Empty for a device that is removed. */
  readonly after: Values;
}

/** The device that a step adds, changes or removes, with its options. */
export function writtenDevice(step: Step, { live }: CheckedVm): WrittenDevice[] {
  if (step.type === "create")
    return step.defaultNic ? [{ kind: "nic", name: "default", before: {}, after: step.defaultNic }] : [];
  if (step.type !== "add-device" && step.type !== "update-device" && step.type !== "remove-device") return [];
  const before = live?.devices.find(({ slot }) => slot === step.slot)?.options ?? {};
  const device = { kind: step.kind, name: step.name, before };
  if (step.type === "add-device") return [{ ...device, isAdded: true, after: step.options }];
  return [{ ...device, after: step.type === "update-device" ? applyChanges(before, step.changes) : {} }];
}

/** A PCI or USB device that is given by its place on one node, and not by a mapping. */
export const isRawDevice = ({ host }: Values): boolean => host !== undefined && host !== "spice";

/** The devices that a new or migrating VM takes to its node as they are. */
export function carriedDevices({ plan, live, node }: CheckedVm): WrittenDevice[] {
  if (!live || (live.node === node && plan.action !== "create")) return [];
  return live.devices
    .filter(
      ({ kind, slot }) =>
        kind !== "cdrom" && !plan.steps.some((step) => "slot" in step && step.slot === slot),
    )
    .map(({ kind, slot, options }) => {
      const name = plan.slots.find((row) => row.slot === slot)?.name ?? slot;
      return { kind, name, before: options, after: options };
    });
}

/** What goes wrong when a step of the apply is tried now. */
export function diagnosticsOf(attempt: () => unknown): readonly Diagnostic[] {
  try {
    attempt();
    return [];
  } catch (cause) {
    if (isSlotwiseError(cause)) return cause.diagnostics;
    throw cause;
  }
}

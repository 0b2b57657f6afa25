import { applyChanges } from "../../../kinds/guest/diff";
import type { ObservedVm } from "../../../kinds/guest/observed";
import { bareVm, foresee } from "../../../kinds/guest/plan/create";
import type { VmPlatform } from "../../../kinds/guest/platform";
import type { Values } from "../../../kinds/guest/record";
import { guestsOf, type VmSpec } from "../../../kinds/guest/spec";
import type { Step, StepOf } from "../../../kinds/guest/step";
import type { VmPlan } from "../../../kinds/guest/vm-plan";
import type { Sort } from "../../../kinds/guest/words";
import type { DeviceKind } from "../../../slots/bus";
import type { ClusterSpec } from "../../../spec/cluster";
import { type Diagnostic, type Finding, isSlotwiseError } from "../../../spec/diagnostic";
import { type Hardware, hardwareAfter } from "../rules/hardware";

/** One changed VM, as the checks see it. */
export interface CheckedVm extends Sort {
  readonly plan: VmPlan;
  readonly path: string;
  readonly spec?: VmSpec;
  /** The VM as observed. For a clone, its template, if that exists yet. */
  readonly live?: ObservedVm;
  /** The same, or a forecast of a template that this run makes. */
  readonly base?: ObservedVm;
  readonly create?: StepOf<"create">;
  /** The node that it ends up on. */
  readonly node: string;
  readonly after: Hardware;
  /** It is started there, or arrives there running. */
  readonly runsAnew: boolean;
}

export type Problem = Finding | Diagnostic | undefined;

export function checkedVms(
  cluster: ClusterSpec,
  plans: readonly VmPlan[],
  observed: readonly ObservedVm[],
  platform: VmPlatform,
): CheckedVm[] {
  const specs = new Map(guestsOf(cluster).map((spec) => [spec.key, spec]));
  const byId = new Map(observed.map((vm) => [vm.id, vm]));
  const templates = new Map(
    plans.filter(({ key }) => specs.get(key)?.isTemplate).map((plan) => [plan.id, plan]),
  );
  const forecast = (id: string | undefined): ObservedVm | undefined => {
    const { key = "", steps = [] } = templates.get(id) ?? {};
    const [[first], spec] = [steps, specs.get(key)];
    const before =
      first?.type === "create" && spec
        ? bareVm(first, { platform, spec }, forecast(first.template?.id))
        : byId.get(id ?? "");
    return before && steps.length > 0 ? foresee(before, steps) : before;
  };
  return plans.map((plan) => {
    const { key, steps } = plan;
    const spec = specs.get(key);
    const create = steps.find((step) => step.type === "create");
    const migration = steps.find((step) => step.type === "migrate");
    const live = byId.get((create ? create.template?.id : plan.id) ?? "");
    const base = create ? forecast(create.template?.id) : live;
    return {
      plan,
      spec,
      isContainer: platform.isContainer,
      path: spec?.path ?? `${cluster.path}/${key}`,
      live,
      base,
      create,
      node: migration?.after ?? plan.node ?? "",
      after: hardwareAfter(base, steps),
      runsAnew: steps.some(({ type }) => type === "start") || isDoneRunning(plan, migration),
    };
  });
}

/** Whether the VM runs while this step is done. */
export function isDoneRunning({ running, steps }: VmPlan, step: Step | undefined): boolean {
  return (
    step !== undefined &&
    running === true &&
    !steps.slice(0, steps.indexOf(step)).some(({ type }) => type === "shutdown")
  );
}

export const useOneOf = (names: readonly string[]): string | undefined =>
  names.length > 0 ? `Use one of ${names.join(", ")}.` : undefined;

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

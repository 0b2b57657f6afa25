import type { Task } from "../../../engine/kind";
import { isOwnedBy, type Located } from "../../../engine/observed";
import { sameDevice } from "../../../slots/bus";
import type { ClusterSpec } from "../../../spec/cluster";
import { declaredDevices } from "../declared";
import { imageOrigin } from "../image";
import type { ObservedVm, VmInventory } from "../observed";
import type { VmPlatform } from "../platform";
import type { RecordedDevice, VmRecord } from "../record";
import type { VmSpec } from "../spec";
import type { Checkpoint } from "../step";
import type { VmPlan } from "../vm-plan";
import { blankRecord, planCreation, templateSource } from "./create";
import type { PlanVmInput, VmWork } from "./input";
import { planPruning, planRemoval } from "./leave";
import { NO_ORIGIN, planConclusion } from "./rebuild-run";
import { planVm } from "./vm";

export type VmTask =
  | DeclaredTask
  | (GuestTask & { readonly goal: "destroy" | "prune" | "conclude"; readonly revision?: string });

interface GuestTask extends Task<VmSpec> {
  /** What this run has passed, or passes over. The cluster cannot tell, so the driver adds to it as it goes. */
  readonly passed?: Set<Checkpoint>;
}

export interface DeclaredTask extends GuestTask {
  readonly goal: "declared";
  readonly input: Omit<PlanVmInput, "locked" | "mayEraseFile">;
  readonly template?: ObservedVm;
  /** For a VM that has yet to be made. */
  readonly newId?: string;
}

export interface VmTypes {
  readonly spec: VmSpec;
  readonly live: ObservedVm;
  readonly inventory: VmInventory;
  readonly plan: VmPlan;
  readonly task: VmTask;
}

export function withTemplate(task: DeclaredTask, template: ObservedVm): DeclaredTask {
  const { source } = task.input.spec;
  return {
    ...task,
    template,
    input: { ...task.input, source: templateSource(template, "linked" in source && source.linked) },
  };
}

export function planVmTask(
  platform: VmPlatform,
  task: VmTask,
  live: ObservedVm | undefined,
  mayEraseFile: (file: Located) => boolean,
): VmWork {
  const { goal, intent, passed } = task;
  if (goal !== "declared") {
    if (!live?.record) throw new Error(`Cannot ${goal} a VM without a record`);
    const plan = { destroy: planRemoval, prune: planPruning, conclude: planConclusion }[goal];
    return plan({ ...intent, platform, mayEraseFile, passed, revision: task.revision }, live, live.record);
  }
  const input = { ...task.input, locked: intent.locked, mayEraseFile, passed };
  const work = live
    ? planVm(input, live, isOwnedBy(live, input.owner) ? live.record : adoptionRecord(input, live))
    : planCreation(input, task.newId ?? "", task.template);
  const needsConclusion = input.rebuildRun !== undefined || live?.record?.rebuild?.open;
  const isAwaited = input.spec.waitFor !== undefined || (live?.isBeingSetUp && live.running);
  return { ...work, needsConclusion, isAwaited };
}

/** A record from another owner, or from the source of a copy, still tells which device had which name. */
function adoptionRecord(input: PlanVmInput, vm: ObservedVm): VmRecord {
  const declared = declaredDevices(input.spec, input.platform, true);
  const named = <Entry extends RecordedDevice>(entries: readonly Entry[] = []): Entry[] =>
    entries
      .filter((entry) =>
        declared.some((device) => sameDevice(device, entry) && (device.pin ?? entry.slot) === entry.slot),
      )
      .map((entry) => ({ ...entry, managed: [] }));
  const disks = named(vm.record?.disks).filter(({ id, volume }) =>
    vm.disks.some((disk) => disk.serial === id || disk.volume === volume),
  );
  // A protected disk that is not adopted stays in the record, as a stray. If it cannot, the VM has its protection.
  const left = (vm.record?.disks ?? []).filter(
    (each) => each.preventDestroy && !disks.some(({ name }) => name === each.name),
  );
  const strays = left.filter(
    (each) => !declared.some((device) => sameDevice(device, each) || device.pin === each.slot),
  );
  const preventDestroy = vm.record?.preventDestroy || strays.length < left.length;
  return {
    ...blankRecord(input, vm.id),
    adopted: true,
    preventDestroy,
    disks: [...disks, ...strays],
    devices: named(vm.record?.devices),
  };
}

export function originOf({ source }: VmSpec, { images }: ClusterSpec, recorded?: string): string {
  switch (source.kind) {
    case "blank":
      return NO_ORIGIN;
    case "template":
      return `template ${source.template}`;
    case "vm":
      return `template ${source.key}`;
    case "archive":
      return `template ${source.volume.replace(/^.*[:/]/, "")}`;
    case "image": {
      const image = images.find(({ key }) => key === source.key);
      return image ? imageOrigin(image, recorded) : "image";
    }
  }
}

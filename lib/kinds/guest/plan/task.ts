import { sameDevice } from "../../../slots/bus";
import type { ClusterSpec } from "../../../spec/cluster";
import { error } from "../../../spec/diagnostic";
import type { VmSpec } from "../spec";
import { blankRecord, planCreation, templateSource } from "./create";
import { declaredDevices } from "../declared";
import { type PlanErasureInput, planDestroy, planPrune } from "./erase";
import { type Intent, objections, targetsOf, type Usage } from "../gate";
import { imageOrigin } from "../image";
import type { ObservedVm } from "../observed";
import { isOwnedBy } from "../../../engine/ownership";
import { planConclusion } from "./rebuild-run";
import type { RecordedDevice, VmRecord } from "../record";
import type { PlanVmInput, VmWork } from "./input";
import { planVm } from "./vm";

/** What is to become of one VM. The executor plans it again from this after every write. */
export type Task = DeclaredTask | ErasureTask | Conclusion;

interface ErasureTask {
  readonly goal: "destroy" | "prune";
  readonly subject: PlanErasureInput;
  readonly intent: Intent;
}

/** Closes the mark that `--rebuild` has left. */
interface Conclusion {
  readonly goal: "conclude";
  readonly intent: Intent;
}

export interface DeclaredTask {
  readonly goal: "declared";
  readonly subject: PlanVmInput;
  readonly intent: Intent;
  readonly template?: ObservedVm;
}

export function withTemplate(task: DeclaredTask, template: ObservedVm): DeclaredTask {
  const { source } = task.subject.spec;
  return {
    ...task,
    template,
    subject: { ...task.subject, source: templateSource(template, "linked" in source && source.linked) },
  };
}

/** `vm` is the live VM, or the id for one that has yet to be made. Without `usage`, the gate asks all but that. */
export function planTask(task: Task, vm: ObservedVm | string, usage?: Usage): VmWork {
  if (typeof vm === "string") {
    if (task.goal === "declared") return planCreation(task.subject, vm, task.template);
    throw new Error(`Cannot ${task.goal} a VM that does not exist`);
  }
  const work = planExisting(task, vm);
  const { steps } = work.plan;
  // A record that the plan begins with is the one that its other steps rest on.
  const record = steps[0]?.type === "record" ? steps[0].record : vm.record;
  if (!record || steps.length === 0) return work;
  const { intent } = task;
  const refusals = objections({ steps, live: vm, record, intent, usage });
  return {
    ...work,
    diagnostics: [...refusals.map((each) => error({ path: intent.path, ...each })), ...work.diagnostics],
    erases: targetsOf(steps, vm, record),
  };
}

function planExisting(task: Task, vm: ObservedVm): VmWork {
  if (task.goal === "declared") {
    const { subject } = task;
    return planVm(subject, vm, isOwnedBy(vm, subject.owner) ? vm.record : adoptionRecord(subject, vm));
  }
  if (!vm.record) throw new Error(`Cannot ${task.goal} a VM without a record`);
  if (task.goal === "conclude") return planConclusion(vm, vm.record);
  return (task.goal === "destroy" ? planDestroy : planPrune)(task.subject, vm, vm.record);
}

/** A record from another owner, or from the source of a copy, still tells which device had which name. */
function adoptionRecord(subject: PlanVmInput, vm: ObservedVm): VmRecord {
  const declared = declaredDevices(subject.spec, subject.platform, true);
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
    ...blankRecord(subject, vm.id),
    adopted: true,
    preventDestroy,
    disks: [...disks, ...strays],
    devices: named(vm.record?.devices),
  };
}

export function originOf({ source }: VmSpec, { images }: ClusterSpec, recorded?: string): string {
  switch (source.kind) {
    case "blank":
      return "nothing";
    case "template":
      return `template ${source.template}`;
    case "vm":
      return `template ${source.key}`;
    case "image": {
      const image = images.find(({ key }) => key === source.key);
      return image ? imageOrigin(image, recorded) : "image";
    }
  }
}

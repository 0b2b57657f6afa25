import type { PlannedCluster } from "./planner";
import type { Usage } from "../kinds/guest/gate";
import { dependenciesFirst } from "./order";
import type { VmPlan } from "./plan";
import type { Task } from "../kinds/guest/plan/task";
import type { VmSpec } from "../kinds/guest/spec";

export const restarts = (vm: VmPlan): boolean =>
  vm.steps.some((step) => step.type === "shutdown") && vm.steps.some((step) => step.type === "start");

export const specOf = (task: Task | undefined): VmSpec | undefined =>
  task?.goal === "declared" ? task.subject.spec : undefined;

/** Each VM with the keys that it waits for, in an order in which those come first. */
export function schedule(planned: PlannedCluster, usage: Usage | undefined): [VmPlan, string[]][] {
  const { plan, tasks, resuming, templates, erases } = planned;
  const byKey = new Map(plan.vms.map((vm) => [vm.key, vm]));
  const destroyedById = new Map(
    plan.vms.filter((vm) => vm.action === "destroy").map((vm) => [vm.id, vm.key]),
  );
  const usersOf = ({ key }: VmPlan): string[] =>
    (erases.get(key) ?? [])
      .flatMap(({ volume }) => usage?.uses.get(volume) ?? [])
      .flatMap(({ guestId }) => destroyedById.get(guestId) ?? [])
      .filter((user) => user !== key);
  const destroyedClones = plan.vms
    .filter((vm) => vm.action === "destroy" && !templates.has(vm.key))
    .map((vm) => vm.key);
  const declaredBefore = (vm: VmPlan): readonly string[] => {
    if (vm.action !== "destroy") return specOf(tasks.get(vm.key))?.after ?? [];
    return [...usersOf(vm), ...(templates.has(vm.key) ? destroyedClones : [])];
  };
  // A VM that an earlier run left down comes back before another goes down.
  const resumingFirst = plan.vms.toSorted(
    (a, b) => Number(resuming.has(b.key)) - Number(resuming.has(a.key)),
  );
  const ordered = dependenciesFirst(resumingFirst, (vm) =>
    declaredBefore(vm).flatMap((key) => byKey.get(key) ?? []),
  );

  // One at a time within a fleet. VMs in no fleet take turns too, since they may well form a cluster.
  const lastRestarted = new Map<string | undefined, string>();
  return ordered.map((vm) => {
    if (!restarts(vm) && !resuming.has(vm.key)) return [vm, [...declaredBefore(vm)]];
    const fleet = specOf(tasks.get(vm.key))?.fleet;
    const previous = lastRestarted.get(fleet);
    lastRestarted.set(fleet, vm.key);
    return [vm, previous === undefined ? [...declaredBefore(vm)] : [...declaredBefore(vm), previous]];
  });
}

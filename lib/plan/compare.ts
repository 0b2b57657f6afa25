import { describeStep } from "./describe";
import type { ClusterPlan, VmPlan } from "./plan";
import { isBookkeeping, type Step } from "./step";

/**
 * How a fresh plan differs from a saved one, in words. Empty if the saved one still stands.
 * Steps carry the values that they start from, so they are their own fingerprint.
 */
export function planDrift(saved: ClusterPlan, fresh: ClusterPlan): string[] {
  const before = new Map(saved.vms.map((vm) => [vm.key, vm]));
  const after = new Map(fresh.vms.map((vm) => [vm.key, vm]));
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((key) => {
    const [was, is] = [before.get(key), after.get(key)];
    const [planned, needed] = [substanceOf(was), substanceOf(is)];
    const isAnother =
      planned.size > 0 && was?.action !== "create" && is?.id !== undefined && is.id !== was?.id;
    return [
      ...(isAnother ? [`it is now VM ${is.id}, not ${was?.id}`] : []),
      ...[...needed]
        .filter(([substance]) => !planned.has(substance))
        .map(([, step]) => `now needs "${describeStep(step)}"`),
      ...[...planned]
        .filter(([substance]) => !needed.has(substance))
        .map(([, step]) => `no longer needs "${describeStep(step)}"`),
    ].map((drift) => `${key}: ${drift}`);
  });
}

function substanceOf(vm: VmPlan | undefined): Map<string, Step> {
  const steps = vm?.steps.filter((step) => !isBookkeeping(step)) ?? [];
  return new Map(steps.map((step) => [JSON.stringify(substance(step), sortKeys), step]));
}

/** Leaves out what may move without harm: a free id or slot that was taken since, and others' volumes. */
function substance(step: Step): object {
  if (step.type === "create")
    return { ...step, id: undefined, record: undefined, template: step.template?.name };
  if (step.type === "record") return { reasons: step.reasons };
  if (step.type === "add-disk") return { ...step, slot: undefined, entry: undefined };
  if (step.type === "attach-disk" || step.type === "add-device") return { ...step, slot: undefined };
  return step.type === "destroy" ? { erases: step.volumes.map(({ volume }) => volume).toSorted() } : step;
}

function sortKeys(_key: string, value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1)));
}

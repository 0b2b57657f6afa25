import type { VmPlan } from "../plan/plan";
import type { Platform } from "../plan/platform";
import { isArrival, isDeparture, type Step } from "../plan/step";

/**
 * The first of a VM's fresh steps that the reviewed plan does not cover, if any. Steps are matched by what
 * they aim at, so a CSI attach or a backup in between stops nothing, while any new kind of work does.
 */
export function unapprovedStep(
  reviewed: VmPlan,
  fresh: VmPlan,
  platform: Platform,
  isCreating: boolean,
): Step | undefined {
  const goals = new Set(reviewed.steps.flatMap(goalsOf));
  return fresh.steps.find((step) => {
    if (step.hazard === undefined && (isCreating || isSideEffect(step, goals, platform))) return false;
    return !goalsOf(step).every((goal) => goals.has(goal));
  });
}

function goalsOf(step: Step): string[] {
  if (isDeparture(step)) return [`take off ${"kind" in step ? step.kind : "disk"} ${step.name}`];
  if (
    isArrival(step) ||
    step.type === "update-device" ||
    step.type === "grow-disk" ||
    step.type === "move-disk"
  ) {
    return [`set up ${"kind" in step ? step.kind : "disk"} ${step.name}`];
  }
  if (step.type === "set") return [`set ${step.key}`];
  if (step.type === "erase-disk") return [`erase ${step.volume}`];
  if (step.type === "destroy") return ["destroy", ...step.volumes.map(({ volume }) => `erase ${volume}`)];
  return [step.type];
}

/** Work that our own steps cause, and that could not be shown ahead. */
function isSideEffect(step: Step, goals: ReadonlySet<string>, platform: Platform): boolean {
  if (step.type === "record" || step.type === "tidy") return true;
  // Adding or removing a device can edit the boot order.
  if (step.type === "set") return platform.phaseOf(step) === "after-devices";
  // A migration takes local media out.
  return step.type === "update-device" && step.kind === "cdrom" && goals.has("migrate");
}

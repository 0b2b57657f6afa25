import type { Terms } from "../../engine/approval";
import { labelOf } from "../../engine/observed";
import type { ObservedVm } from "./observed";
import type { VmPlatform } from "./platform";
import type { Step } from "./step";

/* What approving each of a VM's steps permits. */

export function termsOf(step: Step): Terms {
  const device = "name" in step ? `${"kind" in step ? step.kind : "disk"} ${step.name}` : "";
  const configure = `configure ${device}`;
  switch (step.type) {
    case "create":
      return {
        does: ["create"],
        values: { ...step, id: undefined, record: undefined, template: step.template?.name },
      };
    case "record":
      return { does: step.claims ?? [], values: { reasons: step.reasons } };
    case "set":
      return { does: [`set ${step.key}`], values: step };
    case "add-disk":
      return {
        does: [`make ${device}`],
        implies: [`attach ${device}`, `grow ${device}`, configure],
        values: { ...step, slot: undefined, entry: undefined },
      };
    case "attach-disk":
    case "add-device":
      return { does: [`attach ${device}`], implies: [configure], values: { ...step, slot: undefined } };
    case "update-device":
      return { does: [configure], values: step };
    case "grow-disk":
      return { does: [`grow ${device}`], implies: [configure], values: step };
    case "move-disk":
      return {
        does: [`move ${device} from ${step.before} to ${step.after}`],
        implies: [configure],
        values: step,
      };
    case "detach-disk":
    case "remove-device":
      return { does: [`take off ${device}`], values: step };
    case "erase-disk":
      return { does: [`erase ${step.volume} as ${device}`], values: { ...step, id: undefined } };
    case "erase-file":
      return { does: [`erase ${labelOf(step)}`], files: [step], values: step };
    case "destroy": {
      const erases = [...step.volumes.map(({ volume }) => volume), ...step.files.map(labelOf)].toSorted();
      return {
        does: ["destroy", ...erases.map((each) => `erase ${each}`)],
        files: step.files,
        values: { erases },
      };
    }
    case "await-return":
      return { does: [], values: { type: step.type } };
    case "tidy":
      return { does: [], values: step };
    case "hook":
      return { does: [`run ${step.hook}`], values: step };
    case "release":
    case "migrate":
    case "shutdown":
    case "start":
      return { does: [step.type], values: step };
  }
}

export function tolerates(
  platform: VmPlatform,
  reviewed: readonly Step[],
  step: Step,
  live: ObservedVm | undefined,
): boolean {
  // Adding or removing a device can edit the boot order.
  if (step.type === "set" && platform.phaseOf(step) === "after-devices") return true;
  // The shutdown of a run that was cut off may have ended only since the plan.
  if (step.type === "start" && live?.record?.resume) return true;
  // A new VM's plan is a forecast, and the VM holds nothing yet.
  const isNew = !live || live.record?.creatingOn !== undefined;
  if (isNew && step.hazard === undefined && step.type !== "erase-file") return true;
  return (
    reviewed.some(({ type }) => type === "migrate") &&
    reviewed.some((each) => isSameAfterMigration(each, step))
  );
}

/** A migration renames volumes, and may put them on another storage. */
function isSameAfterMigration(reviewed: Step, step: Step): boolean {
  if (reviewed.type === "move-disk" && step.type === "move-disk")
    return reviewed.name === step.name && reviewed.after === step.after;
  if (reviewed.type === "erase-disk" && step.type === "erase-disk")
    return step.id !== undefined && reviewed.id === step.id;
  // It also takes local media out.
  return step.type === "update-device" && step.kind === "cdrom";
}

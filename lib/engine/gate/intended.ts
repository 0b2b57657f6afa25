import type { Finding } from "../../spec/diagnostic";
import { BOOT_DISK } from "../../kinds/guest/spec";
import { isApproved } from "../approval";
import { describeStep } from "../../kinds/guest/describe";
import type { Step } from "../../kinds/guest/step";
import { erasesOldBootDisk, type Question } from "../../kinds/guest/gate/question";

export function unfinishedProgram(step: Step): Finding {
  return {
    code: "program-unfinished",
    summary: `The program ended before its app.synth(), so it may remove nothing, and this plan would ${describeStep(step)}.`,
    fix: "Mend whatever stopped it.",
  };
}

/** The program ran to its end, the reviewed plan listed this very thing, and consent was given. */
export function unintended({ step, live, record, matches, intent, now }: Question): Finding[] {
  // Making a VM takes such steps too, and a migration removes nothing.
  const isRemoval = step.type === "destroy" || (step.type !== "migrate" && record.creatingOn === undefined);
  if (intent.isUnfinished && isRemoval) return [unfinishedProgram(step)];
  if (!now) return [];

  const { plan, hasConsent } = now.review;
  const oldBoot = step.type === "add-disk" ? matches.replaced : undefined;
  // Writing over a slot is approved only as the way to erasing what is in it.
  const erasure: Step | undefined = oldBoot && {
    type: "erase-disk",
    name: BOOT_DISK,
    id: live.record?.replaced?.id,
    volume: oldBoot.volume,
    effect: "live",
    hazard: "data-loss",
  };
  const steps = erasure ? [step, erasure] : [step];
  const isThisVm = plan.action === "create" || plan.id === live.id;
  const unlisted = steps.find((each) => !isThisVm || !isApproved(plan, each, live));
  if (unlisted) {
    const summary = `The VM has changed since the plan, which did not list "${describeStep(unlisted)}".`;
    return [{ code: "vm-changed", summary, fix: "Plan again." }];
  }
  const losesData = (each: Step): boolean =>
    each.type === "destroy" || each.hazard === "data-loss" || erasesOldBootDisk(each, record);
  if (hasConsent || !steps.some(losesData)) return [];
  const summary = "This erases data, which needs consent by name.";
  return [{ code: "consent-missing", summary, fix: "To go ahead, add --allow data-loss." }];
}

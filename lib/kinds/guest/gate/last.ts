import type { Intent } from "../../../engine/gate/erasure";
import type { Finding } from "../../../spec/diagnostic";
import { isBootDisk } from "../declared";
import type { ObservedVm } from "../observed";
import { wantedPower } from "../plan/sequence";
import { awaitsGuest, replacedDisks, type VmRecord } from "../record";
import type { VmSpec } from "../spec";
import { erasesOldBootDisk, isKeptBootDisk, type Question } from "./question";

/** Whether the old boot disk has to stay until the guest answers. */
export function needsAnswer(live: ObservedVm, record: VmRecord, { spec, allow }: Intent<VmSpec>): boolean {
  const isToBeStopped = spec && wantedPower(spec, record, live) === "stopped";
  return (
    replacedDisks(record).some((each) => each.answered && awaitsGuest(each)) &&
    !isToBeStopped &&
    !allow.includes("no-answer")
  );
}

export const NO_ANSWER = "Its guest answered before the rebuild, and does not now";

export function notBack(volume: string, why: string): Finding {
  return {
    code: "not-back-up",
    summary: `${why}, so its old boot disk ${volume} is kept.`,
    fix:
      "Check its console, and apply again once it is up. Or state another template or image, and --rebuild it. " +
      "If it is up and has no agent, add --allow no-answer. To stop waiting and keep the old disk, state preventDestroy.",
  };
}

/** What replaces it is in place and, where it should run, is up. In a plan, the steps before it see to that. */
export function prematurity({ step, live, record, matches, intent, now }: Question): Finding[] {
  if (!now || step.type !== "erase-disk" || !erasesOldBootDisk(step, record)) return [];
  const boot = matches.disks.find(({ entry }) => isBootDisk(entry));
  if (!boot?.attached || boot.entry.isNew) return [notBack(step.volume, "Its new boot disk is not in place")];

  // A prune may come long after the rebuild, whatever the guest does by then.
  if (isKeptBootDisk(step, record)) return [];
  const mustAnswer = needsAnswer(live, record, intent);
  const shouldRun = mustAnswer || (intent.spec && wantedPower(intent.spec, record, live) === "running");
  if (shouldRun && !live.running) return [notBack(step.volume, "It is not running")];
  return mustAnswer && !now.isUp ? [notBack(step.volume, NO_ANSWER)] : [];
}

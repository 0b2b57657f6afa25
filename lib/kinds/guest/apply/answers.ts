import type { Assignment } from "../../../engine/driver";
import { PlatformError } from "../../../engine/faults";
import { pollUntil } from "../../../engine/poll";
import { error, isSlotwiseError, SlotwiseError } from "../../../spec/diagnostic";
import type { VmDriver } from "../driver";
import { needsAnswer, NO_ANSWER, notBack } from "../gate/last";
import type { ObservedVm } from "../observed";
import type { VmTypes } from "../plan/task";
import { waitForAddresses } from "./addresses";

const BACK_UP_TIMEOUT_SECONDS = 600;

const PROBES = 3;
const PROBE_PAUSE_MS = 1000;

/** A refusal, as for want of an agent or a privilege, is a no. */
export async function guestAnswers(driver: VmDriver, id: string): Promise<"yes" | "no" | "unknown"> {
  for (let probe = 1; ; probe++) {
    try {
      const live = await driver.read(id);
      const report = live?.running ? await driver.guestReport(live) : undefined;
      if (!report?.isUnknown) return report && report.nics.length > 0 ? "yes" : "no";
    } catch (cause) {
      if (!isSlotwiseError(cause)) throw cause;
      if (!(cause instanceof PlatformError) || cause.kind === "failed") return "no";
    }
    if (probe === PROBES) return "unknown";
    await driver.pause(PROBE_PAUSE_MS);
  }
}

function awaitAnswer(driver: VmDriver, live: ObservedVm, signal?: AbortSignal): ReturnType<typeof pollUntil> {
  const deadline = { timeoutSeconds: BACK_UP_TIMEOUT_SECONDS, signal };
  return pollUntil(driver, deadline, async () => (await driver.guestReport(live)).nics.length > 0);
}

/** Gives the guest time to come back before its old boot disk goes. Returns false if it was interrupted. */
export async function awaitRebuilt(
  driver: VmDriver,
  live: ObservedVm,
  oldVolume: string,
  assignment: Assignment<VmTypes>,
): Promise<boolean> {
  const { task, reviewed, signal, tell } = assignment;
  const { intent } = task;
  if (!live.record) return true;
  const isWaived = intent.allow.includes("no-answer");
  if (!live.running) {
    // Unless this run has made its disk, it may have been stopped because its set-up failed.
    const isJustMade = reviewed.steps.some((step) => step.type === "add-disk" && step.source);
    if (!live.isBeingSetUp || isJustMade || isWaived) return true;
    throw new SlotwiseError(notBack(oldVolume, "No run has seen its new guest finish its set-up"));
  }
  try {
    if (isWaived) return !live.isBeingSetUp || (await driver.awaitSetUp?.(live, assignment)) !== false;
    if (!(await waitForAddresses(driver, live, assignment))) return false;
    if (!needsAnswer(live, live.record, intent)) return true;
    tell("waiting for the guest to come back");
    // After a time-out it is for the gate to say no.
    return (await awaitAnswer(driver, live, signal)) !== "interrupted";
  } catch (cause) {
    if (!isSlotwiseError(cause)) throw cause;
    const kept = error(notBack(oldVolume, "The guest is not known to be back"));
    throw new SlotwiseError([...cause.diagnostics, kept], { cause });
  }
}

/** For an old boot disk that is kept. No erasure follows, at which the gate would say that the guest is not back. */
export async function awaitRebuiltOrFail(
  driver: VmDriver,
  live: ObservedVm,
  oldVolume: string,
  assignment: Assignment<VmTypes>,
): Promise<boolean> {
  if (!(await awaitRebuilt(driver, live, oldVolume, assignment))) return false;
  const mustAnswer = live.record && needsAnswer(live, live.record, assignment.task.intent);
  if (mustAnswer && (await guestAnswers(driver, live.id)) !== "yes")
    throw new SlotwiseError(notBack(oldVolume, NO_ANSWER));
  return true;
}

/** Returns false if it was interrupted. */
export async function awaitRestarted(
  driver: VmDriver,
  live: ObservedVm,
  { task, signal, tell }: Assignment<VmTypes>,
): Promise<boolean> {
  if (task.intent.allow.includes("no-answer")) return true;
  tell("waiting for the guest to come back");
  const outcome = await awaitAnswer(driver, live, signal);
  if (outcome !== "timeout") return outcome === "done";
  const summary = `Its guest answered before the restart, and ${BACK_UP_TIMEOUT_SECONDS} s after it still does not.`;
  const fix =
    "Check its console. No other member is restarted until it answers. If it is up and has no agent, add --allow no-answer.";
  throw new SlotwiseError({ code: "not-back-up", summary, fix });
}

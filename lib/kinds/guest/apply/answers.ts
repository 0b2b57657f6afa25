import { type Intent, needsAnswer, notBack } from "../gate";
import type { ObservedVm } from "../observed";
import { error, isSlotwiseError, SlotwiseError } from "../../../spec/diagnostic";
import { waitForAddresses } from "./addresses";
import type { Driver } from "../driver";
import { PlatformError } from "../../../engine/faults";
import { pollUntil } from "../../../engine/poll";

export const BACK_UP_TIMEOUT_SECONDS = 600;

const PROBES = 3;
const PROBE_PAUSE_MS = 1000;

/** A refusal, as for want of an agent or a privilege, is a no. */
export async function guestAnswers(driver: Driver, id: string): Promise<"yes" | "no" | "unknown"> {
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

export function awaitAnswer(
  driver: Driver,
  live: ObservedVm,
  signal?: AbortSignal,
): ReturnType<typeof pollUntil> {
  const deadline = { timeoutSeconds: BACK_UP_TIMEOUT_SECONDS, signal };
  return pollUntil(driver, deadline, async () => (await driver.guestReport(live)).nics.length > 0);
}

/** Gives the guest time to come back before its old boot disk goes. Returns false if it was interrupted. */
export async function awaitRebuilt(
  driver: Driver,
  live: ObservedVm,
  oldVolume: string,
  intent: Intent,
  { signal, tell }: { readonly signal?: AbortSignal; readonly tell: (message: string) => void },
): Promise<boolean> {
  const { spec, allow } = intent;
  if (!live.record || !live.running || allow.includes("no-answer")) return true;
  try {
    if (spec?.waitFor) {
      tell("waiting for its addresses");
      if (!(await waitForAddresses(driver, spec, live, signal))) return false;
    }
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

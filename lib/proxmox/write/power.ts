import { PlatformError } from "../../apply/faults";
import { pollUntil } from "../../apply/poll";
import type { ObservedVm } from "../../plan/observed";
import { SlotwiseError } from "../../spec/diagnostic";
import { ProxmoxError } from "../client";
import type { VmWork } from "./work";

const SHUTDOWN_SECONDS = 180;
/** HA only files a request. Its manager acts on it tens of seconds later. */
const HA_SECONDS = 600;

export const isHaManaged = ({ traits }: ObservedVm): boolean => traits.haManaged !== undefined;

export async function waitUntil(
  work: VmWork,
  what: string,
  test: (live: ObservedVm) => boolean,
  timeoutSeconds = HA_SECONDS,
): Promise<void> {
  const outcome = await pollUntil(work.session.client, { timeoutSeconds }, async () => {
    try {
      return test((await work.reread()).live);
    } catch (cause) {
      if (cause instanceof PlatformError && cause.kind === "conflict") return false;
      throw cause;
    }
  });
  if (outcome === "done") return;
  const summary = `VM ${work.live.id} has not ${what} after ${timeoutSeconds} s.`;
  throw new SlotwiseError({
    code: "ha-timeout",
    summary,
    fix: "Check its task log and the HA manager's status, then apply again.",
  });
}

export async function start(work: VmWork): Promise<void> {
  await work.call("POST", "/status/start");
  if (isHaManaged(work.live)) await waitUntil(work, "started", (live) => live.running);
}

export async function shutdown(work: VmWork): Promise<void> {
  const { live, job } = work;
  // HA forces a shutdown that times out. A reboot bypasses HA, so a plain restart uses that.
  const reboots = isHaManaged(live) && job.plan.steps[1]?.type === "start";
  try {
    await work.call("POST", reboots ? "/status/reboot" : "/status/shutdown", { timeout: SHUTDOWN_SECONDS });
  } catch (cause) {
    if (!(cause instanceof ProxmoxError && /powerdown failed/.test(cause.reason))) throw cause;
    const summary = `The guest did not shut down within ${SHUTDOWN_SECONDS} s, and is left running.`;
    throw new SlotwiseError(
      { code: "shutdown-timeout", summary, fix: "Shut it down or stop it yourself, then apply again." },
      { cause },
    );
  }
  if (reboots) await waitUntil(work, "come back", (now) => now.running);
  else if (isHaManaged(live)) await waitUntil(work, "shut down", (now) => !now.running);
}

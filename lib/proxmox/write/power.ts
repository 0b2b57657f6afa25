import { PlatformError } from "../../apply/faults";
import { pollUntil } from "../../apply/poll";
import type { ObservedVm } from "../../plan/observed";
import { SlotwiseError } from "../../spec/diagnostic";
import { ProxmoxError } from "../client";
import { HA_IGNORED, haResourcePath } from "./membership";
import type { VmWork } from "./work";

const SHUTDOWN_SECONDS = 180;
/** HA only files a request. Its manager acts on it tens of seconds later. */
const HA_SECONDS = 600;
/** Its manager and its agent on the node each look every 10 s. Until both have, they would start the VM again. */
const HA_LETS_GO_MS = 25_000;

export const isHaManaged = ({ traits }: ObservedVm): boolean => traits.haManaged !== undefined;

export async function waitUntil(
  work: VmWork,
  what: string,
  test: (live: ObservedVm) => boolean | Promise<boolean>,
  timeoutSeconds = HA_SECONDS,
): Promise<void> {
  const outcome = await pollUntil(work.session.client, { timeoutSeconds }, async () => {
    try {
      return await test((await work.reread()).live);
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

/** HA turns a shutdown that times out into a hard stop, so it is never the one to ask. */
export async function shutdown(work: VmWork): Promise<void> {
  if (!isHaManaged(work.live)) return askGuest(work, "shutdown");
  if (work.job.plan.steps[1]?.type !== "start") return shutDownBesideHa(work);
  // A reboot bypasses HA, and applies what is staged.
  await askGuest(work, "reboot");
  await waitUntil(work, "come back", (live) => live.running);
}

async function shutDownBesideHa(work: VmWork): Promise<void> {
  const { client } = work.session;
  let state = "started";
  try {
    await client.write("PUT", haResourcePath(work.live), { state: HA_IGNORED });
    await client.pause(HA_LETS_GO_MS);
    await askGuest(work, "shutdown");
    state = "stopped";
  } finally {
    await client.write("PUT", haResourcePath(work.live), { state });
  }
}

async function askGuest(work: VmWork, action: "shutdown" | "reboot"): Promise<void> {
  try {
    await work.call("POST", `/status/${action}`, { timeout: SHUTDOWN_SECONDS });
  } catch (cause) {
    if (!(cause instanceof ProxmoxError && /powerdown failed/.test(cause.reason))) throw cause;
    const summary = `The guest did not shut down within ${SHUTDOWN_SECONDS} s, and is left running.`;
    throw new SlotwiseError(
      { code: "shutdown-timeout", summary, fix: "Shut it down or stop it yourself, then apply again." },
      { cause },
    );
  }
}

import { PlatformError } from "../../../engine/faults";
import { pollUntil } from "../../../engine/poll";
import type { ObservedVm } from "../../../kinds/guest/observed";
import { FORCED_SECONDS } from "../../../kinds/guest/step";
import { nounOf } from "../../../kinds/guest/words";
import { SlotwiseError } from "../../../spec/diagnostic";
import { says } from "../../cluster/failures";
import { sidOf } from "../../cluster/guest-type";
import { conflict, type VmEditor } from "./editor";
import { HA_IGNORED, haResourcePath } from "./membership";

const SHUTDOWN_SECONDS = 180;
/** HA only files a request. Its manager acts on it tens of seconds later. */
const HA_SECONDS = 600;
/** Its manager and its agent on the node each look every 10 s. Until both have, they would start the VM again. */
const HA_LETS_GO_MS = 25_000;

export const isHaManaged = ({ traits }: ObservedVm): boolean => traits.haState !== undefined;

export async function waitUntil(
  editor: VmEditor,
  what: string,
  test: (live: ObservedVm) => boolean | Promise<boolean>,
  timeoutSeconds = HA_SECONDS,
): Promise<void> {
  const outcome = await pollUntil(editor.context.client, { timeoutSeconds }, async () => {
    try {
      const { live } = await editor.reread();
      if (live.traits.haState === "error") throw haError(live);
      return await test(live);
    } catch (cause) {
      if (cause instanceof PlatformError && cause.kind === "conflict") return false;
      throw cause;
    }
  });
  if (outcome === "done") return;
  const summary = `${nounOf(editor.live)} ${editor.live.id} has not ${what} after ${timeoutSeconds} s.`;
  const fix = "Check its task log and the HA manager's status, then apply again.";
  throw new SlotwiseError({ code: "ha-timeout", summary, fix });
}

function haError(live: ObservedVm): SlotwiseError {
  const fix = `Find the cause in its task log. Then reset it with "ha-manager set ${sidOf(live)} --state disabled".`;
  return new SlotwiseError({
    code: "ha-error",
    summary: `HA has given up on ${nounOf(live)} ${live.id}.`,
    fix,
  });
}

export const isHaAtRest = ({ traits: { haState } }: ObservedVm): boolean =>
  haState === undefined || haState === "started" || haState === "stopped";

/** HA drops a request, without a word, if the VM's state changes before it is handled. */
export async function whenHaRests(editor: VmEditor): Promise<VmEditor> {
  if (isHaAtRest(editor.live)) return editor;
  await waitUntil(editor, "come to rest in HA", isHaAtRest);
  const next = await editor.reread();
  const { node, running, version } = editor.live;
  if (next.live.node === node && next.live.running === running && next.live.version === version) return next;
  throw conflict(`HA has changed ${nounOf(next.live)} ${next.live.id}.`);
}

export async function start(editor: VmEditor): Promise<void> {
  await editor.call("POST", "/status/start");
  if (isHaManaged(editor.live)) await waitUntil(editor, "started", (live) => live.running);
}

/** HA turns a shutdown that times out into a hard stop, so it is never the one to ask. */
export async function shutdown(editor: VmEditor): Promise<void> {
  if (!isHaManaged(editor.live)) return askGuest(editor, "shutdown");
  // A container's reboot ends in a hard stop too.
  if (editor.job.plan.steps[1]?.type !== "start" || editor.live.isContainer) return shutDownBesideHa(editor);
  // A reboot bypasses HA, and applies what is staged.
  await askGuest(editor, "reboot");
  await waitUntil(editor, "come back", (live) => live.running);
}

async function shutDownBesideHa(editor: VmEditor): Promise<void> {
  const { client } = editor.context;
  let state = "started";
  try {
    await client.write("PUT", haResourcePath(editor.live), { state: HA_IGNORED });
    await client.pause(HA_LETS_GO_MS);
    await askGuest(editor, "shutdown");
    state = "stopped";
  } finally {
    await client.write("PUT", haResourcePath(editor.live), { state });
  }
}

async function askGuest(editor: VmEditor, action: "shutdown" | "reboot"): Promise<void> {
  try {
    const mayStop = editor.job.plan.steps.some((step) => step.type === "shutdown" && step.mayStop);
    await editor.call(
      "POST",
      `/status/${action}`,
      mayStop ? { timeout: FORCED_SECONDS, forceStop: true } : { timeout: SHUTDOWN_SECONDS },
    );
  } catch (cause) {
    if (!says(cause, /powerdown failed|container did not stop|lxc-stop .*--nokill/)) throw cause;
    const summary = `The guest did not shut down within ${SHUTDOWN_SECONDS} s, and is left running.`;
    const fix = "Shut it down or stop it yourself, then apply again.";
    throw new SlotwiseError({ code: "shutdown-timeout", summary, fix }, { cause });
  }
}

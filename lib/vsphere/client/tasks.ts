import { z } from "zod";
import { pollUntil } from "../../engine/poll";
import type { Finding } from "../../spec/diagnostic";
import type { Ref } from "../data";
import { localizedFault, refusal, RERUN_ADVICE, VsphereError } from "./faults";
import { decodeObject, type ManagedObject } from "./properties";
import { type Call, describeCall } from "./transport";

/** Long enough to clone a large template onto slow storage. */
const DEFAULT_TIMEOUT_SECONDS = 3600;

const taskProperties = z.object({
  info: z.discriminatedUnion("state", [
    z.object({ state: z.enum(["queued", "running"]) }),
    z.object({ state: z.literal("success"), result: z.unknown().optional() }),
    z.object({ state: z.literal("error"), error: localizedFault }),
  ]),
});

export interface TaskCall extends Call {
  readonly timeoutSeconds?: number;
  /** Called each time that the task is found still running. */
  readonly whileRunning?: () => Promise<void>;
}

interface Poller {
  read(target: Ref, paths: readonly string[]): Promise<ManagedObject>;
  pause(milliseconds: number): Promise<void>;
}

/** Resolves to the task's result. */
export async function awaitTask(poller: Poller, task: Ref, call: TaskCall): Promise<unknown> {
  const { timeoutSeconds = DEFAULT_TIMEOUT_SECONDS } = call;
  const operation = `${describeCall(call)} (${task.id})`;
  const unknownOutcome = (reason: string, cause?: Error): VsphereError => {
    const summary = `${operation} ${reason}`;
    const finding: Finding = { code: "vsphere-uncertain", summary, fix: RERUN_ADVICE };
    return new VsphereError("uncertain", finding, undefined, { cause });
  };

  let info: z.output<typeof taskProperties>["info"] | undefined;
  await pollUntil(poller, { timeoutSeconds }, async () => {
    ({ info } = decodeObject(taskProperties, await poller.read(task, ["info"])));
    if (info.state === "running") await call.whileRunning?.();
    return info.state === "success" || info.state === "error";
  }).catch((error: unknown) => {
    if (!(error instanceof VsphereError)) throw error;
    throw unknownOutcome(`could not be followed: ${error.diagnostics[0]?.summary}`, error);
  });
  if (info?.state === "success") return info.result;
  if (info?.state === "error") throw refusal(operation, info.error, call.secrets);
  throw unknownOutcome(`is still running after ${timeoutSeconds} seconds.`);
}

import { z } from "zod";
import { type Finding, messageOf } from "../../spec/diagnostic";
import { ProxmoxError, refusalError, RERUN_ADVICE, scrub } from "./errors";
import type { StorageUse } from "./limits";
import { apiPath, type Params } from "./params";

const DEFAULT_TIMEOUT_SECONDS = 3600;

/**
 * The first poll is at once, since a task holds one of its node's places for writes until it is seen to have ended.
 * Each pause is a tenth of the time so far, within these bounds, so a task is never noticed much too late.
 */
const POLL_MS = { shortest: 50, longest: 1000 };

/** Each one is a read with its own retries. Together they outlast a restart of the node's API. */
const MAX_FAILED_POLLS = 10;

const MAX_LOG_LINES = 5000;

const taskStatus = z.object({ status: z.string(), exitstatus: z.string().optional() });
const taskLog = z.array(z.object({ t: z.string() }));

export interface TaskResult {
  /** The task's `WARN:` log lines, without that prefix. */
  readonly warnings: readonly string[];
  /** Only with `needsLog`. */
  readonly log?: readonly string[];
}

export interface WriteOptions extends StorageUse {
  /** For the task. Unstated: an hour. */
  readonly timeoutSeconds?: number;
  /** Runs once the call has its turn, just before it is sent. It throws to call it off. */
  readonly lastLook?: () => Promise<unknown>;
  /** For a task that ends well although a part of it has failed. */
  readonly needsLog?: boolean;
  /** Scrubbed from errors and warnings. */
  readonly secrets?: readonly string[];
}

interface Poller {
  get<T>(path: string, schema: z.ZodType<T>, params?: Params): Promise<T>;
  pause(milliseconds: number): Promise<void>;
}

interface Task {
  readonly upid: string;
  readonly label: string;
  readonly path: string;
}

export function isUpid(data: unknown): data is string {
  return typeof data === "string" && data.startsWith("UPID:");
}

/** The node in the UPID is not always the one in the call's path: an upload runs where it arrived. */
function taskOf(upid: string): Task {
  const [, node = "", , , , type] = upid.split(":");
  return { upid, label: `The ${type} task on ${node}`, path: apiPath`/nodes/${node}/tasks/${upid}` };
}

export async function readLog(poller: Poller, upid: string): Promise<string[]> {
  return (await poller.get(`${taskOf(upid).path}/log`, taskLog, { limit: MAX_LOG_LINES })).map(({ t }) => t);
}

export async function awaitTask(poller: Poller, upid: string, options: WriteOptions): Promise<TaskResult> {
  const { timeoutSeconds = DEFAULT_TIMEOUT_SECONDS, secrets } = options;
  const task = taskOf(upid);
  const exitStatus = await pollUntilStopped(poller, task, timeoutSeconds);
  if (exitStatus === "OK")
    return { warnings: [], ...(options.needsLog && { log: await readLog(poller, upid) }) };
  if (/^WARNINGS: \d+$/.test(exitStatus)) {
    const warnings = await readWarnings(poller, task);
    return { warnings: warnings.map((warning) => scrub(warning, secrets)) };
  }
  throw refusalError({ operation: task.label, reason: exitStatus, upid, secrets });
}

async function pollUntilStopped(poller: Poller, task: Task, timeoutSeconds: number): Promise<string> {
  const started = performance.now();
  let failedPolls = 0;
  for (let elapsed = 0; elapsed <= timeoutSeconds * 1000; elapsed = performance.now() - started) {
    try {
      const { status, exitstatus } = await poller.get(`${task.path}/status`, taskStatus);
      if (status === "stopped") return exitstatus?.trim() ?? "unexpected status";
      failedPolls = 0;
    } catch (error) {
      if (!(error instanceof ProxmoxError)) throw error;
      failedPolls += 1;
      if (error.kind !== "busy" || failedPolls === MAX_FAILED_POLLS) {
        throw unknownOutcome(task, `could not be followed: ${error.reason}`, error);
      }
    }
    await poller.pause(Math.min(Math.max(elapsed / 10, POLL_MS.shortest), POLL_MS.longest));
  }
  throw unknownOutcome(task, `is still running after ${timeoutSeconds} seconds`);
}

function unknownOutcome({ label, upid }: Task, reason: string, cause?: Error): ProxmoxError {
  const summary = `${label} (${upid}) ${reason}.`;
  const finding: Finding = { code: "proxmox-uncertain", summary, fix: RERUN_ADVICE };
  return new ProxmoxError("uncertain", finding, { reason, upid, cause });
}

/** The task has succeeded, so a log that cannot be read must not fail it. */
async function readWarnings(poller: Poller, { label, upid }: Task): Promise<string[]> {
  const notice = `${label} (${upid}) ended with warnings`;
  try {
    const warnings = (await readLog(poller, upid)).flatMap((line) => /\bWARN: (.*)/.exec(line)?.[1] ?? []);
    return warnings.length > 0 ? warnings : [`${notice}; see its log.`];
  } catch (error) {
    return [`${notice}, but its log cannot be read: ${messageOf(error)}`];
  }
}

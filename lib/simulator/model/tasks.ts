import { setMaxListeners } from "node:events";
import { messageOf } from "../../spec/diagnostic";
import { ParameterError } from "../errors";
import { secondsOn, sleep, type Clock } from "./clock";
import type { FileLocks, LockRequest } from "./locks";
import type { TaskRecord } from "./state";
import type { StorageLocks } from "./storage-locks";

export type Log = (line: string) => void;

export const noLog: Log = () => {};

/** The work of one task, in the stages that others can see. */
export interface Job {
  readonly type: string;
  readonly id: string | number;
  readonly locks?: readonly LockRequest[];
  /** Added to the time that every task takes. */
  readonly extraMs?: number;
  /** Put before the text of an error. */
  readonly errorPrefix?: string;
  /** What shows as soon as the task has its locks, such as a stub or a `lock:` key. */
  begin?(log: Log): void;
  halfway?(log: Log): void;
  /** Work outside the process. */
  transfer?(signal: AbortSignal): Promise<void>;
  /** The effect, once the time is up. A line that starts `WARN:` counts as a warning. */
  finish(log: Log): void;
  /** Cleans up after a failure. A killed task never gets to. */
  undo?(): void;
  /** Called last, however the task has ended. */
  ended?(): void;
  /** The error with which it ends when it is asked to stop. */
  interruption?(): string;
}

export type TaskFault =
  | { readonly type: "fail-task"; readonly message: string }
  | { readonly type: "kill-task" }
  | { readonly type: "warn-task" }
  | { readonly type: "slow-task"; readonly ms: number };

export interface TaskOrigin {
  readonly node: string;
  readonly user: string;
  readonly fault?: TaskFault;
}

interface Running {
  readonly record: TaskRecord;
  readonly wake: AbortController;
  interrupted: boolean;
}

const KILLED = "unexpected status";
const REMEMBERED = 50_000;
const SAVED = 1000;

const hex = (value: number): string => value.toString(16).toUpperCase().padStart(8, "0");

/** Runs a job from start to end at once, outside any task. */
export function runNow(job: Job): void {
  job.begin?.(noLog);
  try {
    job.halfway?.(noLog);
    job.finish(noLog);
  } catch (error) {
    job.undo?.();
    throw error;
  }
}

export class Tasks {
  private readonly records: Map<string, TaskRecord>;
  private readonly running = new Map<string, Running>();
  /** Tasks by their id, and what `later` has yet to do. */
  private readonly unfinished = new Map<string | symbol, Promise<void>>();
  private readonly hurrying = new AbortController();
  private lastPid: number;

  constructor(
    saved: readonly TaskRecord[],
    private readonly locks: FileLocks,
    private readonly storageLocks: StorageLocks,
    private readonly settings: { readonly clock: Clock; readonly taskMs: number; onChange(): void },
  ) {
    this.records = new Map(saved.map((record) => [record.upid, record]));
    this.lastPid = saved.at(-1)?.pid ?? 1000;
    // Each delay listens to it, and there may be one for every VM.
    setMaxListeners(0, this.hurrying.signal);
  }

  /** Returns the task's id. One that has nothing to wait for has already ended by then. */
  start({ node, user, fault }: TaskOrigin, job: Job): string {
    const { type } = job;
    const id = String(job.id);
    const pid = ++this.lastPid;
    const starttime = secondsOn(this.settings.clock);
    const upid = `UPID:${node}:${hex(pid)}:${hex(pid)}:${hex(starttime)}:${type}:${id}:${user}:`;
    const record: TaskRecord = { upid, node, type, id, user, pid, starttime, log: [] };
    const task: Running = { record, wake: new AbortController(), interrupted: false };
    if (this.hurrying.signal.aborted) task.wake.abort();

    this.records.set(upid, record);
    const [oldest] = this.records.keys();
    if (this.records.size > REMEMBERED && oldest) this.records.delete(oldest);
    this.running.set(upid, task);
    this.track(upid, this.run(task, job, fault));
    return upid;
  }

  /** For what Proxmox's daemons do by themselves a little later. */
  later(ms: number, action: () => void): void {
    this.track(Symbol("later"), this.pause(ms).then(action));
  }

  /** A wait that closing cuts short. */
  pause(ms: number): Promise<void> {
    return sleep(this.settings.clock, ms, this.hurrying.signal);
  }

  find(upid: string): TaskRecord | undefined {
    return this.records.get(upid);
  }

  active(): TaskRecord[] {
    return [...this.running.values()].map(({ record }) => record);
  }

  all(): TaskRecord[] {
    return [...this.records.values()];
  }

  interrupt(upid: string): void {
    const task = this.running.get(upid);
    if (!task) return;
    task.interrupted = true;
    task.wake.abort();
  }

  async ended(upid: string): Promise<void> {
    await this.unfinished.get(upid);
  }

  async allEnded(): Promise<void> {
    while (this.unfinished.size > 0) await Promise.all(this.unfinished.values());
  }

  /** Lets every task end without waiting out its time. */
  hurry(): Promise<void> {
    for (const { wake } of this.running.values()) wake.abort();
    this.hurrying.abort();
    return this.allEnded();
  }

  /** A task that still runs is saved as killed, which it will have been if this is the last save. */
  toState(): TaskRecord[] {
    return this.all()
      .slice(-SAVED)
      .map((record) => ({ exitstatus: KILLED, ...record }));
  }

  private track(key: string | symbol, work: Promise<void>): void {
    const done = work.finally(() => this.unfinished.delete(key));
    this.unfinished.set(key, done);
  }

  private async run(task: Running, job: Job, fault?: TaskFault): Promise<void> {
    const { record, wake } = task;
    const { clock, taskMs } = this.settings;
    const log: Log = (line) => record.log.push(line);
    const halfTime = (taskMs + (job.extraMs ?? 0) + (fault?.type === "slow-task" ? fault.ms : 0)) / 2;
    let begun = false;
    try {
      // Each `await` is conditional, so that a task with nothing to wait for ends before its reply is sent.
      for (const lock of job.locks ?? []) {
        if (!this.locks.tryAcquire(lock)) await this.locks.acquire(lock);
      }
      job.begin?.(log);
      begun = true;
      if (halfTime > 0) await sleep(clock, halfTime, wake.signal);
      if (fault?.type === "kill-task") return this.end(record, KILLED);
      if (!task.interrupted) job.halfway?.(log);
      const restMs = halfTime + this.storageLocks.collectOwedMs();
      if (restMs > 0) await sleep(clock, restMs, wake.signal);

      if (task.interrupted) throw new Error(job.interruption?.() ?? "received interrupt");
      if (fault?.type === "fail-task") throw new Error(fault.message);
      if (fault?.type === "warn-task") log("WARN: simulated warning");
      if (job.transfer) await job.transfer(wake.signal);
      job.finish(log);
      const owedMs = this.storageLocks.collectOwedMs();
      if (owedMs > 0) await sleep(clock, owedMs, wake.signal);

      const warnings = record.log.filter((line) => line.startsWith("WARN:")).length;
      const status = warnings > 0 ? `WARNINGS: ${warnings}` : "OK";
      log(`TASK ${status}`);
      this.end(record, status);
    } catch (error) {
      const owedMs = this.storageLocks.collectOwedMs();
      if (owedMs > 0) await sleep(clock, owedMs, wake.signal);
      if (begun) job.undo?.();
      const prefix = begun && fault?.type !== "fail-task" ? (job.errorPrefix ?? "") : "";
      const code = error instanceof ParameterError ? "400 " : "";
      const status = `${prefix}${code}${messageOf(error)}`.replaceAll("\n", " ");
      log(`TASK ERROR: ${status}`);
      this.end(record, status);
    } finally {
      for (const lock of job.locks ?? []) this.locks.release(lock);
      job.ended?.();
    }
  }

  private end(record: TaskRecord, exitstatus: string): void {
    record.exitstatus = exitstatus;
    record.endtime = secondsOn(this.settings.clock);
    this.running.delete(record.upid);
    this.settings.onChange();
  }
}

import { unapprovedStep } from "./approval";
import { describeStep } from "../kinds/guest/describe";
import { erasesOldBootDisk } from "../kinds/guest/gate";
import type { ObservedVm } from "../kinds/guest/observed";
import type { VmPlan } from "./plan";
import type { Batch, Step } from "../kinds/guest/step";
import type { VmWork } from "../kinds/guest/plan/input";
import { planTask, type Task } from "../kinds/guest/plan/task";
import { isError, messageOf, SlotwiseError } from "../spec/diagnostic";
import type { Driver, Job } from "../kinds/guest/driver";
import type { ApplyEvent } from "./events";
import { PlatformError } from "./faults";
import { awaitRebuilt } from "../kinds/guest/apply/answers";
import { Permits } from "./permits";

/** Far above what any VM needs: a round does one batch, and there are about fifteen kinds of step. */
const MOST_ROUNDS = 150;
const MOST_RETRIES = 10;
const FIRST_BACKOFF_MS = 500;
const LONGEST_BACKOFF_MS = 20_000;

export interface Convergence {
  readonly driver: Driver;
  readonly task: Task;
  /** The plan that the user saw. Nothing beyond it is done. */
  readonly reviewed: VmPlan;
  /** To erasing data. */
  readonly hasConsent: boolean;
  /** The ids of other guests that need not be searched for what a destroy erases. */
  readonly leaving: ReadonlySet<string>;
  readonly signal?: AbortSignal;
  readonly emit: (event: ApplyEvent) => void;
  /** Told of each state that is read, so that even a failed run knows where the VM is. */
  readonly seen: (live: ObservedVm | undefined, work?: VmWork) => void;
}

/**
 * Reads the VM, plans it, does the first batch of steps, and starts over until nothing is left. So every
 * write rests on a fresh read, the last read proves the result, and a lost reply, a conflict and a rerun
 * after a crash all take the one path. Returns false if it was interrupted.
 */
export async function converge(convergence: Convergence): Promise<boolean> {
  const run = new VmRun(convergence);
  let retries = 0;
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const triedBefore = run.lastTried;
    try {
      const outcome = await run.round();
      if (outcome !== "again") return outcome === "done";
      retries = 0;
    } catch (cause) {
      // A call that landed although its reply was lost is progress, and shows as a new batch.
      if (run.lastTried !== triedBefore) retries = 0;
      if (!(cause instanceof PlatformError) || cause.kind === "failed" || retries === MOST_RETRIES)
        throw cause;
      convergence.emit({
        type: "waiting",
        key: convergence.reviewed.key,
        message: `looking again after: ${messageOf(cause)}`,
      });
      const isFirstConflict = cause.kind === "conflict" && retries === 0;
      if (!isFirstConflict)
        await convergence.driver.pause(Math.min(FIRST_BACKOFF_MS * 2 ** retries, LONGEST_BACKOFF_MS));
      retries++;
    }
  }
  throw stopped(
    "not-settling",
    "The VM keeps changing as fast as it is set.",
    "Check what else is writing to it.",
  );
}

class VmRun {
  lastTried = "";
  private id: string | undefined;
  private isPrepared = false;
  private lastDone = "";
  private hasShutDown = false;
  private hasDestroyed = false;
  private readonly permits: Permits;
  private readonly task: Task;

  constructor(private readonly convergence: Convergence) {
    const { driver, task, reviewed, hasConsent, leaving } = convergence;
    this.id = reviewed.action === "create" ? undefined : reviewed.id;
    this.permits = new Permits(driver, task.intent, { plan: reviewed, hasConsent }, leaving);
    this.task = whileApplying(task, this.permits);
  }

  async round(): Promise<"again" | "done" | "interrupted"> {
    const { driver, reviewed, signal, emit, seen } = this.convergence;
    const { task } = this;
    const live = this.id === undefined ? undefined : await this.read(this.id);
    if (this.id !== undefined && !live) {
      if (task.goal === "declared") throw stopped("vm-gone", `VM ${this.id} has disappeared during the run.`);
      seen(undefined);
      return "done";
    }
    const work = planTask(task, live ?? reviewed.id ?? "");
    seen(live, work);
    const batch = firstBatch(this.approve(work, live));
    if (!batch) return "done";
    if (signal?.aborted) return "interrupted";
    const [first] = batch.steps;
    if (live?.record && first.type === "erase-disk" && erasesOldBootDisk(first, live.record)) {
      const tell = (message: string): void => emit({ type: "waiting", key: reviewed.key, message });
      if (!(await awaitRebuilt(driver, live, first.volume, task.intent, { signal, tell })))
        return "interrupted";
    }

    const job = this.jobOf(work.plan);
    if (!this.isPrepared) {
      await driver.prepare(job);
      this.isPrepared = true;
      // Fetching an image can take long enough for the read, and the user's patience, to run out.
      if (job.plan.steps.some((step) => step.type === "add-disk" && step.source)) return "again";
    }
    const signature = JSON.stringify(batch);
    if (signature === this.lastDone || (batch.type === "shutdown" && this.hasShutDown)) {
      throw stopped(
        "no-effect",
        `The platform accepted "${describeStep(batch.steps[0])}", but the VM does not show it.`,
        "Check the value, and the VM's task log.",
      );
    }
    emit({ type: "steps", key: reviewed.key, steps: batch.steps });
    this.lastTried = signature;
    if (batch.type === "create") this.id = await driver.create(batch.steps[0], job);
    else if (live) await driver.perform(batch, live, job);
    this.lastDone = signature;
    this.hasShutDown ||= batch.type === "shutdown";
    this.hasDestroyed ||= batch.type === "destroy";
    return "again";
  }

  /** Ids are given out again, so each read checks that this is still the VM that was planned. */
  private async read(id: string): Promise<ObservedVm | undefined> {
    const { driver, task, reviewed } = this.convergence;
    const { owner, project, spec } = task.intent;
    const live = await driver.read(id);
    if (!live) return undefined;
    if (live.damage) throw new SlotwiseError(live.damage);
    const { record } = live;
    const keys = [reviewed.key, spec?.formerly];
    const mayBeAlien = reviewed.steps.some((step) => step.type === "record" && step.reasons.length > 0);
    const isOurs =
      record?.owner === owner &&
      record.id === id &&
      keys.includes(record.key) &&
      (record.project === project || mayBeAlien);
    // A stack may state the UUID, so our own writes can change it.
    const mayHaveSetUuid = task.goal === "declared" && this.lastTried !== "";
    const isSame = reviewed.uuid === undefined || live.uuid === reviewed.uuid || mayHaveSetUuid;
    if (isSame && (isOurs || (reviewed.action === "adopt" && live.name === reviewed.name))) return live;
    // Someone has already made another VM at the id of the one that we destroyed.
    if (this.hasDestroyed) return undefined;
    throw stopped("vm-changed", `VM ${id} ${isOurs ? "is now another VM" : "no longer carries our record"}.`);
  }

  private approve({ plan, diagnostics }: VmWork, live: ObservedVm | undefined): readonly Step[] {
    const { driver, reviewed } = this.convergence;
    if (diagnostics.some(isError)) throw new SlotwiseError(diagnostics.filter(isError));
    const step = unapprovedStep(reviewed, plan, live, driver.platform);
    if (step)
      throw stopped(
        "vm-changed",
        `The VM has changed since the plan, and now also needs "${describeStep(step)}".`,
      );
    return plan.steps;
  }

  private jobOf(plan: VmPlan): Job {
    const {
      task,
      emit,
      reviewed: { key },
    } = this.convergence;
    return {
      plan,
      spec: task.goal === "declared" ? task.subject.spec : undefined,
      permit: this.permits.forSteps,
      permitScrap: this.permits.forScrap,
      warn: (message) => emit({ type: "warning", key, message }),
      progress: (transfer) => emit({ type: "transfer", key, transfer }),
    };
  }
}

function whileApplying(task: Task, { mayEraseFile }: Permits): Task {
  if (task.goal === "conclude") return task;
  if (task.goal === "declared")
    return { ...task, subject: { ...task.subject, mayEraseFile, isApplying: true } };
  return { ...task, subject: { ...task.subject, mayEraseFile } };
}

function firstBatch(steps: readonly Step[]): Batch | undefined {
  const [first] = steps;
  if (!first) return undefined;
  const end = steps.findIndex((step) => step.type !== first.type);
  // The steps were just filtered to one type, which the compiler cannot follow.
  return { type: first.type, steps: end < 0 ? steps : steps.slice(0, end) } as Batch;
}

function stopped(code: string, summary: string, fix = "Plan again."): SlotwiseError {
  return new SlotwiseError({ code, summary, fix });
}

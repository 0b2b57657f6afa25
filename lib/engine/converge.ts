import { isDeepStrictEqual } from "node:util";
import { isError, messageOf, SlotwiseError } from "../spec/diagnostic";
import { Approval } from "./approval";
import type { Assignment, Connection, Round } from "./driver";
import type { ApplyEvent } from "./events";
import { PlatformError } from "./faults";
import { changed } from "./gate/erasure";
import type { KindTypes, Work } from "./kind";
import { isOwnedBy, type Observed } from "./observed";
import { Permits } from "./permits";
import { isBookkeeping, type PlanStep, type ResourcePlan } from "./plan";
import { planTask } from "./planner";
import type { DrivenKind } from "./platform";
import { shownAs } from "./words";

/** Far above what anything needs: a round does one batch, and a kind has at most about fifteen types of step. */
const MOST_ROUNDS = 150;
const MOST_RETRIES = 10;
const FIRST_BACKOFF_MS = 500;
const LONGEST_BACKOFF_MS = 20_000;

export interface Convergence extends DrivenKind, Assignment<KindTypes> {
  readonly connection: Connection;
  /** To erasing data. */
  readonly hasConsent: boolean;
  /** The ids of other guests that need not be searched for what a destroy erases. */
  readonly leaving: ReadonlySet<string>;
  readonly emit: (event: ApplyEvent) => void;
  /** Told of each state that is read, so that even a failed run knows where things are. */
  readonly seen: (live: Observed | undefined, work?: Work) => void;
}

/**
 * Reads a resource, plans it, does the first batch of steps, and starts over until nothing is left. So every
 * write rests on a fresh read, the last read proves the result, and a lost reply, a conflict and a rerun
 * after a crash all take the one path. Nothing beyond the reviewed plan is done. Returns false if it was interrupted.
 */
export async function converge(convergence: Convergence): Promise<boolean> {
  const run = new ResourceRun(convergence);
  let retries = 0;
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const triedBefore = run.lastTried;
    try {
      const outcome = await run.round();
      if (outcome !== "again") return outcome;
      retries = 0;
    } catch (cause) {
      // A call that landed although its reply was lost is progress, and shows as a new batch.
      if (!isDeepStrictEqual(run.lastTried, triedBefore)) retries = 0;
      if (!(cause instanceof PlatformError) || cause.kind === "failed" || retries === MOST_RETRIES)
        throw cause;
      convergence.tell(`looking again after: ${messageOf(cause)}`);
      const isFirstConflict = cause.kind === "conflict" && retries === 0;
      if (!isFirstConflict)
        await convergence.connection.pause(Math.min(FIRST_BACKOFF_MS * 2 ** retries, LONGEST_BACKOFF_MS));
      retries++;
    }
  }
  const summary = `The ${convergence.kind.noun} keeps changing as fast as it is set.`;
  throw new SlotwiseError({ code: "not-settling", summary, fix: "Check what else is writing to it." });
}

class ResourceRun {
  lastTried?: readonly PlanStep[];
  private id: string | undefined;
  private readonly done: (readonly PlanStep[])[] = [];
  private readonly approval: Approval;
  private readonly permits: Permits;

  constructor(private readonly convergence: Convergence) {
    const { connection, kind, task, reviewed, hasConsent, leaving } = convergence;
    this.id = reviewed.action === "create" ? undefined : reviewed.id;
    this.approval = new Approval(kind, reviewed, hasConsent);
    this.permits = new Permits(connection, convergence, task, this.approval, leaving);
  }

  /** True once nothing is left, and false if it was interrupted. */
  async round(): Promise<boolean | "again"> {
    const { kind, driver, task, signal, emit, seen } = this.convergence;
    const live = this.id === undefined ? undefined : await this.read(this.id);
    if (this.id !== undefined && !live) {
      const summary = `${kind.noun} ${this.id} has disappeared during the run.`;
      if (task.goal === "declared")
        throw new SlotwiseError({ code: `${kind.name}-gone`, summary, fix: "Plan again." });
      seen(undefined);
      return true;
    }
    const work = planTask(kind, task, live, this.permits);
    seen(live, work);
    this.approve(work, live);
    const round = this.roundOf(work.plan);
    const { batch } = round;
    const [first] = batch;
    if (!first) return true;
    if (signal?.aborted) return false;
    const readiness = (await driver.prepare?.(round, live)) ?? true;
    if (readiness !== true) return readiness;

    const isSecondStop = first.hazard === "downtime" && this.hasDone(first.type);
    const isRepeated = this.lastTried === this.done.at(-1) && isDeepStrictEqual(batch, this.lastTried);
    if (isSecondStop || isRepeated) {
      const summary = `The platform accepted "${kind.describe(first)}", but the ${kind.noun} does not show it.`;
      const fix = `Check the value, and the ${kind.noun}'s task log.`;
      throw new SlotwiseError({ code: "no-effect", summary, fix });
    }
    const isNew = round.reviewed.action === "create";
    const changes = batch.flatMap((step) => shownAs(kind, step, isNew) || []);
    emit({ type: "steps", key: task.intent.key, steps: batch, changes });
    this.lastTried = batch;
    this.id = await driver.perform(round, live);
    this.done.push(batch);
    return "again";
  }

  private hasDone(type: string): boolean {
    return this.done.some(([step]) => step?.type === type);
  }

  /** Ids are given out again, so each read checks that this is still the one that was planned. */
  private async read(id: string): Promise<Observed | undefined> {
    const { kind, driver, task, reviewed } = this.convergence;
    const { noun } = kind;
    const { owner, project, key, spec } = task.intent;
    const live = await driver.read(id);
    if (!live) return undefined;
    if (live.damage) throw new SlotwiseError(live.damage);
    const mayBeAlien = reviewed.steps.some((step) => step.type === "record" && !isBookkeeping(step));
    const isOurs =
      isOwnedBy(live, owner) &&
      [key, spec?.formerly].includes(live.record.key) &&
      (live.record.project === project || mayBeAlien);
    // A stack may state the UUID, so our own writes can change it.
    const mayHaveSetUuid = task.goal === "declared" && this.lastTried !== undefined;
    const isSame = reviewed.uuid === undefined || live.uuid === reviewed.uuid || mayHaveSetUuid;
    if (isSame && (isOurs || (reviewed.action === "adopt" && live.name === reviewed.name))) return live;
    // Someone has already made another at the id of the one that we destroyed, or we have let go of it.
    if (this.hasDone("destroy") || this.lastTried?.[0]?.type === "release") return undefined;
    const what = isOurs ? `is now another ${noun}` : "no longer carries our record";
    throw new SlotwiseError(changed(task.intent, `${noun} ${id} ${what}.`));
  }

  /** A change by someone else stops nothing, as long as it asks for no other work. */
  private approve({ plan, diagnostics }: Work, live: Observed | undefined): void {
    const { kind, task } = this.convergence;
    if (diagnostics.some(isError)) throw new SlotwiseError(diagnostics.filter(isError));
    const step = plan.steps.find((each) => !this.approval.covers(each, live));
    if (!step) return;
    const summary = `The ${kind.noun} has changed since the plan, and now also needs "${kind.describe(step)}".`;
    throw new SlotwiseError(changed(task.intent, summary));
  }

  private roundOf(plan: ResourcePlan): Round<KindTypes> {
    const { task, reviewed, signal, tell, print, emit } = this.convergence;
    const { key, steps } = plan;
    const end = steps.findIndex((step) => step.type !== steps[0]?.type);
    return {
      task,
      reviewed,
      signal,
      tell,
      print,
      plan,
      batch: end < 0 ? steps : steps.slice(0, end),
      permit: this.permits.forSteps,
      permitScrap: this.permits.forScrap,
      warn: (message) => emit({ type: "warning", key, message }),
      progress: (transfer) => emit({ type: "transfer", key, transfer }),
    };
  }
}

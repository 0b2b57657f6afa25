import pLimit, { type LimitFunction } from "p-limit";
import { type Diagnostic, error, isSlotwiseError } from "../spec/diagnostic";
import { converge } from "./converge";
import type { Circumstances } from "./driver";
import type { ApplyEvent, ResourceResult } from "./events";
import type { KindTypes, Task, Work } from "./kind";
import type { Observed } from "./observed";
import { carriesConsent, isChanged, type ResourcePlan } from "./plan";
import type { Planned, PlannedCluster } from "./planner";
import { type Driver, kindIn } from "./platform";
import { schedule, usersOf } from "./schedule";

/** The client bounds requests. This bounds how much is half done: so many, or this share of a larger run. */
const AT_ONCE = { least: 64, share: 0.1 };

export interface ApplyOptions {
  readonly onEvent?: (event: ApplyEvent) => void;
  /** Once aborted, no new step starts. */
  readonly signal?: AbortSignal;
  /** Stored in the record of each resource that changes. */
  readonly revision?: string;
  /** By key, in place of that. */
  readonly revisions?: ReadonlyMap<string, string>;
  /** A person has agreed to the plan's data loss. `destroy` and `--allow data-loss` are consent by themselves. */
  readonly isConfirmed?: boolean;
  /** Other clusters follow in this run, so the caller concludes it. */
  readonly isPartOfRun?: boolean;
}

/** Where a resource was left. */
export interface Outcome {
  readonly planned: Planned;
  readonly result: ResourceResult;
  readonly live?: Observed;
  readonly work?: Work;
  readonly isGone?: boolean;
}

/** Works on many resources at once. A failure skips what depends on it, and leaves the rest running. */
export function execute(driver: Driver, cluster: PlannedCluster, options: ApplyOptions): Promise<Outcome[]> {
  const execution = new Execution(driver, cluster, options);
  const running = new Map<Planned, Promise<Outcome>>();
  for (const [planned, after] of schedule(cluster)) {
    const before = Promise.all(after.flatMap((each) => running.get(each) ?? []));
    const outcome = before.then((outcomes) => execution.run(planned, outcomes));
    running.set(planned, outcome);
  }
  return Promise.all(cluster.planned.flatMap((planned) => running.get(planned) ?? []));
}

const ignore = (): void => undefined;

/** Does what had to wait for the whole run to end well. The work itself is done, so a failure here fails nothing. */
export async function conclude({ connection, kinds }: Driver, outcomes: readonly Outcome[]): Promise<void> {
  await pLimit(AT_ONCE.least).map(outcomes, async ({ planned: { task }, result: { kind, key, id } }) => {
    if (!task || id === undefined) return;
    const reviewed: ResourcePlan = { kind, key, id, action: "none", steps: [], waiting: [] };
    const quiet = {
      hasConsent: false,
      leaving: new Set<string>(),
      emit: ignore,
      seen: ignore,
      tell: ignore,
      print: ignore,
    };
    const concluding = { goal: "conclude", intent: task.intent } as const;
    try {
      await converge({ connection, ...kindIn(kinds, kind), task: concluding, reviewed, ...quiet });
    } catch (cause) {
      if (!isSlotwiseError(cause)) throw cause;
    }
  });
}

/** With each resource that it names as that has turned out. */
function inSightOf(before: readonly Outcome[], task: Task): Task {
  if (!task.intent.referents) return task;
  const referents = new Map(task.intent.referents);
  for (const { result, live, work } of before) {
    const referent = referents.get(result.key);
    if (referent && live) referents.set(result.key, { ...referent, id: live.id, live, plan: work?.plan });
  }
  return { ...task, intent: { ...task.intent, referents } };
}

class Execution {
  private readonly limit: LimitFunction;
  /** Searching each of these again for each of the others would make a destroy's cost grow with its square. */
  private readonly leaving: Set<string>;
  private readonly hasConsent: boolean;

  constructor(
    private readonly driver: Driver,
    { plan, planned, usage }: PlannedCluster,
    private readonly options: ApplyOptions,
  ) {
    this.limit = pLimit(
      Math.max(AT_ONCE.least, Math.floor(plan.resources.filter(isChanged).length * AT_ONCE.share)),
    );
    this.hasConsent = options.isConfirmed === true || carriesConsent(plan);
    this.leaving = new Set(usage?.doomed);
    for (const each of planned)
      for (const id of usersOf(each, usage)) if (id !== each.plan.id) this.leaving.delete(id);
  }

  async run(planned: Planned, before: readonly Outcome[]): Promise<Outcome> {
    const { plan } = planned;
    const task = planned.task && inSightOf(before, planned.task);
    const { kind, key } = plan;
    const isToldOf = isChanged(plan) || plan.blocked !== undefined || planned.isAwaited;
    const warnings: string[] = [];
    const emit = (event: ApplyEvent): void => {
      if (event.type === "warning") warnings.push(event.message);
      if (isToldOf) this.options.onEvent?.(event);
    };
    let state: Omit<Outcome, "planned" | "result"> = {};
    const finish = (status: ResourceResult["status"], problems: readonly Diagnostic[] = []): Outcome => {
      const { id, node } = state.live ?? (plan.action === "create" ? {} : plan);
      const { waiting, waitingInProps } = state.work?.plan ?? plan;
      const result = { kind, key, status, id, node, problems, warnings, waiting, waitingInProps };
      emit({ type: "finished", key, result });
      return { ...state, planned, result };
    };

    if (!task) return finish("skipped", plan.blocked ? [plan.blocked] : []);
    if (plan.steps.length === 0 && !isToldOf) return finish("done");
    const { signal, revision, revisions } = this.options;
    const unfinished = before.find(({ result }) => result.status !== "done")?.result;
    if (unfinished) {
      const summary = `It was not started, because "${unfinished.key}" comes first and did not finish.`;
      return finish("skipped", signal?.aborted ? [] : [error({ code: "skipped", path: key, summary })]);
    }

    const { hasConsent, leaving } = this;
    const driven = kindIn(this.driver.kinds, kind);
    const tell = (message: string): void => emit({ type: "waiting", key, message });
    const print = (message: string): void => emit({ type: "output", key, message });
    const assignment = { task, reviewed: plan, signal, tell, print };
    const seen = (live: Observed | undefined, work?: Work): void => {
      state = { live, work, isGone: !live && !work };
    };
    const { connection } = this.driver;
    const circumstances: Circumstances<KindTypes> = {
      before: new Map(before.map(({ result, live }) => [result.key, live])),
      revision: isChanged(plan) ? (revisions?.get(key) ?? revision) : undefined,
      converge: (bound) =>
        converge({ ...driven, ...assignment, task: bound, connection, hasConsent, leaving, emit, seen }),
    };
    try {
      const isDone = await this.limit(() => {
        if (signal?.aborted) return undefined;
        emit({ type: "started", key });
        return driven.driver.supervise?.(assignment, circumstances) ?? circumstances.converge(task);
      });
      if (isDone === undefined) return finish("skipped");
      const isReady =
        isDone && (!state.live || ((await driven.driver.awaitReady?.(assignment, state.live)) ?? true));
      return finish(isReady ? "done" : "interrupted");
    } catch (cause) {
      if (!isSlotwiseError(cause)) throw cause;
      const path = task.goal === "declared" ? task.intent.path : key;
      const problems = cause.diagnostics.map((problem) => ({ path, ...problem }));
      return finish("failed", problems);
    }
  }
}

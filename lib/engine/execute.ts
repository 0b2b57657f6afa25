import pLimit from "p-limit";
import type { PlannedCluster } from "./planner";
import type { Usage } from "../kinds/guest/gate";
import type { ObservedVm } from "../kinds/guest/observed";
import { carriesConsent, isChanged, type VmPlan } from "./plan";
import type { VmWork } from "../kinds/guest/plan/input";
import { type Task, withTemplate } from "../kinds/guest/plan/task";
import { type Diagnostic, error, isSlotwiseError, SlotwiseError } from "../spec/diagnostic";
import { BOOT_DISK, type VmSpec } from "../kinds/guest/spec";
import { waitForAddresses } from "../kinds/guest/apply/addresses";
import { converge } from "./converge";
import type { Driver } from "../kinds/guest/driver";
import type { ApplyEvent, VmResult } from "./events";
import { awaitAnswer, BACK_UP_TIMEOUT_SECONDS, guestAnswers } from "../kinds/guest/apply/answers";
import { restarts, schedule, specOf } from "./schedule";

/** The client bounds requests for each node and storage. This only bounds how many VMs are half done. */
const VMS_AT_ONCE = 24;

export interface ApplyOptions {
  readonly onEvent?: (event: ApplyEvent) => void;
  /** Once aborted, no new step starts. */
  readonly signal?: AbortSignal;
  /** Stored in the record of each VM that changes. */
  readonly revision?: string;
  /** A person has agreed to the plan's data loss. `destroy` and `--allow data-loss` are consent by themselves. */
  readonly isConfirmed?: boolean;
  /** Other clusters follow in this run, so the caller concludes its rebuilds. */
  readonly isPartOfRun?: boolean;
}

/** A plan that the gate has seen whole. */
export interface CheckedPlan extends PlannedCluster {
  readonly usage?: Usage;
}

/** Where a VM was left. */
export interface VmOutcome {
  readonly result: VmResult;
  readonly live?: ObservedVm;
  readonly work?: VmWork;
  readonly isGone?: boolean;
}

/** Works on many VMs at once. A failure skips what depends on it, and leaves the rest running. */
export async function execute(
  driver: Driver,
  planned: CheckedPlan,
  options: ApplyOptions,
): Promise<Map<string, VmOutcome>> {
  const execution = new Execution(driver, planned, options);
  const running = new Map<string, Promise<VmOutcome>>();
  for (const [vm, after] of schedule(planned, planned.usage)) {
    const before = Promise.all(after.flatMap((key) => running.get(key) ?? []));
    running.set(
      vm.key,
      before.then((outcomes) => execution.run(vm, outcomes)),
    );
  }
  return new Map((await Promise.all(running.values())).map((outcome) => [outcome.result.key, outcome]));
}

/** Searching each of these again for each of the others would make a destroy's cost grow with its square. */
function leavingGuests({ plan, erases, usage }: CheckedPlan): Set<string> {
  const leaving = new Set(usage?.doomed);
  for (const { key, id } of plan.vms) {
    const uses = (erases.get(key) ?? []).flatMap(({ volume }) => usage?.uses.get(volume) ?? []);
    for (const { guestId } of uses) if (guestId !== id) leaving.delete(guestId);
  }
  return leaving;
}

const erasesBootDisk = ({ steps }: VmPlan): boolean =>
  steps.some((step) => step.type === "erase-disk" && step.name === BOOT_DISK && step.hazard === "data-loss");

class Execution {
  private readonly limit: ReturnType<typeof pLimit>;
  private readonly leaving: ReadonlySet<string>;

  constructor(
    private readonly driver: Driver,
    private readonly planned: CheckedPlan,
    private readonly options: ApplyOptions,
  ) {
    this.limit = pLimit(Math.max(VMS_AT_ONCE, Math.floor(planned.plan.vms.filter(isChanged).length / 10)));
    this.leaving = leavingGuests(planned);
  }

  async run(vm: VmPlan, before: readonly VmOutcome[]): Promise<VmOutcome> {
    const { key, waiting } = vm;
    const task = this.planned.tasks.get(key);
    const isToldOf = isChanged(vm) || vm.blocked !== undefined || specOf(task)?.waitFor !== undefined;
    const warnings: string[] = [];
    const emit = (event: ApplyEvent): void => {
      if (event.type === "warning") warnings.push(event.message);
      if (isToldOf) this.options.onEvent?.(event);
    };
    let state: Omit<VmOutcome, "result"> = {};
    const finish = (status: VmResult["status"], problems: readonly Diagnostic[] = []): VmOutcome => {
      const { id, node } = state.live ?? (vm.action === "create" ? { id: undefined, node: undefined } : vm);
      const result = {
        key,
        status,
        id,
        node,
        problems,
        warnings,
        waiting: state.work?.plan.waiting ?? waiting,
      };
      emit({ type: "finished", key, result });
      return { ...state, result };
    };

    if (!task) return finish("skipped", vm.blocked ? [vm.blocked] : []);
    if (vm.steps.length === 0 && !isToldOf) return finish("done");
    const unfinished = before.find(({ result }) => result.status !== "done")?.result;
    if (unfinished) {
      const summary = `It was not started, because "${unfinished.key}" comes first and did not finish.`;
      return finish(
        "skipped",
        this.options.signal?.aborted ? [] : [error({ code: "skipped", path: key, summary })],
      );
    }
    try {
      const seen = (live: ObservedVm | undefined, work?: VmWork): void => {
        state = { live, work, isGone: !live && !work };
      };
      const status = await this.work(vm, task, before, emit, seen);
      return finish(status === "done" ? await this.awaitAddresses(specOf(task), state.live, emit) : status);
    } catch (cause) {
      if (!isSlotwiseError(cause)) throw cause;
      return finish(
        "failed",
        cause.diagnostics.map((problem) => ({ path: specOf(task)?.path ?? key, ...problem })),
      );
    }
  }

  private work(
    vm: VmPlan,
    planned: Task,
    before: readonly VmOutcome[],
    emit: (event: ApplyEvent) => void,
    seen: (live: ObservedVm | undefined, work?: VmWork) => void,
  ): Promise<VmResult["status"]> {
    const {
      driver,
      options: { signal },
    } = this;
    const { leaving } = this;
    const hasConsent = this.options.isConfirmed === true || carriesConsent(this.planned.plan);
    return this.limit(async () => {
      if (signal?.aborted) return "skipped";
      emit({ type: "started", key: vm.key });
      // Only a guest that answers now can show by an answer that it is back.
      const answers = restarts(vm) ? await guestAnswers(driver, vm.id ?? "") : "no";
      const task = this.finalTask(vm, planned, before, answers !== "no");
      if (!(await converge({ driver, task, reviewed: vm, hasConsent, leaving, signal, emit, seen })))
        return "interrupted";
      const hasWaited = erasesBootDisk(vm) || task.intent.allow.includes("no-answer");
      return answers === "yes" && !hasWaited ? await this.awaitReturn(vm, emit) : "done";
    });
  }

  /** Binds the task to what was reviewed, and to its template as that turned out. */
  private finalTask(vm: VmPlan, task: Task, before: readonly VmOutcome[], guestAnswered: boolean): Task {
    if (task.goal !== "declared") return task;
    const revision = isChanged(vm) ? this.options.revision : undefined;
    const bound = {
      ...task,
      subject: {
        ...task.subject,
        revision,
        guestAnswered,
        mayRestart: restarts(vm),
        keepsOldBootDisks: !erasesBootDisk(vm),
      },
    };
    const { source } = task.subject.spec;
    const template =
      source.kind === "vm" ? before.find(({ result }) => result.key === source.key)?.live : undefined;
    return template && task.template ? withTemplate(bound, template) : bound;
  }

  private async awaitReturn(
    { key, id = "" }: VmPlan,
    emit: (event: ApplyEvent) => void,
  ): Promise<VmResult["status"]> {
    const live = await this.driver.read(id);
    if (!live)
      throw new SlotwiseError({ code: "vm-gone", summary: `VM ${id} has disappeared during the run.` });
    emit({ type: "waiting", key, message: "waiting for the guest to come back" });
    const outcome = await awaitAnswer(this.driver, live, this.options.signal);
    if (outcome !== "timeout") return outcome;
    const summary = `Its guest answered before the restart, and ${BACK_UP_TIMEOUT_SECONDS} s after it still does not.`;
    throw new SlotwiseError({
      code: "not-back-up",
      summary,
      fix: "Check its console. No other VM is restarted in this run.",
    });
  }

  private async awaitAddresses(
    spec: VmSpec | undefined,
    live: ObservedVm | undefined,
    emit: (event: ApplyEvent) => void,
  ): Promise<VmResult["status"]> {
    if (!spec?.waitFor || !live?.running) return "done";
    emit({ type: "waiting", key: spec.key, message: "waiting for its addresses" });
    return (await waitForAddresses(this.driver, spec, live, this.options.signal)) ? "done" : "interrupted";
  }
}

import pLimit from "p-limit";
import type { PlannedCluster } from "../plan/cluster";
import type { ObservedVm } from "../plan/observed";
import { dependenciesFirst } from "../plan/order";
import { isChanged, type VmPlan } from "../plan/plan";
import type { VmWork } from "../plan/subject";
import { type Task, withTemplate } from "../plan/task";
import { type Diagnostic, error, isSlotwiseError, SlotwiseError } from "../spec/diagnostic";
import type { VmSpec } from "../spec/vm";
import { waitForAddresses } from "./addresses";
import { converge } from "./converge";
import type { Driver } from "./driver";
import type { ApplyEvent, VmResult } from "./events";
import { pollUntil } from "./poll";

/** The client bounds requests for each node and storage. This only bounds how many VMs are half done. */
const VMS_AT_ONCE = 24;
const BACK_UP_TIMEOUT_SECONDS = 600;

export interface ApplyOptions {
  readonly onEvent?: (event: ApplyEvent) => void;
  /** Once aborted, no new step starts. */
  readonly signal?: AbortSignal;
  /** Stored in the record of each VM that changes. */
  readonly revision?: string;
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
  planned: PlannedCluster,
  options: ApplyOptions,
): Promise<Map<string, VmOutcome>> {
  const execution = new Execution(driver, planned, options);
  const running = new Map<string, Promise<VmOutcome>>();
  for (const [vm, after] of schedule(planned)) {
    const before = Promise.all(after.flatMap((key) => running.get(key) ?? []));
    running.set(
      vm.key,
      before.then((outcomes) => execution.run(vm, outcomes)),
    );
  }
  return new Map((await Promise.all(running.values())).map((outcome) => [outcome.result.key, outcome]));
}

const restarts = (vm: VmPlan): boolean =>
  vm.steps.some((step) => step.type === "shutdown") && vm.steps.some((step) => step.type === "start");

const specOf = (task: Task | undefined): VmSpec | undefined =>
  task?.goal === "declared" ? task.subject.spec : undefined;

/** Each VM with the keys that it waits for, in an order in which those come first. */
function schedule({ plan, tasks, resuming, templates }: PlannedCluster): [VmPlan, string[]][] {
  const byKey = new Map(plan.vms.map((vm) => [vm.key, vm]));
  const destroyedClones = plan.vms
    .filter((vm) => vm.action === "destroy" && !templates.has(vm.key))
    .map((vm) => vm.key);
  const declaredBefore = (vm: VmPlan): readonly string[] =>
    vm.action === "destroy" && templates.has(vm.key)
      ? destroyedClones
      : (specOf(tasks.get(vm.key))?.after ?? []);
  // A VM that an earlier run left down comes back before another goes down.
  const resumingFirst = plan.vms.toSorted(
    (a, b) => Number(resuming.has(b.key)) - Number(resuming.has(a.key)),
  );
  const ordered = dependenciesFirst(resumingFirst, (vm) =>
    declaredBefore(vm).flatMap((key) => byKey.get(key) ?? []),
  );

  // One at a time within a fleet. VMs in no fleet take turns too, since they may well form a cluster.
  const lastRestarted = new Map<string | undefined, string>();
  return ordered.map((vm) => {
    if (!restarts(vm) && !resuming.has(vm.key)) return [vm, [...declaredBefore(vm)]];
    const fleet = specOf(tasks.get(vm.key))?.fleet;
    const previous = lastRestarted.get(fleet);
    lastRestarted.set(fleet, vm.key);
    return [vm, previous === undefined ? [...declaredBefore(vm)] : [...declaredBefore(vm), previous]];
  });
}

class Execution {
  private readonly limit = pLimit(VMS_AT_ONCE);

  constructor(
    private readonly driver: Driver,
    private readonly planned: PlannedCluster,
    private readonly options: ApplyOptions,
  ) {}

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
    const { owner, project } = this.planned.plan;
    return this.limit(async () => {
      if (signal?.aborted) return "skipped";
      emit({ type: "started", key: vm.key });
      const reported = restarts(vm) ? await this.whenReporting(vm) : undefined;
      const task = this.finalTask(vm, planned, before);
      if (!(await converge({ driver, task, reviewed: vm, owner, project, signal, emit, seen })))
        return "interrupted";
      return reported ? await this.awaitReturn(reported, vm.key, emit) : "done";
    });
  }

  /** Binds the task to what was reviewed, and to its template as that turned out. */
  private finalTask(vm: VmPlan, task: Task, before: readonly VmOutcome[]): Task {
    if (task.goal !== "declared") return task;
    const revision = isChanged(vm) ? this.options.revision : undefined;
    const bound = { ...task, subject: { ...task.subject, revision, mayRestart: restarts(vm) } };
    const { source } = task.subject.spec;
    const template =
      source.kind === "vm" ? before.find(({ result }) => result.key === source.key)?.live : undefined;
    return template && task.template ? withTemplate(bound, template) : bound;
  }

  /** The VM, if its guest answers now. Only then can an answer after the restart show that it is back. */
  private async whenReporting({ id = "" }: VmPlan): Promise<ObservedVm | undefined> {
    try {
      const live = await this.driver.read(id);
      return live && (await this.driver.guestReport(live)).nics.length > 0 ? live : undefined;
    } catch (cause) {
      if (isSlotwiseError(cause)) return undefined;
      throw cause;
    }
  }

  private async awaitReturn(
    before: ObservedVm,
    key: string,
    emit: (event: ApplyEvent) => void,
  ): Promise<VmResult["status"]> {
    const live = (await this.driver.read(before.id)) ?? before;
    emit({ type: "waiting", key, message: "waiting for the guest to come back" });
    const deadline = { timeoutSeconds: BACK_UP_TIMEOUT_SECONDS, signal: this.options.signal };
    const outcome = await pollUntil(
      this.driver,
      deadline,
      async () => (await this.driver.guestReport(live)).nics.length > 0,
    );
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

import pLimit from "p-limit";
import type { Assignment, Circumstances, KindDriver, Round, Search } from "../../../engine/driver";
import { wasProtected } from "../../../engine/hints";
import type { Owned } from "../../../engine/observed";
import { isChanged, type ResourcePlan } from "../../../engine/plan";
import type { RunProgram } from "../../../engine/program";
import { selects } from "../../../engine/select";
import { lockedEntry } from "../../../slots/lock";
import type { Diagnostic } from "../../../spec/diagnostic";
import { describeStep } from "../describe";
import type { Job, VmDriver } from "../driver";
import { scrapErasure } from "../gate/erasures";
import { needsAnswer } from "../gate/last";
import { erasesOldBootDisk, isKeptBootDisk } from "../gate/question";
import { isProtected } from "../gate/unprotected";
import type { ObservedVm, VmInventory } from "../observed";
import type { VmOutput } from "../output";
import type { PlanVmInput } from "../plan/input";
import { type DeclaredTask, type VmTask, type VmTypes, withTemplate } from "../plan/task";
import type { VmPlatform } from "../platform";
import { resolved } from "../resolve";
import { BOOT_DISK, type VmSpec } from "../spec";
import type { Batch, Step, StepOf } from "../step";
import { restarts, type VmPlan } from "../vm-plan";
import { waitForAddresses } from "./addresses";
import { awaitRebuilt, awaitRebuiltOrFail, awaitRestarted, guestAnswers } from "./answers";
import { missingPrograms, runHook } from "./hooks";
import { readOutput } from "./read-outputs";

/** A guest agent that does not answer can hold one of a node's few API workers for seconds. */
const GUESTS_ASKED_AT_ONCE = 4;

const erasesBootDisk = ({ steps }: VmPlan): boolean =>
  steps.some((step) => step.type === "erase-disk" && step.name === BOOT_DISK && step.hazard === "data-loss");

/** The VM's driver half: all that is the same on every platform, around what is not. */
export class GuestDriver implements KindDriver<VmTypes> {
  private readonly prepared = new WeakSet<VmTask>();
  private paths: ReadonlyMap<string, string> = new Map();
  private readonly asking = pLimit(GUESTS_ASKED_AT_ONCE);

  constructor(
    private readonly platform: VmPlatform,
    readonly vms: VmDriver,
    private readonly runProgram?: RunProgram,
  ) {}

  observe({
    specs,
    locked,
    lock,
    options: { allow, rebuild, rebuildOutdated },
  }: Search<VmSpec>): Promise<VmInventory> {
    const ofOthers = [...lock.resources].flatMap(([key, { id }]) => (locked.has(key) ? [] : (id ?? [])));
    this.paths = new Map(specs.map(({ key, path }) => [key, path]));
    return this.vms.observe({
      vms: specs,
      locked: new Map([...locked].map(([key, { id }]) => [key, id])),
      heldIds: (allow.includes("recreate") ? [] : specs)
        .flatMap((spec) => {
          const entry = lockedEntry(locked, spec);
          return (wasProtected(entry, isProtected(spec, this.platform)) && entry?.id) || [];
        })
        .concat(ofOthers),
      rebuild: new Set(
        specs.filter((spec) => rebuildOutdated || selects(rebuild, spec)).map(({ key }) => key),
      ),
    });
  }

  async check(plans: readonly VmPlan[], all: readonly ResourcePlan[]): Promise<Diagnostic[]> {
    return [...(await this.vms.check(plans, all)), ...missingPrograms(plans, this.paths, this.runProgram)];
  }

  read(id: string): Promise<ObservedVm | undefined> {
    return this.vms.read(id);
  }

  async perform(round: Round<VmTypes>, live: ObservedVm | undefined): Promise<string> {
    // The steps of a round are of one type, which the compiler cannot follow.
    const batch = { type: round.batch[0]?.type, steps: round.batch } as Batch;
    if (batch.type === "create") return this.vms.create(batch.steps[0], jobOf(round));
    if (!live) throw new Error(`Cannot ${batch.type} on a VM that does not exist`);
    if (batch.type === "hook" || batch.type === "await-return")
      throw new Error(`A step of the type ${batch.type} is done before it can be performed`);
    await this.vms.perform(batch, live, jobOf(round));
    return live.id;
  }

  output(spec: VmSpec, live: Owned<ObservedVm>): Promise<VmOutput> {
    return this.asking(() => readOutput(this.vms, spec, live));
  }

  async close(): Promise<void> {
    await this.vms.close?.();
  }

  async supervise(assignment: Assignment<VmTypes>, run: Circumstances<VmTypes>): Promise<boolean> {
    const { task, reviewed } = assignment;
    // Only a guest that answers now can show by an answer that it is back.
    const answers = restarts(reviewed) ? await guestAnswers(this.vms, reviewed.id ?? "") : "no";
    const bound =
      task.goal === "declared" ? bind(task, reviewed, run, answers) : { ...task, revision: run.revision };
    return run.converge({ ...bound, passed: new Set(task.passed) });
  }

  async prepare(round: Round<VmTypes>, live: ObservedVm | undefined): Promise<boolean | "again"> {
    const [first] = round.batch;
    if (live && first?.type === "hook") return (await this.hook(first, live, round)) && "again";
    if (live && first?.type === "await-return") return (await this.comeback(first, live, round)) && "again";
    const isOldBootDisk =
      live?.record &&
      first?.type === "erase-disk" &&
      erasesOldBootDisk(first, live.record) &&
      !isKeptBootDisk(first, live.record);
    if (isOldBootDisk && !(await awaitRebuilt(this.vms, live, first.volume, round))) return false;
    if (this.prepared.has(round.task)) return true;
    await this.vms.prepare?.(jobOf(round));
    this.prepared.add(round.task);
    // Fetching an image can take long enough for the read, and the user's patience, to run out.
    return round.plan.steps.some((step) => step.type === "add-disk" && step.source) ? "again" : true;
  }

  /** It writes nothing to the cluster, so it is no round of its own. Returns false if it was interrupted. */
  private async hook(step: StepOf<"hook">, live: ObservedVm, round: Round<VmTypes>): Promise<boolean> {
    const { runProgram, vms } = this;
    if (step.hook !== "beforeStop" && !(await waitForAddresses(vms, live, round))) return false;
    round.tell(`${describeStep(step)}${runProgram ? "" : " (not run in a simulation)"}`);
    if (runProgram && !(await runHook(step, live, round, { runProgram, pause: (ms) => vms.pause(ms) })))
      return false;
    round.task.passed?.add(step.hook);
    return true;
  }

  private async comeback(
    { volume }: StepOf<"await-return">,
    live: ObservedVm,
    round: Round<VmTypes>,
  ): Promise<boolean> {
    const isBack = await (volume === undefined
      ? awaitRestarted(this.vms, live, round)
      : awaitRebuiltOrFail(this.vms, live, volume, round));
    if (isBack) round.task.passed?.add("return");
    return isBack;
  }

  async isUp(steps: readonly Step[], live: ObservedVm, { intent }: VmTask): Promise<boolean> {
    const { record } = live;
    const isAsked =
      record && steps.some((step) => erasesOldBootDisk(step, record)) && needsAnswer(live, record, intent);
    return Boolean(isAsked) && (await guestAnswers(this.vms, live.id)) === "yes";
  }

  async awaitReady(assignment: Assignment<VmTypes>, live: ObservedVm): Promise<boolean> {
    return (
      assignment.task.goal !== "declared" || !live.running || waitForAddresses(this.vms, live, assignment)
    );
  }
}

/** Binds the task to what was reviewed, and to its template as that turned out. */
function bind(
  task: DeclaredTask,
  reviewed: VmPlan,
  { before, revision }: Circumstances<VmTypes>,
  answers: PlanVmInput["answers"],
): DeclaredTask {
  const applying = {
    isApplying: true,
    hasChanged: isChanged(reviewed),
    revision,
    answers,
    mayRestart: restarts(reviewed),
    keepsOldBootDisks: !erasesBootDisk(reviewed),
  };
  // The planner may have narrowed its nodes.
  const { nodes } = task.input.spec;
  const spec = { ...resolved(task.intent.spec ?? task.input.spec, task.intent.referents), nodes };
  const archive = spec.source.kind === "archive" && { source: spec.source };
  const bound = { ...task, input: { ...task.input, ...applying, ...archive, spec } };
  const { source } = task.input.spec;
  // A `template` that is declared is always a VM.
  const template = source.kind === "vm" ? (before.get(source.key) as ObservedVm | undefined) : undefined;
  return template && task.template ? withTemplate(bound, template) : bound;
}

function jobOf(round: Round<VmTypes>): Job {
  const { task, plan, warn, progress } = round;
  return {
    plan,
    warn,
    progress,
    allow: task.intent.allow,
    spec: task.goal === "declared" ? task.input.spec : undefined,
    permit: (steps, live) => round.permit(steps, live),
    permitScrap: (scrap) => round.permitScrap(scrapErasure(scrap, task.intent.owner)),
  };
}

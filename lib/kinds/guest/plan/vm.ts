import { isBookkeeping, type ResourceAction } from "../../../engine/plan";
import { sameDevice } from "../../../slots/bus";
import { type Diagnostic, isError, note } from "../../../spec/diagnostic";
import { type Diff, diffValues } from "../diff";
import type { ObservedVm, StagedChange } from "../observed";
import type { VmPlatform, Wanted } from "../platform";
import { entriesOf, hasRebuildToFinish, isOwedReturn, type Values, type VmRecord } from "../record";
import { isSameRecord } from "../record-format";
import { BOOT_DISK } from "../spec";
import { type Action, awaitingReturn, type Step } from "../step";
import { headOf } from "../vm-plan";
import { bootNounOf, labelOn, nounOf, type Sort } from "../words";
import { bind } from "./bind";
import { owesAnswer } from "./comeback";
import { driftIn, seenOf, type Statements, statementsOf, stillSeen } from "./drift";
import { planOldFiles } from "./files";
import { type Hardware, planHardware } from "./hardware";
import { skippedHooksNote, withHooks } from "./hooks";
import type { PlanVmInput, VmWork } from "./input";
import { unparking } from "./leave";
import { planOldBootDisks } from "./rebuild";
import { isOutdated } from "./rebuild-run";
import { sequence, stagedFinding } from "./sequence";

/** Plans a declared VM that exists. `stored` is its record, or for an adoption the one that it starts with. */
export function planVm(input: PlanVmInput, live: ObservedVm, stored: VmRecord): VmWork {
  const { platform, spec } = input;
  const binding = bind(input, live, stored);
  const { record } = binding;
  const hardware = planHardware(input, live, binding);
  const wanted = platform.settings(hardware.context);
  const isNew = record.creatingOn !== undefined;
  const settings = diffValues({ platform, wanted, actual: live.settings, managed: record.managed, isNew });
  const restoring = unparking(record, live, wanted);
  const actions: Action[] = [
    ...settings.changes.map((change): Action => ({
      type: "set",
      ...change,
      mark: wanted.stated.get(change.key)?.mark,
    })),
    ...restoring.map((change): Action => ({ type: "set", ...change })),
    // A disk that a rollback has grown would rule out a return to the earlier stack.
    ...hardware.actions.filter(
      (action) => !(input.rollbackFrom && action.type === "grow-disk" && action.name === BOOT_DISK),
    ),
    ...migration(input, live, record),
  ];

  const ourSlots = entriesOf(record).map(({ slot }) => slot);
  const ourKeys = new Set([...record.managed, ...settings.managed, ...ourSlots]);
  const staged = live.staged.filter(({ key }) => ourKeys.has(key));
  const { steps, waiting, waitingInProps, resumes } = sequence({ input, live, record, actions, staged });
  const oldBoot = planOldBootDisks(input, live, record, binding.matches);
  const hooks = { hooks: spec.hooks, passed: input.passed, isSkipped: input.skipsHooks === true };
  const hooked = withHooks(steps, hooks, live);
  const answerDue = owesAnswer(input, live, record, steps);
  // A reviewed plan cannot know that a guest answers, so it has the wait only where an earlier run has left it.
  const awaiting = answerDue && oldBoot.steps.length === 0 ? [awaitingReturn()] : [];
  const files = planOldFiles(input, live, record, steps);
  const hasWorkLeft = actions.some((action) => action.type !== "set" || platform.phaseOf(action) !== "last");
  const stagedKeys = record.managed.filter((key) => staged.some((each) => each.key === key));

  const updated: VmRecord = {
    ...record,
    ...hardware.recorded,
    ...oldBoot.recorded,
    project: input.project,
    key: spec.key,
    incarnation: hardware.locked.incarnations?.at(-1),
    managed: [...new Set([...settings.managed, ...stagedKeys])],
    marks: nextMarks(record.marks, wanted, settings),
    origin: record.origin ?? input.origin,
    preventDestroy: spec.preventDestroy ?? record.preventDestroy,
    revision: input.revision ?? record.revision,
    creatingOn: hasWorkLeft ? record.creatingOn : undefined,
    whenRemoved: hardware.locked.whenRemoved,
    resume: resumes,
    hooksDue: hooked.hooksDue,
    drainDue: hooked.drainDue,
    answerDue,
    parked: undefined,
    parkedWith: restoring.length > 0 ? record.parkedWith : undefined,
    moving: movingSlots(platform, steps, hardware, binding.matches.replaced),
    ...files.recorded,
  };
  // It follows the work, so that a failed edit is still an edit. By itself it is not worth a write.
  const isSettled = isNew || (steps.length === 0 && input.hasChanged === true);
  // A guest with no change needs none of the digests.
  let digests: Statements | undefined;
  const statements = (): Statements => (digests ??= statementsOf(hardware.context, wanted));
  const isAsStored = isSameRecord(stored, updated);
  let { seen } = updated;
  if (isSettled) seen = seenOf(statements(), updated, live);
  else if (!isAsStored) seen = stillSeen(statements(), record);
  const next = { ...updated, seen };
  const adoption = live.record === stored ? [] : adoptionReasons(live);
  const { claims, others } = recordReasons(live, record, next, steps);
  const reasons = [...adoption, ...binding.reasons, ...claims, ...others];
  if (record.hooksDue && input.skipsHooks) reasons.push("give up the hooks that it is owed");
  // Any write to a stopped VM applies what is staged, which finishes an update that failed halfway.
  if (!live.running && staged.length > 0) reasons.push("apply what is staged");

  const isCurrent = reasons.length === 0 && (seen === updated.seen ? isAsStored : isSameRecord(stored, next));
  const planned: Step[] = [
    ...(isCurrent ? [] : [recordStep(next, reasons, [...adoption, ...binding.claims, ...claims])]),
    ...hooked.steps,
    ...(live.leftovers.length > 0 ? [{ type: "tidy", files: live.leftovers, effect: "live" } as const] : []),
    ...files.steps,
    ...oldBoot.steps,
    ...awaiting,
  ];
  const hasChanges = planned.some((step) => !isBookkeeping(step));
  // Staging a device's removal also stages a boot order without it.
  const followsOurs = (change: StagedChange): boolean =>
    platform.phaseOf(change) === "after-devices" && staged.some(({ key }) => ourSlots.includes(key));
  const othersStaged = live.staged.filter(
    (change) => change.erases || !(ourKeys.has(change.key) || followsOurs(change)),
  );
  const appliesStaged = hasChanges && (!live.running || steps.some((step) => step.type === "shutdown"));
  // Bookkeeping is not worth applying someone else's staged changes for.
  const allSteps = !hasChanges && !live.running && othersStaged.length > 0 ? [] : planned;

  const diagnostics = [
    ...binding.diagnostics,
    ...hardware.diagnostics,
    ...oldBoot.diagnostics,
    ...originNote(input, record),
    ...skippedHooksNote(steps, hooks, live),
    ...(appliesStaged ? othersStaged.map(stagedFinding) : []),
    ...platform.review(allSteps, live, spec),
  ].map((diagnostic) => ({ path: spec.path, ...diagnostic }));
  const action =
    hasChanges || diagnostics.some(isError)
      ? actionOf(allSteps, live.record !== stored, record, input)
      : "none";
  return {
    plan: {
      ...headOf(spec.key, live, stored),
      action,
      steps: allSteps,
      slots: [...hardware.rows, ...oldBoot.rows],
      waiting,
      waitingInProps,
      ...(isUnfinished(stored, live) && { unfinished: true }),
      drift: driftIn(allSteps, statements, spec, live),
      ...(isOutdated(spec, record, input.origin) && { outdated: true }),
    },
    diagnostics,
    locked: {
      ...hardware.locked,
      id: live.id,
      unmade: undefined,
      protected: [next, ...next.disks].some(({ preventDestroy }) => preventDestroy),
    },
  };
}

const isUnfinished = (record: VmRecord, { running }: ObservedVm): boolean =>
  hasRebuildToFinish(record) || record.rollingBack === true || (isOwedReturn(record) && running);

function recordStep(record: VmRecord, reasons: readonly string[], claims: readonly string[]): Step {
  return { type: "record", record, reasons, claims, effect: "live" };
}

function adoptionReasons({ id, record, ...live }: ObservedVm): string[] {
  return [
    `adopt the ${nounOf(live)}`,
    ...(record?.id === id ? [`take it from its owner "${record.owner}"`] : []),
  ];
}

function actionOf(
  steps: readonly Step[],
  isAdoption: boolean,
  record: VmRecord,
  { rollbackFrom }: PlanVmInput,
): ResourceAction {
  if (isAdoption) return "adopt";
  if (record.rollingBack || rollbackFrom !== undefined) return "rollback";
  return record.creatingOn === undefined && steps.some((step) => step.type === "add-disk" && step.source)
    ? "rebuild"
    : "update";
}

/** The node that a VM ends up on. */
export function destinationOf(
  { spec, node }: Pick<PlanVmInput, "spec" | "node">,
  live: ObservedVm,
  record?: VmRecord,
): string {
  if (spec.spread) return node;
  const preferred = record?.creatingOn ?? live.node;
  return (spec.nodes?.includes(preferred) ?? true) ? preferred : node;
}

function migration(input: PlanVmInput, live: ObservedVm, record: VmRecord): Action[] {
  const target = destinationOf(input, live, record);
  return target === live.node ? [] : [{ type: "migrate", before: live.node, after: target }];
}

/** A mark says what the VM has, so one for a setting that is about to change is left to the driver. */
function nextMarks(marks: Values, wanted: Wanted, { changes, managed }: Diff): Values {
  const next: Record<string, string> = {};
  for (const key of managed) {
    const mark = changes.some((change) => change.key === key) ? marks[key] : wanted.stated.get(key)?.mark;
    if (mark !== undefined) next[key] = mark;
  }
  return next;
}

/** The slots whose disks would be lost from sight if a step renamed their volumes, having no serial of ours. */
function movingSlots(
  platform: VmPlatform,
  steps: readonly Step[],
  { recorded, context }: Hardware,
  oldBoot?: { slot: string },
): string[] {
  if (steps.length === 0) return [];
  const unstamped = recorded.disks.filter((entry) =>
    context.live.disks.some((disk) => disk.volume === entry.volume && disk.owned && disk.serial !== entry.id),
  );
  const becomesTemplate = context.spec.isTemplate && !context.live.isTemplate;
  const converts = steps.some((step) => step.type === "set" && platform.renamesVolumes?.(step.key));
  const renamesAll = becomesTemplate || converts || steps.some((step) => step.type === "migrate");
  return [...unstamped, ...recorded.inherited.filter((entry) => entry.volume), ...(oldBoot ? [oldBoot] : [])]
    .map((entry) => entry.slot)
    .filter((slot) => renamesAll || steps.some((step) => step.type === "move-disk" && step.slot === slot));
}

/** Changes to the record that the user asked for, and that no other step shows. */
function recordReasons(
  sort: Sort,
  before: VmRecord,
  after: VmRecord,
  steps: readonly Step[],
): Record<"claims" | "others", string[]> {
  const protection = (what: string, was?: boolean, is?: boolean): string[] =>
    Boolean(was) === Boolean(is) ? [] : [`${is ? "prevent" : "allow"} destroying ${what}`];
  const isSet = (key: string): boolean => steps.some((step) => step.type === "set" && step.key === key);
  const newlyManaged =
    before.origin === undefined
      ? []
      : after.managed.filter((key) => !before.managed.includes(key) && !isSet(key));
  const claims = [
    ...(before.project === after.project ? [] : ["take it over from another project"]),
    ...(before.key === after.key ? [] : [`rename from "${before.key}"`]),
    ...(before.parked ? ["take it back into the stack"] : []),
    ...(before.whenRemoved === after.whenRemoved || before.origin === undefined
      ? []
      : [`${after.whenRemoved ?? "destroy"} it once it has left the stack`]),
    ...protection(`the ${nounOf(sort)}`, before.preventDestroy, after.preventDestroy),
    ...after.disks.flatMap((disk) =>
      protection(
        labelOn(sort, disk),
        before.disks.find((each) => sameDevice(each, disk))?.preventDestroy,
        disk.preventDestroy,
      ),
    ),
  ];
  return { claims, others: newlyManaged.length > 0 ? [`start managing ${newlyManaged.join(", ")}`] : [] };
}

function originNote({ spec, origin }: PlanVmInput, record: VmRecord): Diagnostic[] {
  if (spec.source.kind === "blank" || record.origin === undefined || record.origin === origin) return [];
  // An image is recorded by a digest, which tells people nothing.
  const { source } = spec;
  const anImage = source.kind === "image" ? "another image" : "an image";
  const was = record.origin.startsWith("image") ? anImage : record.origin;
  const now = source.kind === "image" ? `image "${source.key}"` : origin;
  const summary = `It was built from ${was}, and the stack now names ${now}. That changes nothing by itself.`;
  const fix = `To swap the ${bootNounOf(spec)} and keep the rest, use --rebuild with its key, or --rebuild-outdated.`;
  return [note({ code: "origin-changed", summary, fix })];
}

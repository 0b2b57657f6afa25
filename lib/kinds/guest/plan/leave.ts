import { type Diagnostic, error, note, warning } from "../../../spec/diagnostic";
import type { ObservedVm } from "../observed";
import type { Wanted } from "../platform";
import { hasRebuildToFinish, type VmRecord } from "../record";
import { isSameRecord } from "../record-format";
import type { VmSpec } from "../spec";
import type { Change, Checkpoint, Step } from "../step";
import { finishPlan, planDestroy, type PlanErasureInput, planPrune } from "./erase";
import { type HookInput, skippedHooksNote, withHooks } from "./hooks";
import type { VmWork } from "./input";
import { shutdownStep, stagedFinding } from "./sequence";

/* What becomes of a guest that has left the stack, or that a command lets go of. */

export interface LeaveInput extends PlanErasureInput {
  readonly passed?: ReadonlySet<Checkpoint>;
}

/** The lock of another branch may not know, so the record counts too. The one that keeps more wins. */
function fateOf({ spec, locked, mode }: LeaveInput, record: VmRecord): NonNullable<VmSpec["whenRemoved"]> {
  const stated = [spec?.whenRemoved, locked?.whenRemoved, record.whenRemoved];
  if (mode === "release" || stated.includes("release")) return "release";
  return mode !== "destroy" && stated.includes("stop") ? "stop" : "destroy";
}

const hooksOf = ({ spec, locked, passed, allow }: LeaveInput): HookInput => ({
  hooks: spec ? spec.hooks : locked?.hooks,
  passed,
  isSkipped: allow.includes("skip-hooks"),
});

export function planRemoval(input: LeaveInput, live: ObservedVm, record: VmRecord): VmWork {
  const fate = fateOf(input, record);
  if (fate === "release") return planRelease(input, live, record);
  const work = (fate === "stop" ? planParking : planDestroy)(input, live, record);
  const { hooks, isSkipped } = hooksOf(input);
  // If it is declared again before it has gone, it has been drained all the same.
  const isDrained = fate === "destroy" && live.running && hooks?.beforeStop !== undefined && !isSkipped;
  const owing: Step[] =
    isDrained && !record.hooksDue
      ? [
          {
            type: "record",
            record: { ...record, hooksDue: true, drainDue: true },
            reasons: [],
            effect: "live",
          },
        ]
      : [];
  const { steps } = withHooks(
    [...owing, ...work.plan.steps],
    { ...hooksOf(input), passed: new Set([...(input.passed ?? []), "ready", "afterStart"]) },
    live,
  );
  const skipped = skippedHooksNote(work.plan.steps, hooksOf(input), live).map((each) => ({
    ...each,
    path: input.path,
  }));
  return { ...work, plan: { ...work.plan, steps }, diagnostics: [...work.diagnostics, ...skipped] };
}

/** A guest that was stopped when it left the stack goes whole, unless someone has started it again. */
export function planPruning(input: LeaveInput, live: ObservedVm, record: VmRecord): VmWork {
  const isParked = !input.spec && record.parked === "stopped" && fateOf(input, record) !== "release";
  if (!isParked) return planPrune(input, live, record);
  return live.running ? planParking(input, live, record) : planDestroy(input, live, record);
}

function planRelease(input: LeaveInput, live: ObservedVm, record: VmRecord): VmWork {
  const notes = input.spec && input.mode === "release" ? [stillDeclared(input.spec, live)] : [];
  const plan = { action: "release", steps: [{ type: "release", effect: "live" }], slots: [] } as const;
  const staged = live.running ? [] : appliedStaged(live);
  return finishPlan(input, live, record, plan, [...notes, ...leftUndone(live, record), ...staged]);
}

/** Without its record, only its name or a stated id tells the next plan that it is there. */
function stillDeclared({ vmid, name, defaultName }: VmSpec, live: ObservedVm): Diagnostic {
  const code = "still-declared";
  if (vmid !== undefined || (name ?? defaultName).toLowerCase() === live.name.toLowerCase()) {
    const summary = "The stack still declares it, so the next plan will refuse it as in its way.";
    return note({ code, summary, fix: "Take it out of the stack." });
  }
  const summary = `The stack still declares it, and would not know it by the name "${live.name}", so the next apply would make a second one.`;
  return error({ code, summary, fix: "Take it out of the stack, and release it before any apply." });
}

/** Only the record says so, and that goes. */
function leftUndone({ running }: ObservedVm, record: VmRecord): Diagnostic[] {
  const undone = [
    record.creatingOn !== undefined && "its creation",
    hasRebuildToFinish(record) && "its rebuild",
    record.rollingBack && "its rollback",
    record.resume && !running && "its start",
    record.hooksDue && running && "the hooks that follow its start",
  ].filter(Boolean);
  if (undone.length === 0 || record.parked) return [];
  const summary = `An earlier run has left ${undone.join(" and ")} undone. Once it is released, no run sees to that.`;
  return [warning({ code: "left-undone", summary, fix: "To have it finished, apply while it is declared." })];
}

/** A stop, or any write to a stopped guest, applies what is staged. */
const appliedStaged = ({ staged }: ObservedVm): Diagnostic[] =>
  staged.filter(({ erases }) => erases).map(stagedFinding);

function planParking(input: LeaveInput, live: ObservedVm, record: VmRecord): VmWork {
  const { platform } = input;
  const { hooks, isSkipped } = hooksOf(input);
  if (record.parked === "stopped") {
    const summary =
      "It has left the stack and was stopped, but runs again. It is left so, and no prune erases it.";
    const notes = live.running
      ? [note({ code: "parked-runs", summary, fix: "Declare it again, release it, or stop it." })]
      : [];
    return finishPlan(input, live, record, { action: "none", steps: [], slots: [], parked: true }, notes);
  }
  const changes = Object.entries(platform.parking ?? {}).flatMap(([key, after]) => {
    const before = live.settings[key];
    return before === undefined || platform.satisfies(key, after, before) ? [] : { key, before, after };
  });
  const next: VmRecord = {
    ...record,
    parked: live.running || changes.length > 0 ? "stopping" : "stopped",
    parkedWith: {
      ...record.parkedWith,
      ...Object.fromEntries(changes.map(({ key, before }) => [key, before])),
    },
    resume: record.resume || live.running,
    // If it is declared again before it has stopped, it has been drained all the same.
    hooksDue: record.hooksDue || (live.running && hooks !== undefined && !isSkipped),
    revision: input.revision ?? record.revision,
    seen: undefined,
  };
  const reasons = record.parked ? [] : ["keep it until it is pruned, or declared again"];
  const steps: Step[] = [
    ...(isSameRecord(record, next)
      ? []
      : [{ type: "record", record: next, reasons, effect: "live" } as const]),
    ...changes.map((change): Step => ({ type: "set", ...change, effect: "live" })),
    ...(live.running ? [shutdownStep("it has left the stack")] : []),
  ];
  return finishPlan(input, live, record, { action: "stop", steps, slots: [] }, appliedStaged(live));
}

/** For a guest that is declared again: what is left to set back. */
export function unparking(
  { parkedWith = {} }: VmRecord,
  { settings }: ObservedVm,
  { stated }: Wanted,
): Change[] {
  return Object.entries(parkedWith).flatMap(([key, after]) =>
    stated.has(key) || settings[key] === after ? [] : { key, before: settings[key], after },
  );
}

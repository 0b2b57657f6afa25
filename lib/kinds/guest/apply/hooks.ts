import type { Assignment } from "../../../engine/driver";
import { pollUntil } from "../../../engine/poll";
import type { ProgramEnd, ProgramRun, RunProgram } from "../../../engine/program";
import { type Diagnostic, error, SlotwiseError } from "../../../spec/diagnostic";
import { groupBy } from "../../../spec/group";
import { showCommand } from "../../../spec/wording";
import type { ObservedVm } from "../observed";
import type { VmTypes } from "../plan/task";
import type { StepOf } from "../step";
import type { VmPlan } from "../vm-plan";

const PAST_IT = "To go on without its hooks, add --allow skip-hooks.";

/** Returns false if it was interrupted. A failure is an error, which stops the rollout. */
export async function runHook(
  step: StepOf<"hook">,
  { id, name, node }: ObservedVm,
  { task, signal, print }: Assignment<VmTypes>,
  {
    runProgram,
    pause,
  }: { readonly runProgram: RunProgram; readonly pause: (milliseconds: number) => Promise<void> },
): Promise<boolean> {
  const { hook, command, timeoutSeconds } = step;
  const env = {
    SLOTWISE_HOOK: hook,
    SLOTWISE_KEY: task.intent.key,
    SLOTWISE_ID: id,
    SLOTWISE_NAME: name,
    SLOTWISE_NODE: node,
  };
  const run = { command, env, timeoutSeconds, signal, print };
  const end = hook === "ready" ? await repeat(run, runProgram, pause) : await runProgram(run);
  if (end.how === "succeeded" || end.how === "interrupted") return end.how === "succeeded";
  const outcome = !("why" in end)
    ? `${hook === "ready" ? "has not succeeded" : "has not ended"} after ${timeoutSeconds} s`
    : end.how === "failed"
      ? end.why
      : `could not be started (${end.why})`;
  const canRollBack = hook === "ready" && task.goal === "declared" && task.input.rebuildFrom !== undefined;
  const back = canRollBack
    ? ` To put its old boot disk back, run \`slotwise rollback ${task.intent.key}\`.`
    : "";
  throw new SlotwiseError({
    code: "hook-failed",
    prop: `hooks.${hook}`,
    summary: `${showCommand(command)} ${outcome}.`,
    fix: `The next apply runs it again.${back} ${PAST_IT}`,
  });
}

/** A line that the try before has printed too is not shown again. */
async function repeat(
  run: ProgramRun,
  runProgram: RunProgram,
  pause: (milliseconds: number) => Promise<void>,
): Promise<ProgramEnd> {
  const deadline = Date.now() + run.timeoutSeconds * 1000;
  let end: ProgramEnd = { how: "timed-out" };
  let shown = new Set<string>();
  const outcome = await pollUntil({ pause }, run, async () => {
    if (run.signal?.aborted || Date.now() >= deadline) return false;
    const lines = new Set<string>();
    const print = (line: string): void => {
      if (!shown.has(line)) run.print(line);
      lines.add(line);
    };
    end = await runProgram({ ...run, print, timeoutSeconds: (deadline - Date.now()) / 1000 });
    shown = lines;
    return end.how !== "failed";
  });
  return outcome === "done" ? end : { how: outcome === "timeout" ? "timed-out" : outcome };
}

/** Found only at its turn, a mistyped one would leave its guest drained or down. */
export function missingPrograms(
  plans: readonly VmPlan[],
  paths: ReadonlyMap<string, string>,
  runProgram: RunProgram | undefined,
): Diagnostic[] {
  const hooks = plans.flatMap(({ key, steps }) =>
    steps.flatMap((step) => (step.type === "hook" ? { key, step } : [])),
  );
  return [...groupBy(hooks, ({ step }) => step.command[0] ?? "")].flatMap(([program, [{ key, step }]]) => {
    if (runProgram?.finds?.(program) ?? true) return [];
    const where = program.includes("/") ? "from the lock's folder" : "on the PATH";
    const summary = `There is no program ${JSON.stringify(program)} ${where} that can be run.`;
    const fix = `Correct its name, install it, or make it executable. ${PAST_IT}`;
    return error({
      code: "hook-missing",
      path: paths.get(key) ?? key,
      prop: `hooks.${step.hook}`,
      summary,
      fix,
    });
  });
}

import { type Diagnostic, warning } from "../../../spec/diagnostic";
import type { ObservedVm } from "../observed";
import type { HookName, Hooks } from "../spec";
import type { Checkpoint, Step } from "../step";

/** What decides which hooks a plan has. */
export interface HookInput {
  readonly hooks?: Hooks;
  /** Those that are done in this run, or are not to be run. */
  readonly passed?: ReadonlySet<Checkpoint>;
  readonly isSkipped: boolean;
}

/**
 * Puts the hooks around a guest's stop and start. `hooksDue` goes into the record ahead of them, so that whatever cuts a
 * run off, the next one runs those that follow a start.
 */
export function withHooks(
  steps: readonly Step[],
  { hooks, passed, isSkipped }: HookInput,
  { running, record }: ObservedVm,
): { readonly steps: readonly Step[]; readonly hooksDue: boolean; readonly drainDue?: boolean } {
  if (!hooks || isSkipped) return { steps, hooksDue: false };
  const run = (hook: HookName): Step[] => {
    const command = passed?.has(hook) ? undefined : hooks[hook];
    return command
      ? [{ type: "hook", hook, command, timeoutSeconds: hooks.timeoutSeconds, effect: "live" }]
      : [];
  };
  const stop = steps.find(({ type }) => type === "shutdown" || (type === "destroy" && running));
  const starts = steps.some(({ type }) => type === "start");
  const isOwed = record?.hooksDue === true || starts || stop !== undefined;
  const endsRunning = starts || (running && !stop);
  const following = isOwed ? [...run("ready"), ...run("afterStart")] : [];
  return {
    steps: [
      ...steps.flatMap((step) => (step === stop ? [...run("beforeStop"), step] : step)),
      ...(endsRunning ? following : []),
    ],
    hooksDue: following.length > 0,
    drainDue: following.length > 0 && stop !== undefined && run("beforeStop").length > 0,
  };
}

export function skippedHooksNote(steps: readonly Step[], input: HookInput, live: ObservedVm): Diagnostic[] {
  const all = input.isSkipped ? withHooks(steps, { ...input, isSkipped: false }, live).steps : [];
  const names = all.flatMap((step) => (step.type === "hook" ? step.hook : []));
  const summary = `Its hooks are skipped, now and later: ${names.join(", ")}.`;
  return names.length > 0 ? [warning({ code: "hooks-skipped", prop: "hooks", summary })] : [];
}

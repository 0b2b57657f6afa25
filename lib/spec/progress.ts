import type { LockStore } from "../slots/lock";
import type { Diagnostic } from "./diagnostic";

/* How the constructs tell the command line how far each App got. */

export type Stage =
  /** It has not been synthesized. */
  | "declaring"
  | "synthesized"
  /** More was declared after its last synth. */
  | "outgrown"
  /** Its last synth ran while an error was being handled. */
  | "after-error";

export interface AppProgress {
  /** Of its clusters. */
  readonly owners: string[];
  stage: Stage;
  /** How many have returned. */
  synths: number;
  /** What its last synth settled in the lock. No later one would tell of it, and only cdktf shows annotations. */
  settled?: readonly Diagnostic[];
}

export interface ProgressHook {
  readonly apps: AppProgress[];
  /** Told of each synth that returns. Gives the stage that it leaves its App in. */
  readonly onSynth?: () => Stage;
  /** Gives the lock that a synth is to write in place of the project's. */
  readonly holdLock?: (lock: LockStore) => LockStore;
}

/** On `globalThis`, since the stack loads its own copy of this module. */
const HOOK = Symbol.for("slotwise.progress");
const hooks: typeof globalThis & { [HOOK]?: ProgressHook } = globalThis;

/** A process runs one program, so the hook stays. */
export function watchProgress(hook: ProgressHook): ProgressHook {
  return (hooks[HOOK] = hook);
}

export const progressHook = (): ProgressHook | undefined => hooks[HOOK];

/** Call it when a synth has returned. */
export function noteSynth(app: AppProgress): void {
  app.stage = hooks[HOOK]?.onSynth?.() ?? "synthesized";
  app.synths++;
}

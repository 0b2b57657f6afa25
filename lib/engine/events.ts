import type { KindName } from "../spec/codes";
import type { Diagnostic } from "../spec/diagnostic";
import type { PlanStep } from "./plan";

export interface ResourceResult {
  readonly kind: KindName;
  readonly key: string;
  /** `skipped`: never started. `interrupted`: stopped between two steps, on request. */
  readonly status: "done" | "failed" | "skipped" | "interrupted";
  readonly id?: string;
  readonly node?: string;
  /** Why it is not done. */
  readonly problems: readonly Diagnostic[];
  readonly warnings: readonly string[];
  /** What needs a restart now, in words. */
  readonly waiting: readonly string[];
  readonly waitingInProps?: readonly string[];
}

export interface Transfer {
  readonly label: string;
  readonly doneBytes: number;
  readonly totalBytes?: number;
}

/** The executor emits these and never prints. Only resources with changes or a wait are told of. */
export type ApplyEvent = { readonly key: string } & (
  | { readonly type: "started" }
  /** `changes` has those that are no bookkeeping, in words. */
  | { readonly type: "steps"; readonly steps: readonly PlanStep[]; readonly changes: readonly string[] }
  | { readonly type: "transfer"; readonly transfer: Transfer }
  /** A retry, or a wait for a guest. */
  | { readonly type: "waiting"; readonly message: string }
  /** A line that a hook has printed. */
  | { readonly type: "output"; readonly message: string }
  | { readonly type: "warning"; readonly message: string }
  | { readonly type: "finished"; readonly result: ResourceResult }
);

export interface ApplyResult {
  /** Everything is as declared, or waits only for a restart. */
  readonly ok: boolean;
  /** Each that had changes or a wait, or was blocked. */
  readonly resources: readonly ResourceResult[];
}

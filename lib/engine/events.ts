import type { Step } from "../kinds/guest/step";
import type { Diagnostic } from "../spec/diagnostic";
import type { Transfer } from "../kinds/guest/driver";

export interface VmResult {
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
}

/** The executor emits these and never prints. Only VMs with changes or a wait are told of. */
export type ApplyEvent = { readonly key: string } & (
  | { readonly type: "started" }
  | { readonly type: "steps"; readonly steps: readonly Step[] }
  | { readonly type: "transfer"; readonly transfer: Transfer }
  /** A retry, or a wait for the guest. */
  | { readonly type: "waiting"; readonly message: string }
  | { readonly type: "warning"; readonly message: string }
  | { readonly type: "finished"; readonly result: VmResult }
);

export interface ApplyResult {
  /** Every VM is as declared, or waits only for a restart. */
  readonly ok: boolean;
  /** Each VM that had changes or a wait, or was blocked. */
  readonly vms: readonly VmResult[];
}

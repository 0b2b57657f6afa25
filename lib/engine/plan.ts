import type { DeviceKind } from "../slots/bus";
import type { PlatformName } from "../spec/cluster";
import type { Diagnostic } from "../spec/diagnostic";
import { type Hazard, isBookkeeping, type Step } from "../kinds/guest/step";

/* A plan is plain JSON, and holds no secret. */

export type PlanMode = "apply" | "destroy" | "prune";

/** What `--allow` takes. */
export const ALLOWANCES = [
  "data-loss",
  "restart",
  "takeover",
  "overcommit",
  "recreate",
  "unreadable",
  "no-answer",
] as const;
export type Allowance = (typeof ALLOWANCES)[number];

export interface PlanOptions {
  readonly mode: PlanMode;
  readonly allow: readonly Allowance[];
  /** Keys of VMs, or of fleets and other constructs above them. Empty: all. */
  readonly only: readonly string[];
  /** Keys, in the same way, whose boot disk is replaced. */
  readonly rebuild: readonly string[];
}

/** One line of a VM's slot table, as the VM will be after the plan. */
export interface SlotRow {
  readonly kind: DeviceKind;
  /** For a kept disk, the slot that it had. Unset for a volume that never had one that we know. */
  readonly slot?: string;
  readonly name?: string;
  readonly status: "ours" | "kept" | "removed" | "foreign" | "inherited" | "stray";
  readonly volume?: string;
  readonly storage?: string;
  readonly sizeBytes?: number;
  readonly network?: string;
  readonly address?: string;
  readonly mac?: string;
}

export type VmAction = "create" | "adopt" | "update" | "rebuild" | "destroy" | "none" | "blocked";

export interface VmPlan {
  readonly key: string;
  readonly action: VmAction;
  readonly id?: string;
  /** Tells the VM from a later one at the same id. */
  readonly uuid?: string;
  readonly name?: string;
  readonly node?: string;
  readonly running?: boolean;
  /** It is to be made, but the lock has seen it before. */
  readonly vanished?: boolean;
  /** The record's revision, before this plan. */
  readonly revision?: string;
  /** In order. A VM whose action is `none` may still have bookkeeping. */
  readonly steps: readonly Step[];
  readonly slots: readonly SlotRow[];
  /** What needs a restart and is no longer a change, in words. */
  readonly waiting: readonly string[];
  /** Why this VM is left alone while the others go ahead. A warning means that we could not look. */
  readonly blocked?: Diagnostic;
}

/** A VM with our owner that the lock does not know: listed, and left alone. */
export interface Stray {
  readonly key: string;
  readonly id: string;
  readonly name: string;
  readonly node: string;
}

export interface ClusterPlan {
  readonly stack: string;
  readonly path: string;
  readonly platform: PlatformName;
  readonly owner: string;
  readonly project: string;
  readonly options: PlanOptions;
  /** Sorted by key. */
  readonly vms: readonly VmPlan[];
  readonly strays: readonly Stray[];
  /** With any error here, nothing at all is written. */
  readonly diagnostics: readonly Diagnostic[];
}

export const isChanged = (vm: VmPlan): boolean => vm.steps.some((step) => !isBookkeeping(step));

export const hasChanges = (plan: ClusterPlan): boolean => plan.vms.some(isChanged);

export function hasHazard(plan: ClusterPlan, hazard: Hazard): boolean {
  return plan.vms.some((vm) => vm.steps.some((step) => step.hazard === hazard));
}

/** `destroy` is its own consent to data loss. */
export const carriesConsent = ({ options }: ClusterPlan): boolean =>
  options.mode === "destroy" || options.allow.includes("data-loss");

import type { KindName } from "../spec/codes";
import type { Diagnostic } from "../spec/diagnostic";

/* A plan is plain JSON, and holds no secret. */

export type PlanMode = "apply" | "destroy" | "prune" | "release";

/** What `--allow` takes. */
export const ALLOWANCES = [
  "data-loss",
  "restart",
  "takeover",
  "overcommit",
  "recreate",
  "unreadable",
  "no-answer",
  "lockout",
  "skip-hooks",
  "unchecked-privileges",
  "unchecked-bridges",
  "unchecked-config",
  "unchecked-moves",
] as const;
export type Allowance = (typeof ALLOWANCES)[number];

export interface PlanOptions {
  readonly mode: PlanMode;
  readonly allow: readonly Allowance[];
  /** Keys of resources, or of fleets and other constructs above them. Empty: all. */
  readonly only: readonly string[];
  /** Keys, in the same way, that are rebuilt from their source. */
  readonly rebuild: readonly string[];
  /** So are all whose source has changed. */
  readonly rebuildOutdated?: boolean;
  /** Those of `only` get back what their last rebuild has replaced. */
  readonly rollback?: boolean;
}

/** How a step reaches something that is running. */
export type Effect =
  | "live"
  /** The platform takes it now and applies it at the next start. */
  | "staged"
  /** It must be stopped first. Until a restart is allowed, the step waits. */
  | "offline";

export type Hazard = "data-loss" | "downtime";

/** Each kind has steps of its own. `create`, `destroy`, `release`, `record` and `tidy` mean the same for all. */
export interface PlanStep {
  readonly type: string;
  readonly effect: Effect;
  readonly hazard?: Hazard;
  /** Why a `record` step is a change. */
  readonly reasons?: readonly string[];
}

/** It is done, but is no change. */
export const isBookkeeping = ({ type, reasons }: PlanStep): boolean =>
  type === "tidy" || (type === "record" && !reasons?.length);

export type ResourceAction =
  | "create"
  | "adopt"
  | "update"
  | "rebuild"
  | "rollback"
  | "stop"
  | "release"
  | "destroy"
  | "none"
  | "blocked";

export interface ResourcePlan<Step extends PlanStep = PlanStep> {
  readonly kind: KindName;
  readonly key: string;
  readonly fleet?: string;
  readonly action: ResourceAction;
  readonly id?: string;
  /** Tells it from a later one at the same id. */
  readonly uuid?: string;
  readonly name?: string;
  readonly node?: string;
  /** It is to be made, but the lock has seen it before. */
  readonly vanished?: boolean;
  /** The stack names another source than the one that it was made from. */
  readonly outdated?: boolean;
  /** An earlier run has left a rebuild, a rollback or hooks to be finished. */
  readonly unfinished?: boolean;
  /** The record's revision, before this plan. */
  readonly revision?: string;
  /** How many characters the record has to spare for its next revision. Unset: enough. */
  readonly room?: number;
  /** In order. With the action `none` there may still be bookkeeping. */
  readonly steps: readonly Step[];
  /** What needs a restart and is no longer a change, in words. */
  readonly waiting: readonly string[];
  /** The same, in the stack's props. */
  readonly waitingInProps?: readonly string[];
  /** Some of that cannot be staged, so it waits for a run that may restart. */
  readonly isPostponed?: boolean;
  /** The places of the steps that undo a change made outside slotwise. Unset where there is no telling. */
  readonly drift?: readonly number[];
  /** Why it is left alone while the others go ahead. A warning means that we could not look. */
  readonly blocked?: Diagnostic;
}

/** It has our owner, but the lock does not know it: listed, and left alone. */
export interface Stray {
  readonly kind: KindName;
  readonly key: string;
  readonly id: string;
  readonly name: string;
  readonly node?: string;
}

export interface ClusterPlan {
  readonly stack: string;
  readonly path: string;
  readonly platform: string;
  readonly owner: string;
  readonly project: string;
  readonly options: PlanOptions;
  /** Sorted by key. */
  readonly resources: readonly ResourcePlan[];
  readonly strays: readonly Stray[];
  /** With any error here, nothing at all is written. */
  readonly diagnostics: readonly Diagnostic[];
}

export const isChanged = ({ steps }: ResourcePlan): boolean => steps.some((step) => !isBookkeeping(step));

export const hasChanges = (plan: ClusterPlan): boolean => plan.resources.some(isChanged);

export function hasHazard(plan: ClusterPlan, hazard: Hazard): boolean {
  return plan.resources.some(({ steps }) => steps.some((step) => step.hazard === hazard));
}

/** `destroy` is its own consent to data loss. */
export const carriesConsent = ({ options }: ClusterPlan): boolean =>
  options.mode === "destroy" || options.allow.includes("data-loss");

/** Where there is no telling an edit from a change made outside, any update may be one. */
export const hasDrifted = ({ vanished, drift, action }: ResourcePlan): boolean =>
  vanished === true || (drift ? drift.length > 0 : action === "update");

import type { LockedResource } from "../../slots/lock";
import type { ResourceSpec } from "../../spec/cluster";
import type { KindName } from "../../spec/codes";
import type { Finding } from "../../spec/diagnostic";
import { Approval, type StepRules } from "../approval";
import type { Located, Observed, Stamp } from "../observed";
import type { Allowance, PlanStep, ResourcePlan } from "../plan";
import type { Eraser, Usage } from "./unused";

/* What the gate is asked. */

/** A resource that another one names. While a plan is applied, it is as this run has left it. */
export interface Referent {
  readonly spec: ResourceSpec;
  /** For one that is yet to be made, only a forecast. */
  readonly id?: string;
  readonly live?: Observed;
  /** Unset if the run leaves it out. */
  readonly plan?: ResourcePlan;
}

/** What the stack, the lock and the command say of one resource. */
export interface Intent<Spec extends ResourceSpec = ResourceSpec> {
  readonly kind: KindName;
  readonly key: string;
  readonly owner: string;
  readonly project: string;
  /** For messages. */
  readonly path: string;
  /** Unset once it has left the stack. */
  readonly spec?: Spec;
  readonly locked?: LockedResource;
  /** By key: each of the spec's `references`. */
  readonly referents?: ReadonlyMap<string, Referent>;
  /** All that are declared of the kinds that its own `watches`, as the plan foresees them. */
  readonly watched?: readonly Referent[];
  /** The incarnation for any name that is new. */
  readonly minted?: string;
  readonly isUnfinished: boolean;
  readonly allow: readonly Allowance[];
}

/** What a driver has made for its own purposes, and that never held anything of the user's. */
export interface ScrapErasure {
  readonly eraser: Eraser;
  /** The volumes that it erases, whose users are looked for. */
  readonly targets: readonly Located[];
  /** What a permit for it covers. */
  readonly things: readonly string[];
  /** The evidence that it is not what we take it for. */
  readonly doubts: readonly Finding[];
}

/** One step that erases, with what only its kind can tell. No condition may be left out. */
export interface Erasure extends ScrapErasure {
  /** The step, and any other that the reviewed plan must have listed for it. */
  readonly steps: readonly [PlanStep, ...PlanStep[]];
  /** As it will be at this step. */
  readonly record: Stamp;
  /** A program that did not finish may not ask for it. */
  readonly isRemoval: boolean;
  readonly needsConsent: boolean;
  readonly protections: readonly Finding[];
  /** Why what replaces it is not yet in place and up. */
  readonly prematurity: readonly Finding[];
  /** Files that go with it. One that is in use is left out of the permit, and stops nothing. */
  readonly files: readonly Located[];
  /** A no stops nothing either. */
  readonly isOptional: boolean;
}

export function changed({ kind }: Intent, summary: string): Finding {
  return { code: `${kind}-changed`, summary, fix: "Plan again." };
}

export interface GateRequest {
  readonly kind: StepRules;
  readonly erasures: readonly Erasure[];
  readonly live: Observed;
  readonly intent: Intent;
  /** Unset only where a plan is drafted, to tell what to look for. */
  readonly usage?: Usage;
  /** Set just before the call. */
  readonly approval?: Approval;
}

import type { LockedVm } from "../../../slots/lock";
import type { VmSpec } from "../spec";
import type { Matches } from "../match";
import type { Located, ObservedVm } from "../observed";
import type { Allowance, VmPlan } from "../../../engine/plan";
import { replacedDisks, type VmRecord } from "../record";
import type { Step, StepOf } from "../step";

/* What the gate is asked. */

/** What the stack, the lock and the command say of one VM. */
export interface Intent {
  readonly owner: string;
  readonly project: string;
  /** For messages. */
  readonly path: string;
  /** Unset once it has left the stack. */
  readonly spec?: VmSpec;
  readonly locked?: LockedVm;
  readonly isUnfinished: boolean;
  readonly allow: readonly Allowance[];
}

/** One guest's reference to a volume or file. */
export interface Use {
  readonly guestId: string;
  /** As a message names it. */
  readonly guest: string;
  /** Set if it is a snapshot of that guest that holds it: its name, or empty if the platform does not say which. */
  readonly snapshot?: string;
  /** The guest is a linked clone that rests on it. */
  readonly isClone?: boolean;
}

/** Who refers to what, of all that the login can see. */
export interface Usage {
  /** By volume, for each that was looked for. */
  readonly uses: ReadonlyMap<string, readonly Use[]>;
  readonly unreadable: readonly {
    readonly id: string;
    readonly reason: string;
    /** Those of the volumes and files that are on storage which it can reach. */
    readonly reaches: readonly Located[];
  }[];
  /** The ids of guests that this run destroys first. */
  readonly doomed?: ReadonlySet<string>;
}

export interface Review {
  readonly plan: VmPlan;
  readonly hasConsent: boolean;
}

export type ErasingStep = StepOf<
  "destroy" | "erase-disk" | "erase-file" | "move-disk" | "migrate" | "add-disk"
>;

/** A copy is written over the slot of the disk that it replaces, and a move or migration frees its source. */
export const isErasing = (step: Step): step is ErasingStep =>
  step.type === "add-disk"
    ? step.source !== undefined
    : ["destroy", "erase-disk", "erase-file", "move-disk", "migrate"].includes(step.type);

export interface Question {
  readonly step: ErasingStep;
  readonly live: ObservedVm;
  /** As it will be at this step. That of `live` is the one that has been applied. */
  readonly record: VmRecord;
  readonly matches: Matches;
  readonly intent: Intent;
  /** Set just before the call, when the steps before this one are done and nothing is a forecast. */
  readonly now?: { readonly review: Review; readonly guestAnswers: boolean };
}

export const erasesOldBootDisk = (step: Step, record: VmRecord): boolean =>
  step.type === "erase-disk" && replacedDisks(record).some(({ volume }) => volume === step.volume);

/** The volumes that the step would erase or write over. A destroy's files are asked about one by one. */
export function volumesAtStake({
  step,
  matches,
  live,
}: Pick<Question, "step" | "matches" | "live">): readonly string[] {
  // Nobody has had a chance to use what a new VM holds.
  if (step.type === "migrate") return live.record?.creatingOn === undefined ? (live.localVolumes ?? []) : [];
  if (step.type === "destroy") return step.volumes.map(({ volume }) => volume);
  if (step.type === "erase-disk" || step.type === "erase-file") return [step.volume];
  const match = matches.disks.find(({ entry }) => entry.name === step.name);
  // A copy that an earlier run began is written over too.
  const found =
    step.type === "add-disk" ? [matches.replaced, match?.spare] : [match?.attached ?? match?.spare];
  return found.flatMap((each) => each?.volume ?? []);
}

import type { Intent } from "../../../engine/gate/erasure";
import type { Matches } from "../match";
import type { ObservedVm } from "../observed";
import { replacedDisks, type VmRecord } from "../record";
import type { VmSpec } from "../spec";
import type { Step, StepOf } from "../step";

/* What a VM's evidence is weighed on. */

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
  readonly intent: Intent<VmSpec>;
  /** Set just before the call, when the steps before this one are done and nothing is a forecast. */
  readonly now?: { readonly isUp: boolean };
}

export const erasesOldBootDisk = (step: Step, record: VmRecord): boolean =>
  step.type === "erase-disk" && replacedDisks(record).some(({ volume }) => volume === step.volume);

/** The volumes that the step would erase or write over. A destroy's files are asked about one by one. */
export function volumesAtStake({ step, matches, live }: Question): readonly string[] {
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

export const isKeptBootDisk = ({ volume }: StepOf<"erase-disk">, record: VmRecord): boolean =>
  replacedDisks(record).some((each) => each.kept && each.volume === volume);

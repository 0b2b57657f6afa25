import type { Intent } from "../../../engine/gate/erasure";
import type { Located } from "../../../engine/observed";
import { knowsDevice } from "../../../slots/incarnation";
import { type Diagnostic, error, type Finding } from "../../../spec/diagnostic";
import { declaresDisk } from "../declared";
import { isBootDiskProtected } from "../gate/unprotected";
import { holdingsOf, volumesOf } from "../holdings";
import { withoutErased } from "../layout";
import { type DiskMatch, isDisk, matchRecord } from "../match";
import type { ObservedVm } from "../observed";
import type { VmPlatform } from "../platform";
import { awaitsGuest, type ReplacedDisk, replacedDisks, type VmRecord } from "../record";
import type { VmSpec } from "../spec";
import { erasing, erasingOldBootDisk, type Step } from "../step";
import { headOf, type SlotRow, type VmPlan } from "../vm-plan";
import { nounOf } from "../words";
import { untouchedRow } from "./devices";
import { sortRows } from "./hardware";
import type { VmWork } from "./input";
import { stagedFinding } from "./sequence";

/* The two plans that erase on purpose: destroying a VM, and pruning its kept disks. The gate judges both. */

export interface PlanErasureInput extends Intent<VmSpec> {
  readonly platform: VmPlatform;
  readonly revision?: string;
  readonly mayEraseFile: (file: Located) => boolean;
}

export function planDestroy(input: PlanErasureInput, live: ObservedVm, record: VmRecord): VmWork {
  const volumes = holdingsOf(live, matchRecord(record, live));
  const survivors = volumesOf(live)
    .filter(({ owned, ownerUnknown }) => !owned && ownerUnknown === undefined)
    .map(({ volume, storage, sizeBytes, slot }) => ({ volume, storage, sizeBytes, slot, owned: false }));
  const files = live.files.filter(input.mayEraseFile).map(({ volume, node }) => ({ volume, node }));
  const steps: Step[] = [{ type: "destroy", volumes, survivors, files, effect: "live", hazard: "data-loss" }];
  return finishPlan(input, live, record, { action: "destroy", steps, slots: [] }, statedGuard(input));
}

/** Once it is applied the platform itself refuses, and `review` says so. */
function statedGuard({ platform, spec }: PlanErasureInput): Finding[] {
  const prop = spec && platform.guardingProp(spec);
  const fix = "State `false`, and apply that first.";
  return prop
    ? [{ code: "protected", prop, summary: `The stack protects the ${nounOf(platform)}.`, fix }]
    : [];
}

export function planPrune(input: PlanErasureInput, live: ObservedVm, record: VmRecord): VmWork {
  const matches = matchRecord(record, live);
  const isKept = ({ entry, attached }: DiskMatch): boolean =>
    !attached && !entry.hostDisk && knowsDevice(input.locked, entry) && !declaresDisk(input.spec, entry.name);
  const kept = matches.disks.filter(isKept);
  const gone = kept.filter(({ spare }) => !spare).map(({ entry }) => entry);
  const steps = kept.flatMap(({ entry: { name }, spare }): Step[] =>
    spare ? [{ ...erasing(name, spare), hazard: "data-loss" }] : [],
  );
  const old = isBootDiskProtected(input.spec, record)
    ? []
    : matches.pushedOut.filter(({ entry }) => !awaitsGuest(entry));
  steps.push(...old.map(({ entry }) => erasingOldBootDisk(entry)));
  const isThere = (entry: ReplacedDisk): boolean =>
    !entry.kept || volumesOf(live).some(({ volume }) => volume === entry.volume);
  if (gone.length > 0 || !replacedDisks(record).every(isThere)) {
    const [replaced, ...replacedEarlier] = replacedDisks(record).filter(isThere);
    const isTaken = (volume?: string): boolean => volumesOf(live).some((each) => each.volume === volume);
    const reasons = gone.map(({ name, volume }) =>
      isTaken(volume)
        ? `forget disk "${name}", leaving ${volume}, which is not known to be that disk`
        : `forget disk "${name}", whose volume is gone`,
    );
    const disks = record.disks.filter((disk) => !gone.includes(disk));
    steps.push({
      type: "record",
      record: { ...record, disks, replaced, replacedEarlier },
      reasons,
      effect: "live",
    });
  }
  const refusals =
    steps.length > 0 && !live.running ? live.staged.filter(({ erases }) => erases).map(stagedFinding) : [];
  const slots: SlotRow[] = [
    ...matches.disks.flatMap(({ entry, attached }) =>
      attached ? [untouchedRow(attached, "ours", entry.name)] : [],
    ),
    ...matches.foreign.filter(isDisk).map((disk) => untouchedRow(disk, "foreign")),
  ];
  const plan = { action: steps.length > 0 ? "update" : "none", steps, slots: sortRows(slots) } as const;
  const names = record.disks.map(({ name }) => name);
  const locked = input.locked && {
    ...input.locked,
    devices: input.locked.devices.map((each) =>
      declaresDisk(input.spec, each.name) ? each : withoutErased(each, names),
    ),
  };
  // The lock's entry of a VM that is yet to be renamed is under its former key.
  const isRenamed = input.spec?.formerly !== undefined;
  return { ...finishPlan(input, live, record, plan, refusals), locked: isRenamed ? undefined : locked };
}

export function finishPlan(
  { platform, key, path }: PlanErasureInput,
  live: ObservedVm,
  record: VmRecord,
  plan: Pick<VmPlan, "action" | "steps" | "slots" | "parked">,
  refusals: readonly Finding[],
): VmWork {
  const diagnostics: Diagnostic[] = [...refusals.map(error), ...platform.review(plan.steps, live)];
  return {
    plan: { ...headOf(key, live, record), ...plan, waiting: [] },
    diagnostics: diagnostics.map((diagnostic) => ({ path, ...diagnostic })),
  };
}

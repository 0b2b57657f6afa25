import { knowsDevice } from "../../../slots/incarnation";
import type { LockedVm } from "../../../slots/lock";
import { type Diagnostic, error, type Finding } from "../../../spec/diagnostic";
import type { VmSpec } from "../spec";
import { declaresDisk } from "../declared";
import { untouchedRow } from "./devices";
import { sortRows } from "./hardware";
import { holdingsOf, volumesOf } from "../holdings";
import { withoutErased } from "../layout";
import { type DiskMatch, isDisk, matchRecord } from "../match";
import type { Located, ObservedVm } from "../observed";
import type { SlotRow, VmPlan } from "../../../engine/plan";
import type { Platform } from "../rules";
import type { VmRecord } from "../record";
import type { Step } from "../step";
import type { VmWork } from "./input";

/* The two plans that erase on purpose: destroying a VM, and pruning its kept disks. The gate judges both. */

export interface PlanErasureInput {
  readonly platform: Platform;
  /** For messages. */
  readonly path: string;
  /** Unset once it has left the stack. */
  readonly spec?: VmSpec;
  readonly locked?: LockedVm;
  readonly mayEraseFile: (file: Located) => boolean;
}

export function planDestroy(subject: PlanErasureInput, live: ObservedVm, record: VmRecord): VmWork {
  const volumes = holdingsOf(live, matchRecord(record, live));
  const survivors = volumesOf(live)
    .filter(({ owned, ownerUnknown }) => !owned && ownerUnknown === undefined)
    .map(({ volume, storage, sizeBytes, slot }) => ({ volume, storage, sizeBytes, slot, owned: false }));
  const files = live.files.filter(subject.mayEraseFile).map(({ volume, node }) => ({ volume, node }));
  const steps: Step[] = [{ type: "destroy", volumes, survivors, files, effect: "live", hazard: "data-loss" }];
  return finish(subject, live, record, { action: "destroy", steps, slots: [] }, statedGuard(subject));
}

/** Once it is applied the platform itself refuses, and `review` says so. */
function statedGuard({ platform, spec }: PlanErasureInput): Finding[] {
  const prop = spec && platform.guardingProp(spec);
  if (prop === undefined) return [];
  return [
    {
      code: "protected",
      prop,
      summary: "The stack protects the VM.",
      fix: "State `false`, and apply that first.",
    },
  ];
}

export function planPrune(subject: PlanErasureInput, live: ObservedVm, record: VmRecord): VmWork {
  const matches = matchRecord(record, live);
  const isKept = ({ entry, attached }: DiskMatch): boolean =>
    !attached &&
    !entry.hostDisk &&
    knowsDevice(subject.locked, entry) &&
    !declaresDisk(subject.spec, entry.name);
  const kept = matches.disks.filter(isKept);
  const gone = kept.filter(({ spare }) => !spare).map(({ entry }) => entry);
  const steps = kept.flatMap(({ entry: { name }, spare }): Step[] =>
    spare
      ? [
          {
            type: "erase-disk",
            name,
            volume: spare.volume,
            sizeBytes: spare.sizeBytes,
            effect: "live",
            hazard: "data-loss",
          },
        ]
      : [],
  );
  if (gone.length > 0) {
    const isTaken = (volume?: string): boolean => volumesOf(live).some((each) => each.volume === volume);
    const reasons = gone.map(({ name, volume }) =>
      isTaken(volume)
        ? `forget disk "${name}", leaving ${volume}, which is not known to be that disk`
        : `forget disk "${name}", whose volume is gone`,
    );
    steps.push({
      type: "record",
      record: { ...record, disks: record.disks.filter((disk) => !gone.includes(disk)) },
      reasons,
      effect: "live",
    });
  }
  const refusals: Finding[] = [];
  if (steps.length > 0 && !live.running && live.staged.some((change) => change.erases)) {
    const summary =
      "Any change now would also apply a forced removal that someone else has staged, and that erases a volume.";
    refusals.push({
      code: "staged-erase",
      summary,
      fix: "Revert or apply that change on the platform first.",
    });
  }
  const slots: SlotRow[] = [
    ...matches.disks.flatMap(({ entry, attached }) =>
      attached ? [untouchedRow(attached, "ours", entry.name)] : [],
    ),
    ...matches.foreign.filter(isDisk).map((disk) => untouchedRow(disk, "foreign")),
  ];
  const plan = { action: steps.length > 0 ? "update" : "none", steps, slots: sortRows(slots) } as const;
  const names = record.disks.map(({ name }) => name);
  const locked = subject.locked && {
    ...subject.locked,
    devices: subject.locked.devices.map((each) =>
      declaresDisk(subject.spec, each.name) ? each : withoutErased(each, names),
    ),
  };
  // The lock's entry of a VM that is yet to be renamed is under its former key.
  const isRenamed = subject.spec?.formerly !== undefined;
  return { ...finish(subject, live, record, plan, refusals), locked: isRenamed ? undefined : locked };
}

function finish(
  { platform, path }: PlanErasureInput,
  live: ObservedVm,
  record: VmRecord,
  plan: Pick<VmPlan, "action" | "steps" | "slots">,
  refusals: readonly Finding[],
): VmWork {
  const { id, uuid, name, node, running } = live;
  const diagnostics: Diagnostic[] = [...refusals.map(error), ...platform.review(plan.steps, live)];
  return {
    plan: { ...plan, key: record.key, id, uuid, name, node, running, revision: record.revision, waiting: [] },
    diagnostics: diagnostics.map((diagnostic) => ({ path, ...diagnostic })),
  };
}

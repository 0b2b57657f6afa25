import { type Diagnostic, error, type Finding } from "../spec/diagnostic";
import { untouchedRow } from "./devices";
import { sortRows } from "./hardware";
import { type DiskMatch, findSpare, isDisk, matchRecord } from "./match";
import type { ObservedVm, ObservedVolume } from "./observed";
import type { SlotRow, VmPlan } from "./plan";
import type { Platform } from "./platform";
import type { VmRecord } from "./record";
import type { Step, StepOf } from "./step";
import type { VmWork } from "./subject";

/* The two plans that erase on purpose: destroying a VM, and pruning its kept disks. */

export interface ErasureSubject {
  readonly platform: Platform;
  /** For messages. */
  readonly path: string;
  /** The key that its record may still have. */
  readonly formerly?: string;
  /** The disk names that the stack declares. */
  readonly declared: readonly string[];
  /** Those that the lock knows. Any other name is a colleague's. */
  readonly locked: readonly string[];
  /** The stack says so, whether or not the record does yet. */
  readonly preventDestroy?: boolean;
}

export function planDestroy(subject: ErasureSubject, live: ObservedVm, record: VmRecord): VmWork {
  const matches = matchRecord(record, live);
  const known = [...subject.declared, ...subject.locked];
  const labelled = (found: ObservedVolume | undefined, label: string): StepOf<"destroy">["volumes"] =>
    found?.owned
      ? [{ volume: found.volume, storage: found.storage, sizeBytes: found.sizeBytes, owned: true, label }]
      : [];
  const volumes = [
    ...matches.disks.flatMap(({ entry, attached, spare }) =>
      labelled(attached ?? spare, attached ? entry.name : `${entry.name} (kept)`),
    ),
    ...matches.inherited.filter(isDisk).flatMap((disk) => labelled(disk, `${disk.slot} (inherited)`)),
    ...labelled(matches.replaced ?? (record.replaced && findSpare(live, record.replaced)), "old boot disk"),
    ...live.systemVolumes.flatMap((volume) => labelled(volume, "firmware or TPM state")),
  ];
  const others: (ObservedVolume & { slot?: string })[] = [...live.disks, ...live.spareVolumes].filter(
    (each) => !volumes.some(({ volume }) => volume === each.volume),
  );
  const survivors = others
    .filter((each) => !each.owned)
    .map(({ volume, storage, sizeBytes, slot }) => ({ volume, storage, sizeBytes, slot, owned: false }));
  const existing = matches.disks.filter(({ attached, spare }) => (attached ?? spare)?.owned);

  const refusals: Finding[] = [
    ...(record.preventDestroy || subject.preventDestroy ? [prevented("The VM")] : []),
    ...existing
      .filter(({ entry }) => entry.preventDestroy)
      .map(({ entry }) => prevented(`Its disk "${entry.name}"`)),
    ...existing
      .filter(({ entry }) => !known.includes(entry.name))
      .map(({ entry }) => ({
        code: "stray-disk",
        summary: `Destroying it would erase its disk "${entry.name}" (${entry.volume}), which neither the stack nor the lock knows.`,
        fix: "Pull the branch that added it, or declare it and apply first.",
      })),
    ...others
      .filter((each) => each.owned)
      .map(({ volume, slot }) => ({
        code: "foreign-disk",
        summary: `Destroying it would erase ${volume}${slot ? ` (${slot})` : ""}, which slotwise did not make.`,
        fix: "Give that disk to another VM or erase it yourself, or declare it with `adopt: true` and its `slot`, and apply first.",
      })),
  ];
  const steps: Step[] = [{ type: "destroy", volumes, survivors, effect: "live", hazard: "data-loss" }];
  return finish(subject, live, record, { action: "destroy", steps, slots: [] }, refusals);
}

export function planPrune(subject: ErasureSubject, live: ObservedVm, record: VmRecord): VmWork {
  const matches = matchRecord(record, live);
  const isKept = ({ entry, attached }: DiskMatch): boolean =>
    !attached &&
    !entry.hostDisk &&
    subject.locked.includes(entry.name) &&
    !subject.declared.includes(entry.name);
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
    const reasons = gone.map(({ name }) => `forget disk "${name}", whose volume is gone`);
    steps.push({
      type: "record",
      record: { ...record, disks: record.disks.filter((disk) => !gone.includes(disk)) },
      reasons,
      effect: "live",
    });
  }
  const refusals = kept
    .filter(({ entry, spare }) => spare && entry.preventDestroy)
    .map(({ entry }) => prevented(`Its kept disk "${entry.name}"`));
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
  return finish(
    subject,
    live,
    record,
    { action: steps.length > 0 ? "update" : "none", steps, slots: sortRows(slots) },
    refusals,
  );
}

function prevented(what: string): Finding {
  return {
    code: "prevent-destroy",
    summary: `${what} is marked preventDestroy.`,
    fix: "Declare it with `preventDestroy: false` and apply, then erase it.",
  };
}

function finish(
  { platform, path }: ErasureSubject,
  live: ObservedVm,
  record: VmRecord,
  plan: Pick<VmPlan, "action" | "steps" | "slots">,
  refusals: readonly Finding[],
): VmWork {
  const { id, name, node, running } = live;
  const diagnostics: Diagnostic[] = [...refusals.map(error), ...platform.review(plan.steps, live)];
  return {
    plan: { ...plan, key: record.key, id, name, node, running, revision: record.revision, waiting: [] },
    diagnostics: diagnostics.map((diagnostic) => ({ path, ...diagnostic })),
  };
}

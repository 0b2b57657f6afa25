import { changed, type Erasure } from "../../engine/gate/erasure";
import type { Work } from "../../engine/kind";
import { knows } from "../../slots/incarnation";
import { type Finding, note } from "../../spec/diagnostic";
import { formatSize } from "../../spec/size";
import { isSameSize } from "../guest/evidence";
import { aGuest } from "../guest/gate/erasures";
import type { ObservedHolder, VolumePlan, VolumeRecord, VolumeStep, VolumeTask } from "./model";

type Destroy = Extract<VolumeStep, { type: "destroy" }>;

/** `destroy` erases any, and `prune` one that has left the stack. An apply only says that it is kept. */
export function planVolumeRemoval({ goal, intent }: VolumeTask, live: ObservedHolder): Work<VolumePlan> {
  const { kind, key, path, spec, mode } = intent;
  const { id, uuid, name, node, held, record } = live;
  const isErased = goal === "prune" ? !spec : mode === "destroy";
  const steps: VolumeStep[] = isErased
    ? [{ type: "destroy", effect: "live", hazard: "data-loss", volumes: held ? [held] : [] }]
    : [];
  const summary = `It has left the stack, and ${held?.volume ?? "its holder"} is kept.`;
  const fix = "It comes back with its key. To erase it, run `slotwise prune`.";
  const head = { kind, key, id, uuid, name, node, revision: record?.revision };
  return {
    plan: { ...head, action: isErased ? "destroy" : "none", steps, waiting: [] },
    diagnostics: isErased || spec ? [] : [note({ code: "volume-kept", path, summary, fix })],
  };
}

export function volumeErasures(
  steps: readonly VolumeStep[],
  live: ObservedHolder,
  task: VolumeTask,
): Erasure[] {
  const { id, record, held } = live;
  const step = steps.find((each) => each.type === "destroy");
  if (!step || !record) return [];
  const prevented: Finding = {
    code: "prevent-destroy",
    summary: "The Volume is marked preventDestroy.",
    fix: "Declare it with `preventDestroy: false` and apply, then erase it. To destroy only the rest, use --only.",
  };
  return [
    {
      steps: [step],
      record,
      eraser: { id, isDestroyed: true },
      targets: held ? [{ volume: held.volume, node: held.node }] : [],
      things: [aGuest(id), ...(held ? [held.volume] : [])],
      files: [],
      isRemoval: true,
      isOptional: false,
      needsConsent: true,
      protections: record.preventDestroy || task.intent.spec?.preventDestroy ? [prevented] : [],
      doubts: doubts(step, live, record, task),
      prematurity: [],
    },
  ];
}

function doubts(
  step: Destroy,
  live: ObservedHolder,
  record: VolumeRecord,
  { intent }: VolumeTask,
): Finding[] {
  const { id, held, strangeDisks } = live;
  const found: Finding[] = [];
  if (!knows(intent.locked, record.incarnation)) {
    const summary = `Volume ${id} has this key, but is not the one that the lock knows.`;
    const fix = "Pull the branch that made it. If it is yours, declare it and apply first.";
    found.push({ code: "stray-volume", summary, fix });
  }
  if (strangeDisks.length > 0) {
    const summary = `Someone has given its holder, VM ${id}, ${strangeDisks.join(" and ")}.`;
    found.push({ code: "foreign-disk", summary, fix: "Take that off the holder first." });
  }
  if (held && !step.volumes.some(({ volume }) => volume === held.volume))
    found.push(changed(intent, `The Volume has changed since the plan: it now has ${held.volume}.`));
  const [has = 0, had = 0] = [held?.sizeBytes ?? record.sizeBytes, record.sizeBytes];
  if (has < had && !isSameSize(has, had)) {
    const summary = `${held?.volume} has ${formatSize(has)}, but was made with ${formatSize(had)}, so it is another volume.`;
    found.push({ code: "disk-in-doubt", summary, fix: "Rename or erase it yourself, and run this again." });
  }
  return found;
}

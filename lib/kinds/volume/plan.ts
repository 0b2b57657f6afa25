import type { Work } from "../../engine/kind";
import { isOwnedBy } from "../../engine/observed";
import { isBookkeeping } from "../../engine/plan";
import { declaredEntry } from "../../slots/incarnation";
import { type Diagnostic, error, note } from "../../spec/diagnostic";
import { formatSize } from "../../spec/size";
import { isSameSize } from "../guest/evidence";
import {
  type DeclaredVolumeTask,
  type HeldVolume,
  isUnmade,
  lendingFrom,
  type ObservedHolder,
  type VolumePlan,
  type VolumeRecord,
  type VolumeSpec,
  type VolumeStep,
} from "./model";
import { unmadeVolume } from "./unmade";
import { lockedSerial } from "./serial";

/** Makes the holder and then the volume. Attaching and growing it are steps of the VM that names it. */
export function planVolume(
  task: DeclaredVolumeTask,
  spec: VolumeSpec,
  live: ObservedHolder | undefined,
): Work<VolumePlan> {
  const { intent, site } = task;
  const { kind, key, owner, project, locked, minted } = intent;
  const { held, record: stored, id = task.id } = live ?? {};
  const isOurs = live !== undefined && isOwnedBy(live, owner);
  const entry = declaredEntry(kind, locked, minted, isOurs ? stored?.incarnation : undefined);
  const isToBeMade = !live || isUnmade(live);
  const record: VolumeRecord = {
    ...stored,
    project,
    owner,
    key,
    id,
    incarnation: entry.incarnations?.at(-1),
    serial: stored?.serial ?? task.serial,
    isNew: isToBeMade || undefined,
    erasing: undefined,
    // Protection stays with a takeover.
    preventDestroy: (spec.preventDestroy ?? stored?.preventDestroy) || undefined,
    revision: task.revision ?? stored?.revision,
  };
  const { sizeBytes = 0, format, placement } = spec;
  const node = live?.node ?? site?.node ?? "";
  const steps: VolumeStep[] = [
    ...(live
      ? recordSteps(live, record)
      : [{ type: "create", effect: "live", node, pool: placement.pool, record } as const]),
    ...(isToBeMade && site
      ? [{ type: "allocate", effect: "live", ...site, sizeBytes, format } as const]
      : []),
  ];
  const isChanged = steps.some((step) => !isBookkeeping(step));
  const action = live ? (isOurs ? (isChanged ? "update" : "none") : "adopt") : "create";
  const foreseen = held ?? (site && { ...site, sizeBytes, volume: unmadeVolume(site.storage, key) });
  const diagnostics = held ? review(task, spec, held) : isToBeMade ? [] : [missing(record)];
  return {
    plan: {
      kind,
      key,
      action,
      id,
      node,
      uuid: live?.uuid,
      name: live?.name ?? spec.defaultName,
      revision: stored?.revision,
      steps,
      waiting: [],
      lending: foreseen && lendingFrom(foreseen, record.serial),
    },
    diagnostics: diagnostics.map((each) => ({ path: spec.path, ...each })),
    locked: {
      ...entry,
      id,
      unmade: !live || undefined,
      protected: record.preventDestroy,
      madeWith: lockedSerial(owner, key, record.serial),
    },
  };
}

function recordSteps({ record: stored, isGuarded }: ObservedHolder, record: VolumeRecord): VolumeStep[] {
  const reasons = [
    stored?.owner === record.owner
      ? stored.project !== record.project && "take it over from another project"
      : `take it from its owner "${stored?.owner}"`,
    stored?.key !== record.key && `rename from "${stored?.key}"`,
    Boolean(stored?.preventDestroy) !== Boolean(record.preventDestroy) &&
      `${record.preventDestroy ? "prevent" : "allow"} destroying it`,
    !isGuarded && "protect its holder again",
  ].filter((reason) => reason !== false);
  const marks = ["incarnation", "isNew", "erasing", "revision"] as const;
  const isCurrent = reasons.length === 0 && marks.every((mark) => stored?.[mark] === record[mark]);
  return isCurrent ? [] : [{ type: "record", effect: "live", record, reasons }];
}

function missing({ volume }: VolumeRecord): Diagnostic {
  const summary = `Its volume ${volume} is missing, and is never replaced by a blank one.`;
  const fix =
    "Restore it under that name, or check that this login has VM.Config.Disk on its holder. " +
    "To start over, take the Volume out of the stack, apply, prune, and put it back.";
  return error({ code: "volume-missing", summary, fix });
}

function review({ isUsed }: DeclaredVolumeTask, spec: VolumeSpec, held: HeldVolume): Diagnostic[] {
  const { storage = held.storage, node = held.node, sizeBytes: wanted = 0 } = spec;
  const { sizeBytes: has = wanted } = held;
  const another = "or declare another Volume and copy the data.";
  const found: Diagnostic[] = [];
  if (storage !== held.storage) {
    const summary = `It is on "${held.storage}", and a Volume cannot move to "${storage}".`;
    const fix = `State storage: "${held.storage}", ${another}`;
    found.push(error({ code: "creation-only", prop: "storage", summary, fix }));
  } else if (node !== held.node && !held.isShared) {
    const summary = `It is on ${held.node}'s own storage, and a Volume cannot move to ${node}.`;
    const fix = `State node: "${held.node}", ${another}`;
    found.push(error({ code: "volume-local", prop: "node", summary, fix }));
  }
  if (has > wanted && !isSameSize(has, wanted)) {
    const summary = `It has ${formatSize(has)} and the stack asks for ${formatSize(wanted)}, but shrinking would cut off data.`;
    const fix = `State "${formatSize(has)}" or more, ${another}`;
    found.push(error({ code: "disk-shrink", prop: "size", summary, fix }));
  } else if (has < wanted && !isUsed) {
    const summary = `It has ${formatSize(has)}, and grows to ${formatSize(wanted)} when a VM next attaches it.`;
    found.push(note({ code: "volume-unattached", prop: "size", summary }));
  }
  return found;
}

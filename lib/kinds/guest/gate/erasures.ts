import type { Erasure, ScrapErasure } from "../../../engine/gate/erasure";
import { isOwnedBy, labelOf } from "../../../engine/observed";
import type { Finding } from "../../../spec/diagnostic";
import { volumesOf } from "../holdings";
import { type Matches, matchRecord } from "../match";
import type { ObservedVm } from "../observed";
import { erasingOldBootDisk, type Step } from "../step";
import { nounOf } from "../words";
import { unidentified } from "./identified";
import { prematurity } from "./last";
import { erasesOldBootDisk, isErasing, type Question, volumesAtStake } from "./question";
import { protections } from "./unprotected";

/* A VM's erasing steps, as the gate takes them. */

export const aGuest = (id: string): string => `guest ${id}`;
export const aMigration = (id: string): string => `the source of the migration of ${id}`;
export const aSlot = (slot: string): string => `slot ${slot}`;

/** Steps that erase nothing are passed over. */
export function erasuresOf(steps: readonly Step[], facts: Omit<Question, "step" | "matches">): Erasure[] {
  let matches: Matches | undefined;
  return steps
    .filter(isErasing)
    .map((step) =>
      erasureOf({ ...facts, step, matches: (matches ??= matchRecord(facts.record, facts.live)) }),
    );
}

function erasureOf(question: Question): Erasure {
  const { step, live, record, matches } = question;
  const oldBoot = step.type === "add-disk" ? matches.replaced?.volume : undefined;
  // Writing over a slot only pushes its disk out. It is approved as the way to erasing that, when its users are looked for.
  const steps: [Step, ...Step[]] =
    oldBoot === undefined || record.replaced?.kept
      ? [step]
      : [step, erasingOldBootDisk({ id: live.record?.replaced?.id, volume: oldBoot })];
  const { node } = step.type === "erase-file" ? step : live;
  const isDestroyed = step.type === "destroy";
  return {
    steps,
    record,
    eraser: { id: live.id, isDestroyed, isMigrated: step.type === "migrate" },
    targets: volumesAtStake(question)
      .filter((volume) => volume !== oldBoot && !isBeingFilled(volume, live))
      .map((volume) => ({ volume, node })),
    things: thingsOf(question),
    files: isDestroyed
      ? step.files.filter((file) => live.files.some((own) => labelOf(own) === labelOf(file)))
      : [],
    isOptional: step.type === "erase-file",
    // Making a VM takes such steps too, and a migration removes nothing.
    isRemoval: isDestroyed || (step.type !== "migrate" && record.creatingOn === undefined),
    needsConsent:
      isDestroyed || steps.some((each) => each.hazard === "data-loss" || erasesOldBootDisk(each, record)),
    protections: protections(question),
    doubts: unidentified(question),
    prematurity: prematurity(question),
  };
}

/** By a scratch container, which is removed first. The gate is then asked again, and looks for its users. */
const isBeingFilled = (volume: string, { isContainer, temporaryVm, systemVolumes }: ObservedVm): boolean =>
  isContainer === true && temporaryVm !== undefined && systemVolumes.some((each) => each.volume === volume);

function thingsOf(question: Question): string[] {
  const { step, live } = question;
  if (step.type === "erase-file") return [labelOf(step)];
  if (step.type === "migrate") return [aMigration(live.id)];
  // A destroy may list a volume that has gone since.
  const volumes = volumesAtStake(question).filter((each) => ownVolumes(live).includes(each));
  if (step.type === "add-disk") return [...volumes, aSlot(step.slot)];
  return step.type === "destroy" ? [...volumes, aGuest(live.id)] : volumes;
}

const ownVolumes = (vm: ObservedVm): string[] =>
  volumesOf(vm).flatMap(({ volume, owned }) => (owned ? volume : []));

/** What a driver clears away by itself, and no plan lists. */
export type Scrap =
  /** Two runs made one key at once, and the other VM is kept. */
  | { readonly kind: "duplicate"; readonly vm: ObservedVm; readonly kept: ObservedVm }
  /** It was made for the sake of `target`, and has no record of its own. */
  | { readonly kind: "temporary"; readonly vm: ObservedVm; readonly target: ObservedVm }
  /** A root disk that a rebuild began to prepare, and that was never in place. */
  | { readonly kind: "unfinished"; readonly vm: ObservedVm; readonly volume: string }
  /** The gate has let the VM be destroyed with this volume, which the platform then failed to erase. */
  | { readonly kind: "remains"; readonly vm: ObservedVm; readonly volume: string };

/** No run has taken a step on it since it was made. */
export const isBare = ({ record, running }: ObservedVm): boolean =>
  !running && record?.creatingOn !== undefined && record.origin === undefined;

function isWhatItSeems(scrap: Exclude<Scrap, { kind: "remains" | "unfinished" }>, owner: string): boolean {
  const { vm } = scrap;
  if (scrap.kind === "temporary") return scrap.target.temporaryVm === vm.id && !vm.running && !vm.record;
  const { kept } = scrap;
  const isPair = isOwnedBy(vm, owner) && isOwnedBy(kept, owner) && vm.record.key === kept.record.key;
  return isPair && vm.id !== kept.id && isBare(vm) && vm.disks.length <= kept.disks.length;
}

export function scrapErasure(scrap: Scrap, owner: string): ScrapErasure {
  const { vm } = scrap;
  const eraser = { id: vm.id, isDestroyed: true };
  if (scrap.kind === "remains")
    return { eraser, targets: [{ volume: scrap.volume, node: vm.node }], things: [], doubts: [] };
  if (scrap.kind === "unfinished") {
    const { volume } = scrap;
    const summary = `${volume} is no longer the root disk that a rebuild was preparing.`;
    const isStill = vm.systemVolumes.some((each) => each.owned && each.volume === volume);
    const doubts: Finding[] = isStill ? [] : [{ code: "vm-changed", summary, fix: "Plan again." }];
    return {
      eraser: { ...eraser, isDestroyed: false },
      targets: [{ volume, node: vm.node }],
      things: [volume],
      doubts,
    };
  }
  const isUntouched =
    vm.spareVolumes.length === 0 && vm.disks.every(({ ownerUnknown }) => ownerUnknown === undefined);
  const summary = `slotwise made ${nounOf(vm)} ${vm.id} only for a while, but someone has put it to use since.`;
  const inUse: Finding = { code: "scrap-in-use", summary, fix: "Remove it yourself, and apply again." };
  return {
    eraser,
    targets: ownVolumes(vm).map((volume) => ({ volume, node: vm.node })),
    things: [aGuest(vm.id), aMigration(vm.id)],
    doubts: isUntouched && isWhatItSeems(scrap, owner) ? [] : [inUse],
  };
}

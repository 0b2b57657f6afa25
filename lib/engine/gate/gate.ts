import { error, type Finding, SlotwiseError } from "../../spec/diagnostic";
import { volumesOf } from "../../kinds/guest/holdings";
import { matchRecord } from "../../kinds/guest/match";
import { labelOf, type Located, type ObservedVm } from "../../kinds/guest/observed";
import { isOwnedBy } from "../ownership";
import type { VmRecord } from "../../kinds/guest/record";
import type { Step } from "../../kinds/guest/step";
import { unidentified } from "../../kinds/guest/gate/identified";
import { unintended } from "./intended";
import { prematurity } from "../../kinds/guest/gate/last";
import {
  type Intent,
  isErasing,
  type Question,
  type Review,
  type Usage,
  volumesAtStake,
} from "../../kinds/guest/gate/question";
import { protections } from "../../kinds/guest/gate/unprotected";
import { usesOf } from "./unused";

/*
 * The one place that says whether data may be erased. It is asked at plan, and again on a fresh read just before
 * the call. Every call that can destroy data takes a permit, and nothing outside this file can make one.
 */

class Permit {
  readonly #things: ReadonlySet<string>;

  constructor(things: readonly string[]) {
    this.#things = new Set(things);
  }

  /** `thing`: a volume, or what `aGuest`, `aMigration`, `aSlot` or `labelOf` give. */
  covers(thing: string): boolean {
    return this.#things.has(thing);
  }

  /** A call beyond its permit is a bug of ours, and must not be made. */
  demand(things: readonly [string, ...string[]]): void {
    const beyond = things.find((thing) => !this.covers(thing));
    if (beyond !== undefined) throw new Error(`Refusing to erase ${beyond}, for which there is no permit`);
  }
}

export type { Permit };

export const aGuest = (id: string): string => `guest ${id}`;
export const aMigration = (id: string): string => `the source of the migration of ${id}`;
export const aSlot = (slot: string): string => `slot ${slot}`;

export interface Request {
  /** Those that erase nothing are passed over. */
  readonly steps: readonly Step[];
  readonly live: ObservedVm;
  readonly record: VmRecord;
  readonly intent: Intent;
  /** Unset only in the first draft of a plan, which tells what to look for. */
  readonly usage?: Usage;
}

export interface PermitRequest extends Omit<Request, "record"> {
  readonly usage: Usage;
  readonly review: Review;
  readonly guestAnswers: boolean;
}

/** All that these steps would erase. */
export function targetsOf(steps: readonly Step[], live: ObservedVm, record: VmRecord): Located[] {
  const erasing = steps.filter(isErasing);
  if (erasing.length === 0) return [];
  const matches = matchRecord(record, live);
  return erasing.flatMap((step) => [
    ...locate({ step, matches, live }),
    ...(step.type === "destroy" ? step.files : []),
  ]);
}

/** Writing over a slot only pushes its disk out, whose users are looked for when it is erased. */
function locate(question: Pick<Question, "step" | "matches" | "live">): Located[] {
  const { step, live, matches } = question;
  const { node } = step.type === "erase-file" ? step : live;
  return volumesAtStake(question)
    .filter((volume) => step.type !== "add-disk" || volume !== matches.replaced?.volume)
    .map((volume) => ({ volume, node }));
}

/** Why a plan may not hold these steps. */
export function objections({ steps, live, record, intent, usage }: Request): Finding[] {
  const erasing = steps.filter(isErasing);
  if (erasing.length === 0) return [];
  const matches = matchRecord(record, live);
  return distinct(erasing.flatMap((step) => answer({ step, live, record, matches, intent }, usage)));
}

function answer(question: Question, usage: Usage | undefined): Finding[] {
  const { step, live, intent } = question;
  const isDestroyed = step.type === "destroy";
  const eraser = { id: live.id, isDestroyed, isMigrated: step.type === "migrate", allow: intent.allow };
  return [
    ...unintended(question),
    ...protections(question),
    ...unidentified(question),
    ...(usage ? locate(question).flatMap((target) => usesOf(target, eraser, usage)) : []),
    ...prematurity(question),
  ];
}

const distinct = (findings: readonly Finding[]): Finding[] => [
  ...new Map(findings.map((finding) => [finding.summary, finding])).values(),
];

/** Throws every reason against. A file that may not be erased stops nothing: the permit only leaves it out. */
export function permitFor({ steps, live, intent, usage, review, guestAnswers }: PermitRequest): Permit {
  const { record } = live;
  if (!record)
    refuse([{ code: "vm-changed", summary: `VM ${live.id} has lost its record.`, fix: "Plan again." }]);
  const matches = matchRecord(record, live);
  const own = new Set([
    ...volumesOf(live).flatMap(({ volume, owned }) => (owned ? volume : [])),
    ...live.files.map(labelOf),
  ]);
  const things: string[] = [];
  for (const step of steps.filter(isErasing)) {
    const question = { step, live, record, matches, intent, now: { review, guestAnswers } };
    const refusals = answer(question, usage);
    if (step.type === "erase-file") {
      if (refusals.length === 0) things.push(labelOf(step));
      continue;
    }
    if (refusals.length > 0) refuse(refusals);
    // A destroy may list a volume that has gone since.
    if (step.type !== "migrate") things.push(...volumesAtStake(question).filter((volume) => own.has(volume)));
    if (step.type === "add-disk") things.push(aSlot(step.slot));
    if (step.type === "migrate") things.push(aMigration(live.id));
    if (step.type !== "destroy") continue;
    const eraser = { id: live.id, isDestroyed: true, allow: intent.allow };
    const unused = step.files.filter(
      (file) => own.has(labelOf(file)) && usesOf(file, eraser, usage).length === 0,
    );
    things.push(aGuest(live.id), ...unused.map(labelOf));
  }
  return new Permit(things);
}

/** A VM that a driver has made for its own purposes, and that never held anything of the user's. */
export type Scrap =
  /** Two runs made one key at once, and the other VM is kept. */
  | { readonly kind: "duplicate"; readonly vm: ObservedVm; readonly kept: ObservedVm }
  /** It carried a template's disk to `target`. It has no record, so the driver has to vouch for it. */
  | { readonly kind: "courier"; readonly vm: ObservedVm; readonly target: ObservedVm };

/** No run has taken a step on it since it was made. */
export const isBare = ({ record, running }: ObservedVm): boolean =>
  !running && record?.creatingOn !== undefined && record.origin === undefined;

export const scrapTargets = ({ vm }: Scrap): Located[] =>
  volumesOf(vm).flatMap(({ volume, owned }) => (owned ? { volume, node: vm.node } : []));

function isWhatItSeems(scrap: Scrap, owner: string): boolean {
  const { vm } = scrap;
  if (scrap.kind === "courier") return scrap.target.record?.courier === vm.id && !vm.running && !vm.record;
  const { kept } = scrap;
  const isPair = isOwnedBy(vm, owner) && isOwnedBy(kept, owner) && vm.record.key === kept.record.key;
  return isPair && vm.id !== kept.id && isBare(vm) && vm.disks.length <= kept.disks.length;
}

export function permitForScrap(scrap: Scrap, { owner, allow }: Intent, usage: Usage): Permit {
  const { vm } = scrap;
  const isUntouched =
    vm.spareVolumes.length === 0 && vm.disks.every(({ ownerUnknown }) => ownerUnknown === undefined);
  if (!isUntouched || !isWhatItSeems(scrap, owner)) {
    const summary = `slotwise made VM ${vm.id} only for a while, but someone has put it to use since.`;
    refuse([{ code: "scrap-in-use", summary, fix: "Remove it yourself, and apply again." }]);
  }
  const eraser = { id: vm.id, isDestroyed: true, allow };
  const refusals = scrapTargets(scrap).flatMap((target) => usesOf(target, eraser, usage));
  if (refusals.length > 0) refuse(refusals);
  return new Permit([aGuest(vm.id), aMigration(vm.id)]);
}

function refuse(findings: readonly Finding[]): never {
  throw new SlotwiseError(distinct(findings).map(error));
}

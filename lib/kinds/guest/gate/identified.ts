import { knows, knowsDevice } from "../../../slots/incarnation";
import type { Finding } from "../../../spec/diagnostic";
import { BOOT_DISK } from "../spec";
import { declaresDisk } from "../declared";
import { lostDisk, unknownOwner, unprovenDisk } from "../doubt";
import { looksDifferent, serialAgrees } from "../evidence";
import { holdingsOf, volumesOf } from "../holdings";
import type { DiskMatch } from "../match";
import type { RecordedDisk } from "../record";
import type { StepOf } from "../step";
import { nounOf } from "../words";
import { erasesOldBootDisk, type Question } from "./question";

const changed = (what: string): Finding[] => [
  { code: "vm-changed", summary: `The guest has changed since the plan: ${what}.`, fix: "Plan again." },
];

/** All the evidence agrees: the lock, serial, size, and the owner as the storage reports it. */
export function unidentified(question: Question): Finding[] {
  const { step, live } = question;
  switch (step.type) {
    case "destroy":
      return [...strayVm(question), ...unidentifiedHoldings(question, step)];
    case "erase-disk":
      return unidentifiedSpare(question, step);
    case "add-disk":
      return unidentifiedOccupant(question, step);
    case "move-disk":
      return unidentifiedSource(question, step);
    case "migrate":
      return [];
    case "erase-file": {
      const file = live.files.find(({ volume, node }) => volume === step.volume && node === step.node);
      return file && !(question.now && file.needed) ? [] : changed(`it needs ${step.volume}`);
    }
  }
}

function strayVm({ step, live, intent }: Question): Finding[] {
  // A lock that is being rebuilt knows nothing yet, and a rebuild that is under way must still be finished.
  const isTakenOver =
    intent.allow.includes("takeover") && intent.spec !== undefined && step.type !== "destroy";
  if (isTakenOver || knows(intent.locked, live.record?.incarnation)) return [];
  const summary = `${nounOf(live)} ${live.id} has this key, but is not the one that the lock knows: its incarnation is ${live.record?.incarnation}, and the lock has ${intent.locked?.incarnations?.join(" ") ?? "none"}.`;
  const fix =
    "Pull the branch that made it. If it is yours, run `slotwise apply --allow takeover` once, without --frozen.";
  return [{ code: "stray-vm", summary, fix }];
}

function strayDisk({ intent: { spec, locked } }: Question, entry: RecordedDisk): Finding[] {
  const isKnown =
    knowsDevice(locked, entry) || (entry.incarnation === undefined && declaresDisk(spec, entry.name));
  if (isKnown) return [];
  const summary = `This would erase its disk "${entry.name}" (${entry.volume}), which the lock does not know.`;
  const fix = "Pull the branch that added it, or declare it and apply first.";
  return [{ code: "stray-disk", summary, fix }];
}

function unproven({ entry, attached }: DiskMatch): Finding[] {
  if (!attached) return [];
  const cameBackByHand = entry.off && !serialAgrees(entry, attached);
  return cameBackByHand || looksDifferent(entry, attached) ? [unprovenDisk(entry, attached)] : [];
}

function unprovenOldBootDisk({ record, matches: { replaced } }: Question): Finding[] {
  if (!replaced || !record.replaced) return [];
  if (replaced.ownerUnknown !== undefined) return [unknownOwner(replaced)];
  const entry = { ...record.replaced, name: BOOT_DISK };
  return looksDifferent(entry, replaced) ? [unprovenDisk(entry, replaced)] : [];
}

/** Destroying a VM erases every volume of its own, so each must be accounted for. */
function unidentifiedHoldings(question: Question, step: StepOf<"destroy">): Finding[] {
  const { live, matches } = question;
  const doubts = matches.disks.filter(({ isInDoubt }) => isInDoubt);
  if (doubts.length > 0) return doubts.map(({ entry }) => lostDisk(entry, live, matches));

  const holdings = new Set(holdingsOf(live, matches).map(({ volume }) => volume));
  const ours = matches.disks.filter(({ attached, spare }) => (attached ?? spare)?.owned);
  return [
    ...ours.flatMap((match) => [...strayDisk(question, match.entry), ...unproven(match)]),
    ...unprovenOldBootDisk(question),
    ...volumesOf(live).flatMap((found): Finding[] => {
      const { volume, slot, owned } = found;
      if (found.ownerUnknown !== undefined) return [unknownOwner(found)];
      if (!owned) return [];
      if (holdings.has(volume))
        return step.volumes.some((each) => each.volume === volume) ? [] : changed(`it has gained ${volume}`);
      const summary = `Destroying it would erase ${volume}${slot ? ` (${slot})` : ""}, which slotwise did not make, or which has changed since.`;
      const fix = `Give that disk to another guest or erase it yourself; or declare it with bindTo: ${JSON.stringify(volume)}, and apply first.`;
      return [{ code: "foreign-disk", summary, fix }];
    }),
  ];
}

function unidentifiedSpare(question: Question, step: StepOf<"erase-disk">): Finding[] {
  const { record, matches, intent, now } = question;
  if (erasesOldBootDisk(step, record)) {
    const isPushedOut = matches.pushedOut.some(({ spare }) => spare.volume === step.volume);
    const willBe = !now && matches.replaced?.owned && matches.replaced.volume === step.volume;
    return isPushedOut || willBe ? strayVm(question) : changed(`${step.volume} is not its old boot disk`);
  }
  const match = matches.disks.find(
    ({ entry, spare }) => entry.name === step.name && spare?.volume === step.volume,
  );
  if (!match) return changed(`${step.volume} is not its kept disk "${step.name}"`);
  if (isBlank(match)) return [];
  if (declaresDisk(intent.spec, step.name) || step.hazard !== "data-loss")
    return changed(`its disk "${step.name}" is still wanted`);
  return [...strayVm(question), ...strayDisk(question, match.entry)];
}

/** An earlier run made it, and never attached it. */
export const isBlank = ({ entry, spare }: DiskMatch): boolean =>
  entry.isNew === true && spare !== undefined && spare.reference === undefined;

function unidentifiedOccupant(question: Question, { slot, name }: StepOf<"add-disk">): Finding[] {
  const { live, matches, now } = question;
  const { replaced } = matches;
  const occupant = [...live.disks, ...live.devices].find((device) => device.slot === slot);
  if (now && occupant && occupant !== replaced) return changed(`${slot} has been filled`);
  const match = matches.disks.find(({ entry }) => entry.name === name);
  if (match?.spare && !isBlank(match)) return changed(`${match.spare.volume} has been in use`);
  return replaced ? [...strayVm(question), ...unprovenOldBootDisk(question)] : [];
}

function unidentifiedSource({ matches, now }: Question, { name, slot }: StepOf<"move-disk">): Finding[] {
  const { attached, spare } = matches.disks.find(({ entry }) => entry.name === name) ?? {};
  const source = attached ?? spare;
  if (source?.ownerUnknown !== undefined) return [unknownOwner(source)];
  if (!source || (now && attached?.slot !== slot)) return changed(`its disk "${name}" is not at ${slot}`);
  if (source.owned) return [];
  const summary = `Moving its disk "${name}" would free ${source.volume}, which belongs to another guest.`;
  const fix = "State the storage that it is on, or move it yourself.";
  return [{ code: "foreign-disk", summary, fix }];
}

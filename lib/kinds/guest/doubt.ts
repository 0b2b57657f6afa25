import type { Finding } from "../../spec/diagnostic";
import { diskProp, isBootDisk } from "./declared";
import { describeEvidence } from "./evidence";
import { isDisk, type Matches } from "./match";
import type { ObservedDisk, ObservedVm, ObservedVolume, SpareVolume } from "./observed";
import type { DiskEvidence, RecordedDisk } from "./record";
import { diskNounOf, nounOf } from "./words";

/* What to tell a user whose disk cannot be found for sure: the evidence, and the edit that ends the doubt. */

export const IN_DOUBT = "disk-in-doubt";

/** The VM's own volumes that the record does not account for. */
export function unclaimedVolumes(live: ObservedVm, matches: Matches): (ObservedDisk | SpareVolume)[] {
  const claimed = new Set([...matches.disks, ...matches.pushedOut].map(({ spare }) => spare));
  const spares = live.spareVolumes.filter((spare) => !claimed.has(spare));
  return [...matches.foreign.filter(isDisk), ...spares].filter(({ owned }) => owned);
}

type Named = DiskEvidence & { readonly name: string; readonly slot?: string };

function recorded(entry: Named): string {
  const serial = entry.serial ?? (entry.unstamped ? undefined : entry.id);
  return `The record knows disk "${entry.name}" as ${describeEvidence({ ...entry, serial })}`;
}

/** For an entry that matches nothing, or only `spare`, which is not where it should be. */
export function lostDisk(
  entry: RecordedDisk,
  live: ObservedVm,
  matches: Matches,
  spare?: SpareVolume,
): Finding {
  const unclaimed = unclaimedVolumes(live, matches);
  const namesake = spare ?? unclaimed.find(({ volume }) => volume === entry.volume);
  const inItsSlot = unclaimed.find((each) => "slot" in each && each.slot === entry.slot);
  const withItsId = unclaimed.find((each) => "serial" in each && each.serial === entry.id);
  const suspects = [...new Set([namesake, inItsSlot, withItsId])].filter((each) => each !== undefined);
  const candidates = suspects.length > 0 ? suspects : unclaimed;
  const prop = diskProp(entry.name);
  const edits = candidates.map(({ volume }) => `bindTo: ${JSON.stringify(volume)}`).join(" or ");
  const bind = `To say that it is ${candidates.length > 1 ? "one of those" : "that one"}, declare the ${diskNounOf(live)} with ${edits}, and apply.`;
  const startOver = isBootDisk(entry)
    ? "To start over with a new one, use --rebuild."
    : `To start over with an empty ${diskNounOf(live)}, take the name out of the stack, apply, prune, and put it back.`;
  const found = candidates.map(describeEvidence).join(" and ");
  if (namesake) {
    const summary = `${recorded(entry)}, but the ${nounOf(live)} has ${found}. The evidence disagrees, so nothing is done to it.`;
    return { code: IN_DOUBT, prop, summary, fix: `${bind} ${startOver}` };
  }
  const missing = `Its volume ${entry.volume} is missing, and is never replaced by a blank one.`;
  const isAlone = candidates.length === 0;
  const summary = isAlone ? missing : `${missing} ${recorded(entry)}, and does not know ${found}.`;
  const fix = `${isAlone ? "Restore it." : `${bind} Otherwise restore it.`} ${startOver}`;
  return { code: "volume-missing", prop, summary, fix };
}

/** For a disk that has its volume's name, and nothing else to show that it is the same one. */
export function unprovenDisk(entry: Named, found: ObservedDisk): Finding {
  const summary = `${recorded(entry)}, but the ${nounOf({ isContainer: "path" in found.options })} has ${describeEvidence(found)}, and nothing proves that it is the same disk.`;
  const fix = `If it is, declare it with the size${entry.path ? " and path" : ""} that it has now, and apply. If not, detach it by hand.`;
  return { code: IN_DOUBT, prop: diskProp(entry.name), summary, fix };
}

/** A restore, or a move by hand, puts a copy that the VM owns in the place of a `Volume`. Either may have the newer data. */
export function copyOfVolume(name: string, copy: ObservedDisk): Finding {
  const summary = `In place of its Volume, the VM has ${describeEvidence(copy)}: a copy of its own, as a restore or a move makes.`;
  const fix =
    "Copy over what you need of it. Then detach it by hand, and the next apply attaches the Volume again.";
  return { code: IN_DOUBT, prop: diskProp(name), summary, fix };
}

export function unknownOwner({ volume, ownerUnknown }: ObservedVolume): Finding {
  const summary = `The storage has not said whether ${volume} is this guest's own (${ownerUnknown}), so nothing can be done that depends on it.`;
  const fix = "Run again once this login can list it there, or take it off by hand.";
  return { code: "owner-unknown", summary, fix };
}

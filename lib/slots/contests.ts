import { type Diagnostic, error, warning } from "../spec/diagnostic";
import { groupBy } from "../spec/group";
import { requestLabel, type SlotRequest } from "./assign";
import { compareNaturally } from "./bus";

/** A slot that the lock gives to several declared devices, as it does after a merge of two branches. */
export interface Contest {
  readonly slot: string;
  /** By name, each with the slot that it gets. */
  readonly rivals: readonly (SlotRequest & { readonly outcome?: string })[];
}

export function findContests<Request extends SlotRequest>(
  requests: readonly Request[],
  outcomes: ReadonlyMap<Request, string>,
): Contest[] {
  return [...groupBy(requests, ({ locked }) => locked)].flatMap(([slot, all]) => {
    if (slot === undefined || all.length < 2) return [];
    const rivals = all.map((each) => ({ ...each, outcome: outcomes.get(each) }));
    return { slot, rivals: rivals.toSorted((a, b) => compareNaturally(a.name, b.name)) };
  });
}

/** Synth cannot see which was applied. A run can and puts it right, but a native provider would hand over a volume. */
export function reportContest({ slot, rivals }: Contest, path: string, isNative: boolean): Diagnostic {
  const code = "slot-locked-twice";
  const cause = `The lock gives ${slot} to both ${rivals.map(requestLabel).join(" and ")}`;
  if (isNative && !rivals.some(({ pin }) => pin === slot)) {
    const summary = `${cause}, and synth cannot see whether one of them was deployed.`;
    const fix = `State slot: "${slot}" on the one that was, or on either if neither was. The other then gets a free slot.`;
    return error({ code, path, summary, fix });
  }
  const moves = rivals
    .filter(({ outcome }) => outcome !== undefined && outcome !== slot)
    .map(
      ({ name, outcome, read }) => `"${name}" moves to ${outcome}${read ? ", which the stack reads" : ""}`,
    );
  const proviso = isNative ? "" : `, unless it is already live at ${slot}`;
  const summary = moves.length > 0 ? `${cause}. ${moves.join(", and ")}${proviso}.` : `${cause}.`;
  return warning({ code, path, summary, fix: "Commit the lock once a synth or an apply has settled it." });
}

import { groupBy } from "../spec/group";
import { compareNaturally } from "./bus";
import { mergeIncarnations } from "./incarnation";
import type { LockedDevice, Sighting } from "./lock";

/* What git leaves of two branches' locks, and how that is read as one. No result depends on which side came first. */

const MARKER = /^(?:<{7}|\|{7}|={7}|>{7})/m;

export const hasConflictMarkers = (text: string): boolean => MARKER.test(text);

type Part = "both" | "ours" | "base" | "theirs";

const NEXT_PART: Readonly<Record<string, Part | undefined>> = {
  "both <": "ours",
  "ours |": "base",
  "ours =": "theirs",
  "base =": "theirs",
  "theirs >": "both",
};

/** The text as each side of its conflicts has it. Or else the line of a marker that is out of place. */
export function sidesOf(text: string): string[] | { readonly line: number } {
  if (!hasConflictMarkers(text)) return [text];
  const ours: string[] = [];
  const theirs: string[] = [];
  let part: Part = "both";
  let opened = 0;
  for (const [index, line] of text.split("\n").entries()) {
    if (MARKER.test(line)) {
      const next: Part | undefined = NEXT_PART[`${part} ${line[0]}`];
      if (next === undefined) return { line: index + 1 };
      if (next === "ours") opened = index + 1;
      part = next;
      continue;
    }
    if (part === "both" || part === "ours") ours.push(line);
    if (part === "both" || part === "theirs") theirs.push(line);
  }
  return part === "both" ? [ours.join("\n"), theirs.join("\n")] : { line: opened };
}

/** Lines about one subject follow each other, in the order of their text. */
export function inFixedOrder<Line>(lines: readonly Line[], subjectOf: (line: Line) => string): Line[] {
  return [...groupBy(lines, subjectOf).values()].flatMap((group) =>
    group.toSorted((a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1)),
  );
}

/** Two lines for one device, or nothing if only a person can choose. `canLook`: a run sees where it really is. */
export function mergeDevices(a: LockedDevice, b: LockedDevice, canLook: boolean): LockedDevice | undefined {
  const facts = ["id", "mac", "place", "format", ...(canLook ? [] : (["slot"] as const))] as const;
  if (facts.some((key) => a[key] !== b[key])) return undefined;
  const [smaller, larger] = (a.sizeBytes ?? 0) <= (b.sizeBytes ?? 0) ? [a, b] : [b, a];
  if (a.sizeBytes !== b.sizeBytes && !larger.grownFrom?.includes(smaller.sizeBytes ?? 0)) return undefined;
  const grownFrom = [...new Set([...(a.grownFrom ?? []), ...(b.grownFrom ?? [])])].toSorted((x, y) => x - y);
  return {
    ...larger,
    slot: compareNaturally(a.slot, b.slot) <= 0 ? a.slot : b.slot,
    grownFrom: grownFrom.length > 0 ? grownFrom : undefined,
    // Two branches that add one name each mint an incarnation, and their merge knows both.
    incarnations: mergeIncarnations(a.incarnations, b.incarnations),
    unstamped: a.unstamped || b.unstamped,
    // If the merged stack lacks it, it is marked again.
    removed: a.removed && b.removed,
  };
}

/** Where it was seen outranks where it was to be made. Nothing if it was seen in two places. */
export function mergeSightings(a: Sighting, b: Sighting): Sighting | undefined {
  const seen = [a, b].filter(({ id, unmade }) => id !== undefined && !unmade);
  if (new Set(seen.map(({ id }) => id)).size > 1) return undefined;
  const { id, unmade } = seen[0] ?? (a.id === undefined ? b : a);
  return {
    id,
    unmade,
    protected: a.protected || b.protected,
    claim: a.claim ?? b.claim,
    revision: a.revision ?? b.revision,
  };
}

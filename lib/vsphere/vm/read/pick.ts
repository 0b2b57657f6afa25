import { distance } from "fastest-levenshtein";
import { PlatformError } from "../../../engine/faults";
import { compareNaturally } from "../../../slots/bus";
import type { Finding } from "../../../spec/diagnostic";

const MAX_NAMES_SHOWN = 8;

/** The one of that name, or the only one if no name is given. */
export function pick<Item extends { readonly name: string }>(
  items: readonly Item[],
  kind: string,
  name: string | undefined,
): Item {
  const matches = items.filter((item) => name === undefined || item.name === name);
  const [match] = matches;
  if (match && matches.length === 1) return match;

  if (!match || name === undefined) throw new PlatformError("failed", notFound(items, kind, name));
  throw new PlatformError("failed", {
    code: codeFor(kind, "ambiguous"),
    summary: `More than one ${kind} is named "${name}".`,
    fix: "Rename one of them.",
  });
}

export function notFound(
  items: readonly { readonly name: string }[],
  kind: string,
  name: string | undefined,
): Finding {
  const nearest = [...new Set(items.map((item) => item.name))]
    .toSorted((a, b) => distance(a, name ?? a) - distance(b, name ?? b) || compareNaturally(a, b))
    .slice(0, MAX_NAMES_SHOWN);
  return {
    code: codeFor(kind, "missing"),
    summary: name === undefined ? `No ${kind} is stated.` : `There is no ${kind} "${name}".`,
    fix:
      nearest.length > 0
        ? `Choose one, such as ${nearest.join(", ")}.`
        : `This user can see no ${kind} at all.`,
  };
}

const codeFor = (kind: string, problem: string): string => `${kind.replaceAll(" ", "-")}-${problem}`;

import { distance } from "fastest-levenshtein";
import { PlatformError } from "../../../engine/faults";
import { compareNaturally } from "../../../slots/bus";
import type { Picked } from "../../../spec/codes";
import type { Finding } from "../../../spec/diagnostic";
import { failure } from "../../failure";

const MAX_NAMES_SHOWN = 8;

/** For a name that several VMs have. */
export const NAME_IT_FULLY = "Name it with its folder, or by its instance UUID.";

/** The one of that name, or the only one if no name is given. */
export function pick<Item extends { readonly name: string }>(
  items: readonly Item[],
  kind: Picked,
  name: string | undefined,
): Item {
  const matches = items.filter((item) => name === undefined || item.name === name);
  const [match] = matches;
  if (match && matches.length === 1) return match;

  if (!match || name === undefined) throw new PlatformError("failed", notFound(items, kind, name));
  throw failure(
    `${kind}-ambiguous`,
    `More than one ${noun(kind)} is named "${name}".`,
    "Rename one of them.",
  );
}

export function notFound(
  items: readonly { readonly name: string }[],
  kind: Picked,
  name: string | undefined,
): Finding {
  const nearest = [...new Set(items.map((item) => item.name))]
    .toSorted((a, b) => distance(a, name ?? a) - distance(b, name ?? b) || compareNaturally(a, b))
    .slice(0, MAX_NAMES_SHOWN);
  return {
    code: `${kind}-missing`,
    summary: name === undefined ? `No ${noun(kind)} is stated.` : `There is no ${noun(kind)} "${name}".`,
    fix:
      nearest.length > 0
        ? `Choose one, such as ${nearest.join(", ")}.`
        : `This user can see no ${noun(kind)} at all.`,
  };
}

const noun = (kind: Picked): string => (kind === "vm" ? "VM" : kind.replace("-", " "));

import { asEnabled, type NamedRule, type Row } from "./rule";

/*
 * The order of writes. The first rule that matches decides, so:
 *
 * 1. New rules are enabled from the top down, while all the old ones are still there. A packet that meets a new rule
 *    has passed every new rule above it, and gets the new verdict. Any other has passed every old one, and gets the old.
 * 2. The policy is switched. Only a packet that matches no rule of either list reaches it.
 * 3. Old rules go from the bottom up, which is the first step in reverse.
 *
 * Rules that stay, other people's too, belong to both lists. So at every moment, each packet gets either its old
 * verdict or its new one. Editing or moving an enabled rule would break that, so such a rule is made anew.
 */

export type RuleWrite =
  /** On top, as Proxmox puts every new rule. */
  | { readonly type: "add"; readonly rule: NamedRule; readonly isPending: boolean }
  /** In front of the rule that is now at `to`. */
  | { readonly type: "move"; readonly at: number; readonly to: number }
  /** Gives it its final stamp, and enables it. */
  | { readonly type: "finish"; readonly at: number; readonly rule: NamedRule }
  | { readonly type: "delete"; readonly at: number };

export interface Goal {
  readonly rules: readonly NamedRule[];
  /** Someone else's rule that equals a wanted one becomes that one. */
  readonly mayClaim?: boolean;
  /** Every other rule goes, stamped or not. */
  readonly dropsOthers?: boolean;
}

/** The next write of the first step. Undefined once every wanted rule is in its place. */
export function nextAddition(rows: readonly Row[], { rules, mayClaim }: Goal): RuleWrite | undefined {
  for (const rule of mayClaim ? rules : []) {
    const at = rows.findIndex(({ name, text }) => name === undefined && text === rule.text);
    if (at >= 0 && !rows.some(({ name }) => name === rule.name)) return { type: "finish", at, rule };
  }
  const kept = keptPositions(rows, rules);
  const index = kept.indexOf(undefined);
  const rule = rules[index];
  const at = rows.findIndex(
    ({ isPending, name, text }) => isPending && name === rule?.name && rule && text === asEnabled(rule.text),
  );
  const abandoned = rows.findIndex(({ isPending }, position) => isPending && position !== at);
  if (abandoned >= 0) return { type: "delete", at: abandoned };
  if (!rule) return undefined;
  const to = placeFor(
    rule,
    rows,
    kept[index - 1],
    kept.slice(index).find((each) => each !== undefined),
  );
  if (at < 0) return { type: "add", rule, isPending: to > 0 };
  return to === at || to === at + 1 ? { type: "finish", at, rule } : { type: "move", at, to };
}

/** The next write of the third step. */
export function nextRemoval(rows: readonly Row[], { rules, dropsOthers }: Goal): RuleWrite | undefined {
  const kept = new Set(keptPositions(rows, rules));
  const at = rows.findLastIndex(
    ({ name }, position) => (name !== undefined || dropsOthers) && !kept.has(position),
  );
  return at < 0 ? undefined : { type: "delete", at };
}

/** Where its old version is, or else after the rule before it. Our first rule goes below other people's. */
function placeFor({ name }: NamedRule, rows: readonly Row[], previous = -1, next = rows.length): number {
  const old = rows.findIndex((row, at) => row.name === name && !row.isPending && at > previous && at < next);
  if (old >= 0) return old;
  if (previous >= 0) return previous + 1;
  const first = rows.findIndex((row) => row.name !== undefined && !row.isPending);
  return first < 0 ? rows.length : first;
}

/**
 * For each wanted rule, the row that can stay as it is: their longest common subsequence. Ties go to the earliest
 * rule and row, so that a run which is cut off and the one after it choose alike.
 */
function keptPositions(rows: readonly Row[], rules: readonly NamedRule[]): (number | undefined)[] {
  const matches = rules.flatMap((rule, index) =>
    rows.flatMap(({ name, text, isPending }, at) =>
      name === rule.name && text === rule.text && !isPending ? { index, at, length: 1 } : [],
    ),
  );
  type Match = (typeof matches)[number];
  const bestAfter = ({ index, at }: Omit<Match, "length">): Match | undefined =>
    matches.reduce<Match | undefined>(
      (best, each) => (each.index > index && each.at > at && each.length > (best?.length ?? 0) ? each : best),
      undefined,
    );
  for (const match of matches.toReversed()) match.length += bestAfter(match)?.length ?? 0;
  const kept = rules.map((): number | undefined => undefined);
  for (let match = bestAfter({ index: -1, at: -1 }); match; match = bestAfter(match))
    kept[match.index] = match.at;
  return kept;
}

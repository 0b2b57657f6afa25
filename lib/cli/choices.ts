import { closest } from "fastest-levenshtein";
import { type Allowance, ALLOWANCES } from "../engine/plan";
import { SlotwiseError } from "../spec/diagnostic";
import type { Environment } from "../spec/secret";
import { abridge } from "./render/text";

/** `source` is the flag or variable that gave the value, and `noun` what it should have named. */
export function noSuchChoice(
  source: string,
  noun: string,
  given: string,
  known: readonly string[],
): SlotwiseError {
  const choices = [...new Set(known)];
  const others = choices.length > 1 ? ` The choices are ${abridge(choices, 8)}.` : "";
  return new SlotwiseError({
    code: "no-match",
    path: source,
    summary: `${JSON.stringify(given)} matches no ${noun}.`,
    fix: choices.length > 0 ? `Did you mean "${closest(given, choices)}"?${others}` : "There are none.",
  });
}

/** From `--allow` and SLOTWISE_ALLOW together. Each value may be a list with commas. */
export function readAllowances(flagged: readonly string[], env: Environment): Allowance[] {
  const read = (source: string, list: string): Allowance[] =>
    (list.match(/[^,\s]+/g) ?? []).map((word) => {
      const allowance = ALLOWANCES.find((each) => each === word);
      if (!allowance) throw noSuchChoice(source, "consent", word, ALLOWANCES);
      return allowance;
    });
  return [
    ...new Set([...read("--allow", flagged.join(",")), ...read("SLOTWISE_ALLOW", env.SLOTWISE_ALLOW ?? "")]),
  ];
}

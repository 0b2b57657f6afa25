import { type Code, OVERRIDES } from "../spec/codes";
import { type Diagnostic, isError } from "../spec/diagnostic";
import type { Allowance } from "./plan";

const LIFTED_BY = new Map<Code, string>(
  Object.entries(OVERRIDES).flatMap(([allowance, codes]) => codes.map((code) => [code, allowance] as const)),
);

/** A refusal that can be wrong names its override, and is only a warning once that is given. */
export function withOverride(diagnostic: Diagnostic, allow: readonly Allowance[]): Diagnostic {
  const { code, fix } = diagnostic;
  const allowance = LIFTED_BY.get(code);
  if (allowance === undefined || !isError(diagnostic)) return diagnostic;
  if (allow.some((each) => each === allowance)) return { ...diagnostic, severity: "warning", fix: undefined };
  const override = `To go ahead all the same, add --allow ${allowance}.`;
  return { ...diagnostic, fix: fix ? `${fix} ${override}` : override };
}

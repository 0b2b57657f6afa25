import type { ApplyResult } from "../engine/events";
import { type Diagnostic, isError, isSlotwiseError, messageOf, SlotwiseError } from "../spec/diagnostic";

/** The warnings go along with the errors. */
export function throwIfErrors(diagnostics: readonly Diagnostic[]): void {
  if (diagnostics.some(isError)) throw new SlotwiseError(diagnostics);
}

export function diagnosticsOf(problem: unknown): readonly Diagnostic[] {
  if (isSlotwiseError(problem)) return problem.diagnostics;
  const summary = (problem instanceof Error && problem.stack) || messageOf(problem);
  const fix = "This is a bug in slotwise. Please report it.";
  return [{ severity: "error", code: "internal", summary, fix }];
}

export const problemsOf = (results: ApplyResult["resources"]): Diagnostic[] =>
  results.flatMap(({ key, problems }) => problems.map((each) => ({ ...each, path: each.path ?? key })));

import type { ApplyResult } from "../engine/events";
import { type Diagnostic, isError, isSlotwiseError, messageOf, SlotwiseError } from "../spec/diagnostic";

/** The warnings go along with the errors. */
export function throwIfErrors(diagnostics: readonly Diagnostic[]): void {
  if (diagnostics.some(isError)) throw new SlotwiseError(diagnostics);
}

/** A call that the operating system refused, which is no bug of ours. */
const isSystemError = (problem: unknown): problem is NodeJS.ErrnoException =>
  problem instanceof Error && "syscall" in problem && "code" in problem;

const SYSTEM_ADVICE: readonly [codes: RegExp, fix: string][] = [
  [
    /^(?:EACCES|EPERM|EROFS)$/,
    "Check the permissions of the file and its folder, and that they are not read-only.",
  ],
  [/^(?:ENOSPC|EDQUOT|EFBIG)$/, "Make room on that file system, then run the command again."],
  [
    /^(?:EMFILE|ENFILE|ENOMEM|EAGAIN)$/,
    "Raise this process's limits (`ulimit -a`), or close other programs.",
  ],
];

/** What to do, if the machine is at fault. */
export const systemAdvice = (problem: unknown): string | undefined =>
  isSystemError(problem) ? SYSTEM_ADVICE.find(([codes]) => codes.test(problem.code ?? ""))?.[1] : undefined;

export function diagnosticsOf(problem: unknown): readonly Diagnostic[] {
  if (isSlotwiseError(problem)) return problem.diagnostics;
  if (isSystemError(problem)) {
    const isGone = problem.syscall === "uv_cwd";
    const summary = isGone
      ? "The working folder no longer exists."
      : `The system refused: ${problem.message}.`;
    const fix = isGone ? "Change to one that does." : (systemAdvice(problem) ?? "Check the path.");
    return [{ severity: "error", code: "system-error", summary, fix }];
  }
  const summary = (problem instanceof Error && problem.stack) || messageOf(problem);
  const fix = "This is a bug in slotwise. Please report it.";
  return [{ severity: "error", code: "internal", summary, fix }];
}

export const problemsOf = (results: ApplyResult["resources"]): Diagnostic[] =>
  results.flatMap(({ key, problems }) => problems.map((each) => ({ ...each, path: each.path ?? key })));

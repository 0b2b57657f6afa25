import type { Code } from "./codes";

/** Something wrong or worth knowing, as data, so that all of it can be gathered and reported once. */
export interface Diagnostic {
  readonly severity: "error" | "warning" | "note";
  readonly code: Code;
  /** Where: a construct path, a file or a variable. */
  readonly path?: string;
  /** The prop below that path, such as `disks[1].size`. */
  readonly prop?: string;
  /** What was given, and what is wrong with it. */
  readonly summary: string;
  /** What to do about it. */
  readonly fix?: string;
}

export type Finding = Omit<Diagnostic, "severity">;

export const error = (finding: Finding): Diagnostic => ({ severity: "error", ...finding });
export const warning = (finding: Finding): Diagnostic => ({ severity: "warning", ...finding });
export const note = (finding: Finding): Diagnostic => ({ severity: "note", ...finding });

export const isError = (diagnostic: Diagnostic): boolean => diagnostic.severity === "error";

export function formatDiagnostic({ path, prop, summary, fix }: Diagnostic): string {
  const where = [path, prop].filter(Boolean).join(" ");
  return `${where ? `${where}: ` : ""}${summary}${fix ? ` ${fix}` : ""}`;
}

const BRAND = Symbol.for("slotwise.Error");

/** A failure that the user can act on. It is printed without a stack trace; anything else is our bug. */
export class SlotwiseError extends Error {
  readonly [BRAND] = true;
  readonly diagnostics: readonly Diagnostic[];

  constructor(problem: Finding | readonly Diagnostic[], options?: ErrorOptions) {
    const diagnostics = "code" in problem ? [error(problem)] : problem;
    super(diagnostics.map(formatDiagnostic).join("\n"), options);
    this.name = "SlotwiseError";
    this.diagnostics = diagnostics;
  }
}

/** By symbol, because the command line and a stack may each load their own copy of this module. */
export function isSlotwiseError(value: unknown): value is SlotwiseError {
  return value instanceof Error && BRAND in value;
}

export function messageOf(value: unknown): string {
  return value instanceof Error ? value.message : String(value);
}

/** Notes a mistake in a prop of the construct at hand. */
export type Report = (prop: string | undefined, finding: Finding) => void;

export function reportTo(diagnostics: Diagnostic[], path: string): Report {
  return (prop, finding) => void diagnostics.push(error({ ...finding, path, prop }));
}

import type { Diagnostic } from "../../spec/diagnostic";
import { groupBy } from "../../spec/group";
import { abridge, indent, type Line, line } from "./text";

const SEVERITIES = [
  { severity: "note", label: "Note", tone: "cyan" },
  { severity: "warning", label: "Warning", tone: "yellow" },
  { severity: "error", label: "Error", tone: "red" },
] as const;

/** Errors come last, nearest to the prompt. One finding that is repeated across a fleet is shown once. */
export function diagnosticLines(diagnostics: readonly Diagnostic[]): Line[] {
  return SEVERITIES.flatMap(({ severity, label, tone }) => {
    const ofSeverity = diagnostics.filter((each) => each.severity === severity);
    const groups = groupBy(ofSeverity, ({ prop, summary, fix }) => JSON.stringify([prop, summary, fix]));
    return [...groups.values()].flatMap((group) => {
      const [{ prop, summary, fix }] = group;
      const paths = abridge([...new Set(group.flatMap((each) => each.path ?? []))], 3);
      const where = [paths, prop].filter(Boolean).join(" ");
      const [headline, ...details] = summary.split(/\r?\n/);
      const rest = [...details, ...(fix?.split(/\r?\n/) ?? [])].map((text) => line(text));
      return [line(`${label}: ${where ? `${where}: ` : ""}${headline}`, tone), ...indent(rest)];
    });
  });
}

import type { ResourceResult } from "../../engine/events";
import { warning } from "../../spec/diagnostic";
import { diagnosticLines } from "./diagnostics";
import { waitingSection } from "./plan";
import { countOf, indent, type Line, line, listKeys, paragraphs, type Tone } from "./text";

const OUTCOMES: readonly { status: ResourceResult["status"]; label: string; tone: Tone }[] = [
  { status: "done", label: "Finished", tone: "green" },
  { status: "failed", label: "Failed", tone: "red" },
  { status: "interrupted", label: "Stopped between two steps", tone: "yellow" },
  { status: "skipped", label: "Never started", tone: "yellow" },
];

export function resultLines(results: readonly ResourceResult[], ok: boolean): Line[] {
  const warnings = results.flatMap(({ key, warnings: all }) =>
    all.map((summary) => warning({ code: "apply-warning", path: key, summary })),
  );
  const ending = ok ? [line(`Done: ${countOf(results)}.`, "green")] : unfinishedLines(results);
  return paragraphs([waitingSection(results), diagnosticLines(warnings), ending]);
}

function unfinishedLines(results: readonly ResourceResult[]): Line[] {
  const outcomes = OUTCOMES.flatMap(({ status, label, tone }) => {
    const group = results.filter((result) => result.status === status);
    return group.length > 0 ? [line(`${label} (${group.length}): ${listKeys(group, 8)}`, tone)] : [];
  });
  const advice = results.some(({ problems }) => problems.length > 0)
    ? "Once the cause is mended, the same command goes on from here."
    : "Running the command again goes on from here.";
  return [line(`Not finished. ${advice}`, "bold"), ...indent(outcomes)];
}

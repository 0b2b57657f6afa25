import { error, isSlotwiseError, messageOf } from "../../spec/diagnostic";
import { diagnosticLines } from "../render/diagnostics";
import { print } from "../render/text";

/** Terraform passes everything through its own output, so there is no colour. */
export const PLAIN = { color: false };

export function explain(problem: unknown): string {
  if (isSlotwiseError(problem)) return print(diagnosticLines(problem.diagnostics), PLAIN);
  const summary = (problem instanceof Error && problem.stack) || messageOf(problem);
  const bug = error({ code: "internal", summary, fix: "This is a bug in slotwise. Please report it." });
  return print(diagnosticLines([bug]), PLAIN);
}

const MOST_LINES = 2000;
const LAST_LINES = 50;

/** Terraform re-wraps each line of a message, unless it starts with a space. */
export function asMessage(heading: string, body: string): string {
  const lines = body.trimEnd().split("\n");
  const cut = lines.length - MOST_LINES;
  if (cut > 0)
    lines.splice(MOST_LINES - LAST_LINES, cut, `(${cut} more lines: \`slotwise plan\` shows them all.)`);
  return `${heading}\n\n${lines.map((line) => `  ${line}`).join("\n")}`;
}

import { diagnosticsOf } from "../errors";
import { diagnosticLines } from "../render/diagnostics";
import { print } from "../render/text";

/* Terraform passes everything through its own output, so there is no colour. */

export const explain = (problem: unknown): string => print(diagnosticLines(diagnosticsOf(problem)));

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

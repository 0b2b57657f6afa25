import { isSlotwiseError } from "../../spec/diagnostic";
import type { Work } from "../../terraform/bridge";
import type { BridgeFile } from "../../terraform/bridge-file";
import { diagnosticsOf } from "../errors";
import { diagnosticLines } from "../render/diagnostics";
import { print } from "../render/text";

/* Terraform passes everything through its own output, so there is no colour. */

export const explain = (problem: unknown): string => print(diagnosticLines(diagnosticsOf(problem)));

/** Terraform keeps the message in its state twice, and writes that after each resource. */
const MOST_LINES = 500;
const LAST_LINES = 50;

/** Terraform re-wraps each line of a message, unless it starts with a space. */
export function asMessage(heading: string, body: string): string {
  const lines = body.trimEnd().split("\n");
  const cut = lines.length - MOST_LINES;
  if (cut > 0)
    lines.splice(MOST_LINES - LAST_LINES, cut, `(${cut} more lines: \`slotwise plan\` shows them all.)`);
  return `${heading}\n\n${lines.map((line) => `  ${line}`).join("\n")}`;
}

/** A plan's result for a mistake. Any other problem is thrown again. */
export function failure({ declaration }: BridgeFile, problem: unknown): Work {
  if (!isSlotwiseError(problem)) throw problem;
  const message = asMessage(`slotwise cannot plan ${declaration.path}:`, explain(problem));
  return { status: "failed", message, revision: "", ticket: "" };
}

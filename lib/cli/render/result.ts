import type { ResourceResult } from "../../engine/events";
import { warning } from "../../spec/diagnostic";
import { diagnosticLines } from "./diagnostics";
import { waitingSection } from "./plan";
import {
  abridge,
  indent,
  type Line,
  line,
  paragraphs,
  plural,
  print,
  type RenderOptions,
  type Tone,
} from "./text";

const OUTCOMES: readonly { status: ResourceResult["status"]; label: string; tone: Tone }[] = [
  { status: "done", label: "Finished", tone: "green" },
  { status: "failed", label: "Failed", tone: "red" },
  { status: "interrupted", label: "Stopped between two steps", tone: "yellow" },
  { status: "skipped", label: "Never started", tone: "yellow" },
];

export function renderResult(vms: readonly ResourceResult[], ok: boolean, options: RenderOptions): string {
  const warnings = vms.flatMap(({ key, warnings: all }) =>
    all.map((summary) => warning({ code: "apply-warning", path: key, summary })),
  );
  const ending = ok ? [line(`Done: ${plural(vms.length, "VM")}.`, "green")] : unfinishedLines(vms);
  return print(paragraphs([waitingSection(vms), diagnosticLines(warnings), ending]), options);
}

function unfinishedLines(vms: readonly ResourceResult[]): Line[] {
  const outcomes = OUTCOMES.flatMap(({ status, label, tone }) => {
    const keys = vms.filter((vm) => vm.status === status).map((vm) => vm.key);
    return keys.length > 0 ? [line(`${label} (${keys.length}): ${abridge(keys, 8)}`, tone)] : [];
  });
  return [line("Not finished. Running the command again goes on from here.", "bold"), ...indent(outcomes)];
}

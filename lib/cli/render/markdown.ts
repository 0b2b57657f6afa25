import type { ClusterPlan } from "../../engine/plan";
import type { Diagnostic } from "../../spec/diagnostic";
import { diagnosticLines } from "./diagnostics";
import { planBody, summaryLines } from "./plan";
import { type Line, line, listKeys, paragraphs, print, printable } from "./text";

/** GitHub takes 65,536 characters in a comment, and the summary must have room. */
const LONGEST_BODY = 60_000;

/** A plan for a pull request: its summary and hazards first, and then the changes. */
export function planMarkdown(plans: readonly ClusterPlan[]): string {
  const [headline, ...hazards] = [...summaryLines(plans), ...alarms(plans)].map(({ text }) => inline(text));
  const blocks = [
    `### ${headline}`,
    hazards.map((text) => `- **${text}**`).join("\n"),
    fenced(bodyOf(plans)),
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}

/** Errors and warnings come last, so they go first where the end will be cut off. */
function bodyOf(plans: readonly ClusterPlan[]): Line[] {
  const body = planBody(plans);
  if (print(body).length <= LONGEST_BODY) return body;
  const serious = plans
    .flatMap(({ diagnostics }) => diagnostics)
    .filter(({ severity }) => severity !== "note");
  return paragraphs([diagnosticLines(serious), body]);
}

/** What a reviewer must not have to find within the code block. */
function alarms(plans: readonly ClusterPlan[]): Line[] {
  const resources = plans.flatMap((plan) => plan.resources);
  const found = {
    "Vanished, and made again without their data": resources.filter(({ vanished }) => vanished),
    "Waiting for a restart": resources.filter(({ waiting }) => waiting.length > 0),
  };
  return Object.entries(found).flatMap(([title, some]) =>
    some.length > 0 ? line(`${title}: ${listKeys(some)}.`) : [],
  );
}

export const failureMarkdown = (diagnostics: readonly Diagnostic[]): string =>
  `### The plan failed\n\n${fenced(diagnosticLines(diagnostics))}\n`;

/** Also breaks up what a forge would take for a mention, a reference or a link. */
const inline = (text: string): string =>
  printable(text).replaceAll(
    /[\\`*_[\]<>&|~#@!$]|:(?=\S)|(?<=www)\./gi,
    (sign) => `&#${sign.codePointAt(0)};`,
  );

/** Nothing in a code block is markup, and no line can close a fence that is longer than any within. */
function fenced(lines: readonly Line[]): string {
  if (lines.length === 0) return "";
  const whole = print(lines);
  const cut = whole.length > LONGEST_BODY ? whole.slice(0, whole.lastIndexOf("\n", LONGEST_BODY) + 1) : whole;
  const longest = (cut.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2);
  const fence = "`".repeat(longest + 1);
  const rest =
    cut === whole ? "" : "\n\n**The rest is too long for a comment.** `slotwise plan` prints it all.";
  return `${fence}diff\n${cut}${fence}${rest}`;
}

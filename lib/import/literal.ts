import { isList, type DraftProps, type DraftValue } from "../kinds/guest/draft";

/* Values as TypeScript source. */

const WIDTH = 110;
const INDENT = "  ";
/** As many whole words as fit behind `// `, or one that is longer. */
const COMMENT_LINE = new RegExp(`\\S.{0,${WIDTH - 4}}(?= |$)|\\S+`, "g");

/** Whatever could end a line or a comment, steer a terminal, or reverse or hide the text around it. */
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029\ufeff]/gu;

const escapeUnprintable = (text: string): string =>
  text.replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);

export const quote = (text: string): string => escapeUnprintable(JSON.stringify(text));

export function comment(text: string): string {
  const lines = escapeUnprintable(text).match(COMMENT_LINE) ?? [];
  return lines.map((line) => `// ${line}`).join("\n");
}

/** With each prop on a line of its own. */
export function block(props: DraftProps, indent = ""): string {
  const inner = indent + INDENT;
  const lines = membersOf(props).map(([prop, value]) => lineOf(`${prop}: `, value, inner));
  return `{\n${lines.join("")}${indent}}`;
}

function lineOf(label: string, value: DraftValue, indent: string): string {
  const oneLine = `${indent}${label}${inline(value)},`;
  const isTable = isList(value) && value.length > 1 && typeof value[0] === "object";
  return `${oneLine.length <= WIDTH && !isTable ? oneLine : `${indent}${label}${spread(value, indent)},`}\n`;
}

function inline(value: DraftValue): string {
  if (typeof value !== "object") return typeof value === "string" ? quote(value) : String(value);
  if (isList(value)) return `[${value.map(inline).join(", ")}]`;
  const members = membersOf(value).map(([prop, member]) => `${prop}: ${inline(member)}`);
  return `{ ${members.join(", ")} }`;
}

function spread(value: DraftValue, indent: string): string {
  if (typeof value === "string" && value.includes("\n")) {
    return `${spread(value.split("\n"), indent)}.join("\\n")`;
  }
  if (typeof value !== "object") return inline(value);
  if (!isList(value)) return block(value, indent);
  return `[\n${value.map((item) => lineOf("", item, indent + INDENT)).join("")}${indent}]`;
}

function membersOf(props: DraftProps): [prop: string, value: DraftValue][] {
  return Object.entries(props).filter((member): member is [string, DraftValue] => member[1] !== undefined);
}

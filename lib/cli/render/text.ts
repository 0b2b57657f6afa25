import { styleText } from "node:util";

export type Tone = "bold" | "dim" | "red" | "green" | "yellow" | "cyan";

/** One line of output. Renderers build these, and only `print` turns them into terminal text. */
export interface Line {
  readonly text: string;
  readonly tone?: Tone;
}

export const line = (text: string, tone?: Tone): Line => ({ text, tone });

export const BLANK = line("");

const NAMED_ESCAPES: Readonly<Record<string, string>> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** Spells out whatever could move the cursor, start an escape sequence, forge a line or reverse the text. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu,
    (character) => NAMED_ESCAPES[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export function print(lines: readonly Line[], { color = false } = {}): string {
  const paint = ({ text, tone }: Line): string => {
    const safe = printable(text).trimEnd();
    return color && tone ? styleText(tone, safe, { validateStream: false }) : safe;
  };
  return lines.map((each) => `${paint(each)}\n`).join("");
}

export const indent = (lines: readonly Line[], width = 2): Line[] =>
  lines.map(({ text, tone }) => line(" ".repeat(width) + text, tone));

/** Joins the sections that have any lines, with a blank line between them. */
export function paragraphs(sections: readonly (readonly Line[])[]): Line[] {
  return sections.flatMap((section) => (section.length > 0 ? [BLANK, ...section] : [])).slice(1);
}

export interface Row {
  readonly cells: readonly (string | undefined)[];
  readonly tone?: Tone;
}

/** Aligns the columns, and drops those that are empty in every row. A row's last cell widens no column. */
export function table(rows: readonly Row[]): Line[] {
  const grid = rows.map(({ cells }) => cells.map((cell) => printable(cell ?? "")));
  const widths: number[] = [];
  for (const cells of grid) {
    for (const [column, cell] of cells.slice(0, -1).entries()) {
      widths[column] = Math.max(widths[column] ?? 0, cell.length);
    }
  }
  return grid.map((cells, index) => {
    const padded = cells.map((cell, column) => cell.padEnd(widths[column] ?? 0));
    return line(padded.filter((cell) => cell !== "").join("  "), rows[index]?.tone);
  });
}

export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** `3 VMs`, or `3 resources` if any is of another kind. */
export const countOf = (resources: readonly { readonly kind: string }[]): string =>
  plural(resources.length, resources.every(({ kind }) => kind === "vm") ? "VM" : "resource");

/** `a, b, c and 7 more`. */
export function abridge(names: readonly string[], limit = 5): string {
  if (names.length <= limit + 1) return names.join(", ");
  return `${names.slice(0, limit).join(", ")} and ${names.length - limit} more`;
}

export function listKeys(resources: readonly { readonly key: string }[], limit?: number): string {
  const keys = resources.map(({ key }) => key);
  return abridge(keys, limit);
}

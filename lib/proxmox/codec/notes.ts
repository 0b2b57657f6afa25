import type { VmRecord } from "../../kinds/guest/record";
import { decodeRecord, encodeRecord, type RecordReading } from "../../kinds/guest/record-format";
import { textDigest } from "../../spec/digest";

/*
 * A VM's description holds three things: our record on a line that the web UI hides, the stack's
 * `description`, and whatever people add. The record keeps the length and hash of the stack's text,
 * which is how we replace it and nothing else.
 */

export const DESCRIPTION_LIMIT = 8192;

/** To the end of the line if the comment is not closed, so that a record that was cut short reads as damaged. */
const RECORD_LINE = /<!--\s*slotwise\s*([{["][^\n]*?)[ \t]*(?:-->|(?=\r?\n)|$)(?:\r?\n)?/g;

export interface Notes extends RecordReading {
  /** Everything but the record. */
  readonly text: string;
}

/** People move and paste Notes, so the record may be anywhere, and beside another VM's. */
export function parseNotes(description: string, vmid: string): Notes {
  const lines = [...description.matchAll(RECORD_LINE)].map((match) => ({
    match,
    reading: decodeRecord(match[1] ?? ""),
  }));
  const first = lines[0];
  const ours = first?.reading.record
    ? (lines.find(({ reading }) => reading.record?.id === vmid) ?? first)
    : first;
  if (!ours) return { text: description.trimEnd() };
  const { index, 0: line } = ours.match;
  return {
    ...ours.reading,
    text: (description.slice(0, index) + description.slice(index + line.length)).trimEnd(),
  };
}

export function printNotes(record: VmRecord, text: string): string {
  const json = encodeRecord(record).replaceAll(">", "\\u003e");
  return `<!-- slotwise ${json} -->\n${text}`.trimEnd();
}

/** As Proxmox and its web UI store it. */
export const storedForm = (text: string): string => text.replaceAll("\r\n", "\n").trimEnd();

export const markOf = (text: string): string => `${text.length}:${textDigest(text)}`;

/** The stack's own text, which starts at the start of some line, and the notes that are left without it. */
export function splitMarked(text: string, mark: string | undefined): { marked?: string; rest: string } {
  if (mark === undefined) return { rest: text };
  const length = Number.parseInt(mark, 10);
  for (const { index } of text.matchAll(/^/gm)) {
    const marked = text.slice(index, index + length);
    if (markOf(marked) !== mark) continue;
    const rest = text.slice(0, index) + text.slice(index + length).replace(/^\n+/, "");
    return { marked, rest: rest.trimEnd() };
  }
  return { rest: text };
}

/** Puts `next` in the place of the marked text, or above the notes of others. */
export function replaceMarked(text: string, mark: string | undefined, next: string | undefined): string {
  const { marked, rest } = splitMarked(text, mark);
  if (next === undefined) return rest;
  const others = marked === undefined ? splitMarked(text, markOf(next)).rest : rest;
  return others === "" ? next : `${next}\n\n${others}`;
}

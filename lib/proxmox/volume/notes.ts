import * as z from "zod";
import type { VolumeRecord } from "../../kinds/volume/model";
import type { Finding } from "../../spec/diagnostic";
import { parseJson } from "../../spec/json";

/* A holder's record is a line of its description, which no release takes for a VM's. */

const VERSION = 1;
const RECORD_LINE = /<!--\s*slotwise-volume\b([^\n]*?)(?:-->|(?=\r?\n)|$)(?:\r?\n)?/;

export const HOLDER_NOTES =
  "This VM only holds a slotwise Volume, which is filed under its vmid. Never start or remove it, and keep these Notes.";

const text = z.string().optional();
const flag = z.boolean().optional();
const schema = z.looseObject({
  v: z.literal(VERSION),
  project: z.string(),
  owner: z.string(),
  key: z.string(),
  id: z.string(),
  incarnation: text,
  serial: z.string().regex(/^[\da-f]{14}$/),
  volume: text,
  node: text,
  sizeBytes: z.number().optional(),
  isNew: flag,
  preventDestroy: flag,
  revision: text,
  user: text,
  claim: text,
  erasing: flag,
});

export interface HolderNotes {
  /** Everything but the record. */
  readonly notes: string;
  readonly record?: VolumeRecord;
  readonly damage?: Finding;
}

export const RESTORE_NOTES = "Restore its Notes, from a backup or from /etc/pve on a copy.";

export function parseHolderNotes(description: string): HolderNotes {
  const [line, json] = RECORD_LINE.exec(description) ?? [];
  if (line === undefined) return { notes: description };
  const notes = description.replace(RECORD_LINE, "").trimEnd();
  const stored = parseJson(json ?? "");
  const { data } = schema.safeParse(stored);
  if (data) {
    const { v: _version, ...record } = data;
    return { notes, record };
  }
  const damage: Finding = z.object({ v: z.number().gt(VERSION) }).safeParse(stored).success
    ? {
        code: "record-too-new",
        summary: "Its record was written by a newer slotwise.",
        fix: "Upgrade slotwise.",
      }
    : { code: "record-damaged", summary: "The record in its holder's Notes is damaged.", fix: RESTORE_NOTES };
  return { notes, damage };
}

export function printHolderNotes(record: VolumeRecord, notes: string): string {
  const json = JSON.stringify({ v: VERSION, ...record }).replaceAll(">", "\\u003e");
  return `<!-- slotwise-volume ${json} -->\n${notes}`.trimEnd();
}

/** Why the VM kind may do nothing with a VM that has this description. */
export function holderFinding(description: string): Finding | undefined {
  if (!RECORD_LINE.test(description)) return undefined;
  const { key } = parseHolderNotes(description).record ?? {};
  const summary = `It only holds ${key === undefined ? "a Volume" : `the Volume "${key}"`}, and is no VM to manage.`;
  const fix =
    "Give a VM another name or vmid. A Volume is found again by its key, and taken from another owner by `adopt`.";
  return { code: "holds-volume", summary, fix };
}

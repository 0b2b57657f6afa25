import * as z from "zod";
import type { Finding } from "../../spec/diagnostic";
import type { SettingsRecord } from "./model";

/* A settings object's record stands at the end of its comment, on one line. */

const VERSION = 1;
const STAMP = /^(.*?) ?slotwise:(\{"v":\d.*)$/s;

const schema = z.looseObject({
  v: z.literal(VERSION),
  project: z.string(),
  owner: z.string(),
  key: z.string(),
  id: z.string(),
  incarnation: z.string().optional(),
  managed: z.array(z.string()).default([]),
  preventDestroy: z.boolean().optional(),
  seen: z.string().optional(),
  revision: z.string().optional(),
});

export interface Stamped {
  /** The comment without the record. */
  readonly text: string;
  readonly record?: SettingsRecord;
  readonly damage?: Finding;
}

export function parseStamped(comment: string): Stamped {
  const [, text = comment, json] = STAMP.exec(comment) ?? [];
  if (json === undefined) return { text };
  if (!json.startsWith(`{"v":${VERSION},`)) {
    const summary = "Its record was written by a newer slotwise.";
    return { text, damage: { code: "record-too-new", summary, fix: "Upgrade slotwise." } };
  }
  const end = json.lastIndexOf("}") + 1;
  try {
    const { v: _version, ...record } = schema.parse(JSON.parse(json.slice(0, end)));
    return { text: text + json.slice(end), record };
  } catch {
    const fix = "Delete it from the comment, and take the object over again with `adopt: true`.";
    return {
      text,
      damage: { code: "record-damaged", summary: "The record in its comment is damaged.", fix },
    };
  }
}

/** `stored` gives the fields that a later release has added. */
export function printStamped(text: string, record: SettingsRecord, stored?: SettingsRecord): string {
  const managed = record.managed.length > 0 ? record.managed : undefined;
  return `${text} slotwise:${JSON.stringify({ v: VERSION, ...stored, ...record, managed })}`.trimStart();
}

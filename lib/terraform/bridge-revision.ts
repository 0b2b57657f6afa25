import { deflateRawSync, inflateRawSync } from "node:zlib";

/*
 * What a record keeps of the last change that Terraform made to it: `ID:ACTION:HAZARDS:LINES`. Terraform's resource
 * for it shows the same before and after that change, so the next plan is empty. The engine only carries the text.
 */

/** As attributes of a Terraform resource, which are all strings. */
export interface LastChange {
  readonly revision: string;
  readonly action: string;
  /** With commas between. */
  readonly hazards: string;
  /** One on each line. */
  readonly changes: string;
}

/** Every record of a large stack is read at each plan. */
const LONGEST = 1200;
/** Anyone who can edit a record could otherwise make it unpack to any size. */
const LONGEST_UNPACKED = 64_000;

/** The time, so that a later one sorts later. */
export const newRevisionId = (): string => Date.now().toString(36);

export const revisionId = (stored: string): string => stored.replace(/:.*/s, "");

/** Packed, since comments are short and not all of them take any text. Lines give way from the end. */
export function writeRevision({ revision, action, hazards, changes }: LastChange, room = LONGEST): string {
  const head = [revision, action, hazards].join(":");
  const lines = changes.split("\n").filter(Boolean);
  for (let count = lines.length; count > 0; count = Math.floor(count * 0.9)) {
    const rest = count < lines.length ? [`and ${lines.length - count} more`] : [];
    const text = [...lines.slice(0, count), ...rest].join("\n");
    const whole = `${head}:${deflateRawSync(text).toString("base64url")}`;
    if (whole.length <= Math.min(room, LONGEST) && Buffer.byteLength(text) <= LONGEST_UNPACKED) return whole;
  }
  return head.replace(/:$/, "");
}

/** The first release kept only the id, and the direct route keeps nothing. */
export function readRevision(stored = ""): LastChange {
  const [revision = "", action = "none", hazards = "", packed] = stored.split(":");
  return { revision, action, hazards, changes: packed ? unpack(packed) : "" };
}

function unpack(packed: string): string {
  try {
    return inflateRawSync(Buffer.from(packed, "base64url"), { maxOutputLength: LONGEST_UNPACKED }).toString();
  } catch {
    // It was edited by hand, and only ever served people.
    return "";
  }
}

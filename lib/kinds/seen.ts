import { createHash } from "node:crypto";

/*
 * Tells a change made outside slotwise from an edit of the stack. A record's `seen` has a short digest of each thing
 * that the stack stated when it was last applied. A step towards one of those undoes someone else's change. It only
 * labels steps, so a collision does no harm.
 */

const DIGITS = 3;

export const seenAs = (about: string, value: unknown): string =>
  createHash("sha1")
    .update(JSON.stringify([about, value]))
    .digest("base64")
    .slice(0, DIGITS);

export const entriesIn = (seen: string): string[] => seen.match(new RegExp(`.{${DIGITS}}`, "g")) ?? [];

import { createHash } from "node:crypto";

/** Addresses and the lock hold these, so a value's digest must never change. */
export function digestOf(value: unknown, digits = 8): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, digits);
}

import { createHash } from "node:crypto";

/* Records, names, addresses and the lock hold these, so the digest of a value must never change. */

export const textDigest = (text: string, digits = 8): string =>
  createHash("sha256").update(text).digest("hex").slice(0, digits);

export const digestOf = (value: unknown, digits?: number): string =>
  textDigest(JSON.stringify(value), digits);

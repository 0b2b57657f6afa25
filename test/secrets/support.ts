import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Secret } from "slotwise";
import { scratchDir } from "../constructs/support";

/** A password manager: its command prints what was stored last, and counts its runs. */
export function vault(value: string) {
  const [file, log] = ["value", "log"].map((name) => join(scratchDir(), name));
  const command = ["sh", "-c", 'printf x >> "$1"; cat "$0"', file, log];
  const store = (text: string) => writeFileSync(file, `${text}\n`);
  store(value);
  return {
    command,
    store,
    secret: (options = {}) => Secret.fromCommand(command, options),
    runs: () => (existsSync(log) ? readFileSync(log).length : 0),
  };
}

export const spellingsOf = (value: string) => [
  value,
  Buffer.from(value).toString("base64"),
  createHash("sha256").update(value).digest("hex").slice(0, 8),
];

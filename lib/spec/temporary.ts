import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf, SlotwiseError } from "./diagnostic";

/** Runs file operations in the temporary folder, and turns their failure into a message about it. */
export function writingTemporary<Value>(write: () => Value): Value {
  try {
    return write();
  } catch (cause) {
    const summary = `The temporary folder ${tmpdir()} cannot be written: ${messageOf(cause)}.`;
    const fix = "Set TMPDIR to a folder that exists, is writable and has room.";
    throw new SlotwiseError({ code: "write-failed", summary, fix }, { cause });
  }
}

export const makeTemporaryFolder = (): string =>
  writingTemporary(() => mkdtempSync(join(tmpdir(), "slotwise-")));

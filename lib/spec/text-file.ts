import { SlotwiseError } from "./diagnostic";
import { readBytes } from "./streams";
import { decodeText } from "./text-encoding";

/** Reads a file that a user may have saved. A bad encoding is a `SlotwiseError`; other errors are Node's own. */
export function readTextFile(path: string): string {
  return textOfFile(path, readBytes(path));
}

export function textOfFile(path: string, bytes: Uint8Array): string {
  const text = decodeText(bytes);
  if (typeof text === "string") return text;
  const { problem, fix } = text;
  throw new SlotwiseError({ code: "file-encoding", summary: `The file ${path} ${problem}.`, fix });
}

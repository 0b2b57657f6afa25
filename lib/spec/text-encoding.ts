/* Text as editors and shells save it. What cannot be read with certainty is refused, and never guessed at. */

/** Why some bytes are no text. `problem` continues "The file …", and quotes nothing, since it may be secret. */
export interface EncodingProblem {
  readonly problem: string;
  readonly fix: string;
}

const SAVE_AS_UTF8 = "Save it as UTF-8.";

/** What a decoder puts in place of bytes that it cannot read. */
export const REPLACEMENT = "\uFFFD";

/** No text has these, and UTF-16 that is taken for UTF-8 is full of them. ESC does occur, in banners. */
// oxlint-disable-next-line no-control-regex
const CONTROLS = /[\0-\x08\x0E-\x1A\x1C-\x1F]/;

/** Reads UTF-8 and UTF-16, less any byte-order mark. */
export function decodeText(bytes: Uint8Array): string | EncodingProblem {
  const encoding = utf16Of(bytes) ?? "utf-8";
  const text = new TextDecoder(encoding).decode(bytes);
  if (CONTROLS.test(text)) {
    const problem = "holds control characters, as a binary file does, or one in UTF-16 or UTF-32";
    return { problem, fix: SAVE_AS_UTF8 };
  }
  const line = lineOfLoss(text);
  if (line === undefined) return text;
  const problem =
    encoding === "utf-8"
      ? `is not valid UTF-8 at line ${line}, as happens when it is saved as Latin-1 or "ANSI"`
      : `starts as UTF-16, and is not valid UTF-16 at line ${line}`;
  return { problem, fix: SAVE_AS_UTF8 };
}

/** The first line where a character was lost in decoding. */
export function lineOfLoss(text: string): number | undefined {
  const at = text.indexOf(REPLACEMENT);
  return at === -1 ? undefined : text.slice(0, at).split("\n").length;
}

/** Without a byte-order mark, only text in which every other byte is zero is sure to be UTF-16. */
function utf16Of(bytes: Uint8Array): "utf-16le" | "utf-16be" | undefined {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16le";
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return "utf-16be";
  if (bytes.length % 2 === 1) return undefined;
  const isZeroAt = (parity: number): boolean => bytes.every((byte, at) => at % 2 !== parity || byte === 0);
  return isZeroAt(1) ? "utf-16le" : isZeroAt(0) ? "utf-16be" : undefined;
}

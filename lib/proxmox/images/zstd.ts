import { Decompress } from "fzstd";
import { formatSize, MiB } from "../../spec/size";
import type { LocalFile } from "./local-file";

/** The decoder unpacks all that it is given at once, and four bytes can stand for 128K. */
const SLICE_BYTES = 256;

/** Beyond this the decoder may give wrong bytes without a word, as it verifies no checksum. */
const MAX_WINDOW_BYTES = 32 * MiB;

const FRAME_MAGIC = 0xfd2fb528;
const LONGEST_HEADER = 18;

export async function* unpackZstd(file: LocalFile): AsyncGenerator<Uint8Array> {
  if (windowBytes(await file.read(0, LONGEST_HEADER)) > MAX_WINDOW_BYTES) {
    throw new Error(
      `it was packed with --long or --ultra, for a window over ${formatSize(MAX_WINDOW_BYTES)}`,
    );
  }
  const blocks: Uint8Array[] = [];
  const decoder = new Decompress((block) => blocks.push(block));
  for await (const chunk of file.chunks()) {
    for (let offset = 0; offset < chunk.length; offset += SLICE_BYTES) {
      decoder.push(chunk.subarray(offset, offset + SLICE_BYTES));
      if (blocks.length > 0) yield* blocks.splice(0);
    }
  }
  decoder.push(new Uint8Array(), true);
  yield* blocks;
}

/** RFC 8878, section 3.1.1.1. */
function windowBytes(header: Buffer): number {
  if (header.length < LONGEST_HEADER || header.readUInt32LE(0) !== FRAME_MAGIC) return 0;
  const flags = header.readUInt8(4);
  const isSingleSegment = (flags & 0x20) !== 0;
  if (!isSingleSegment) return 2 ** (10 + (header.readUInt8(5) >> 3));
  // The window is then the whole content, whose size field is 1, 2, 4 or 8 bytes wide.
  const sizeField = flags >> 6;
  return sizeField === 3 ? Infinity : header.readUIntLE(5, 2 ** sizeField);
}

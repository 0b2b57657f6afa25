import { ZSTDDecoder } from "zstddec/stream";
import { KiB } from "../../spec/size";
import type { FileReader } from "./local-file";

const READ_BYTES = 256 * KiB;
const SLICE_BYTES = 8 * KiB;
const SHORTEST_FRAME_BYTES = 8;

/**
 * zstddec is libzstd, which verifies checksums, but it answers an error by trying again, with an empty block each
 * time. A sound file gives one only at the end of a frame or a slice, so more than fit in a slice mean an error.
 */
const MOST_EMPTY_BLOCKS = SLICE_BYTES / SHORTEST_FRAME_BYTES + 2;

export async function* unpackZstd(file: FileReader): AsyncGenerator<Uint8Array> {
  const decoder = new ZSTDDecoder();
  await decoder.init();
  const slices: Uint8Array[] = [];
  let emptyBlocks = 0;
  function* takeSlices(): Generator<Uint8Array> {
    for (let slice = slices.shift(); slice; slice = slices.shift()) {
      emptyBlocks = 0;
      yield slice;
    }
  }

  let position = 0;
  // The decoder cannot wait for input, so more is read as soon as it has taken the last slice.
  const readMore = async (): Promise<void> => {
    const bytes = await file.read(position, READ_BYTES);
    position += bytes.length;
    for (let at = 0; at < bytes.length; at += SLICE_BYTES) slices.push(bytes.subarray(at, at + SLICE_BYTES));
  };

  await readMore();
  for (const block of decoder.decodeStreaming(takeSlices())) {
    if (block.length > 0) yield block;
    else if (++emptyBlocks > MOST_EMPTY_BLOCKS) throw new Error("it is damaged, or its window is over 128M");
    if (slices.length === 0) await readMore();
  }
}

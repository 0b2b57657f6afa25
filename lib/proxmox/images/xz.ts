import { ReadableStream } from "node:stream/web";
import { XzReadableStream } from "xz-decompress";
import type { FileReader } from "./local-file";

const HEADER_BYTES = 12;
const FOOTER_BYTES = 12;
const MAX_INDEX_BYTES = 2 ** 24;

/** The decoder stops, in silence, after one stream, and a file may join several. So each is fed to it in turn. */
export async function* unpackXz(file: FileReader): AsyncGenerator<Uint8Array> {
  for (const { start, end } of await findStreams(file)) {
    yield* new XzReadableStream(ReadableStream.from(file.chunks(start, end)));
  }
}

export async function unpackedSize(file: FileReader): Promise<number> {
  return (await findStreams(file)).reduce((sum, { unpacked }) => sum + unpacked, 0);
}

/** From the back: each stream ends in a footer that leads to an index, which gives the size of its blocks. */
async function findStreams(file: FileReader): Promise<{ start: number; end: number; unpacked: number }[]> {
  const streams = [];
  for (let end = file.size; end > 0;) {
    const footer = await file.read(checked(end - FOOTER_BYTES), FOOTER_BYTES);
    const isPadding = footer.readUInt32LE(8) === 0;
    if (isPadding) {
      end -= 4;
      continue;
    }
    const indexBytes = (footer.readUInt32LE(4) + 1) * 4;
    if (footer.toString("latin1", 10) !== "YZ" || indexBytes > MAX_INDEX_BYTES) throw damaged();
    const indexStart = checked(end - FOOTER_BYTES - indexBytes);
    const { packed, unpacked } = blockBytes(await file.read(indexStart, indexBytes));
    const start = checked(indexStart - packed - HEADER_BYTES);
    streams.unshift({ start, end, unpacked });
    end = start;
  }
  return streams;
}

function blockBytes(index: Buffer): { packed: number; unpacked: number } {
  let offset = 1;
  const nextNumber = (): number => {
    for (let value = 0, weight = 1; ; weight *= 128) {
      const byte = index[offset++];
      if (byte === undefined) throw damaged();
      value += (byte & 127) * weight;
      if (byte < 128) return value;
    }
  };
  const total = { packed: 0, unpacked: 0 };
  for (let blocks = nextNumber(); blocks > 0; blocks--) {
    total.packed += Math.ceil(nextNumber() / 4) * 4;
    total.unpacked += nextNumber();
  }
  return total;
}

function checked(position: number): number {
  if (position >= 0) return position;
  throw damaged();
}

function damaged(): Error {
  return new Error("its end is missing or damaged");
}

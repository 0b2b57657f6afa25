import { MiB } from "../../spec/size";
import { Bits, damaged, unpackBlock } from "./bzip2-block";
import { type FileReader, isAllZero } from "./local-file";

/* Node has no bzip2, and the packages that have it hold a whole file or block the process until its end. */

const BLOCK_SIGNATURE = 0x314159265359;
const END_SIGNATURE = 0x177245385090;
const BYTES_FOR_EACH_LEVEL = 100_000;

/** 900,000 codes of 20 bits, and their tables. */
const LARGEST_BLOCK_BYTES = 3 * MiB;
const WINDOW_BYTES = 8 * MiB;

/** The part of the file that is being read. */
class Window {
  private bits = new Bits(new Uint8Array());
  private start = 0;

  constructor(private readonly file: FileReader) {}

  /** Of the byte that holds the next bit. */
  get offset(): number {
    return this.start + (this.bits.position >>> 3);
  }

  /** With a whole block ahead, since the decoder cannot wait for input. */
  async filled(): Promise<Bits> {
    const { offset, file } = this;
    if (this.start + this.bits.bytes.length < Math.min(offset + LARGEST_BLOCK_BYTES, file.size)) {
      const taken = this.bits.position & 7;
      this.bits = new Bits(await file.read(offset, WINDOW_BYTES));
      this.bits.skip(taken);
      this.start = offset;
    }
    return this.bits;
  }
}

/** A file may join several streams, as pbzip2 and lbzip2 make it. */
export async function* unpackBzip2(file: FileReader): AsyncGenerator<Uint8Array> {
  const window = new Window(file);
  const room = new Uint32Array(9 * BYTES_FOR_EACH_LEVEL);
  for (let bits = await window.filled(); bits.peek(8) !== 0; bits = await window.filled()) {
    const header = String.fromCodePoint(bits.take(8), bits.take(8), bits.take(8), bits.take(8));
    if (!/^BZh[1-9]$/.test(header)) throw otherData();
    yield* unpackStream(window, room.subarray(0, Number(header.at(-1)) * BYTES_FOR_EACH_LEVEL));
  }
  for await (const rest of file.chunks(window.offset)) if (!isAllZero(rest)) throw otherData();
}

const otherData = (): Error => new Error("it has other data after its end");

async function* unpackStream(window: Window, room: Uint32Array): AsyncGenerator<Uint8Array> {
  for (let combined = 0; ;) {
    const bits = await window.filled();
    const signature = bits.take(24) * 2 ** 24 + bits.take(24);
    if (signature === END_SIGNATURE) {
      if (bits.takeChecksum() !== combined) throw new Error("it fails its checksum");
      return bits.skip(-bits.position & 7);
    }
    if (signature !== BLOCK_SIGNATURE) throw damaged();
    combined = ((combined << 1) | (combined >>> 31)) ^ (yield* unpackBlock(bits, room));
  }
}

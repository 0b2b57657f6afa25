import { KiB } from "../../spec/size";

/* One block of bzip2: Huffman codes, then move-to-front, the Burrows-Wheeler transform, and runs of a byte. */

const LONGEST_CODE = 20;
const SYMBOLS_IN_GROUP = 50;
const CHUNK_BYTES = 256 * KiB;
const LONGEST_RUN = 255;

export const damaged = (): Error => new Error("it is damaged");

export class Bits {
  /** In bits. */
  position = 0;

  constructor(readonly bytes: Uint8Array) {}

  /** Up to 24 bits. Those past the end are zero. */
  peek(count: number): number {
    const { bytes, position } = this;
    const at = position >>> 3;
    const high = ((bytes[at] ?? 0) << 24) | ((bytes[at + 1] ?? 0) << 16);
    return ((high | ((bytes[at + 2] ?? 0) << 8) | (bytes[at + 3] ?? 0)) << (position & 7)) >>> (32 - count);
  }

  skip(count: number): void {
    this.position += count;
    if (this.position > this.bytes.length * 8) throw new Error("its end is missing");
  }

  take(count: number): number {
    const value = this.peek(count);
    this.skip(count);
    return value;
  }

  takeChecksum(): number {
    return (this.take(16) << 16) | this.take(16);
  }
}

/** A canonical Huffman code. */
class Code {
  /** By length: where its codes end, padded to the longest, and what turns one of them into an index of `symbols`. */
  private readonly ends = new Int32Array(LONGEST_CODE + 1);
  private readonly offsets = new Int32Array(LONGEST_CODE + 1);
  private readonly symbols: number[] = [];

  constructor(bits: Bits, count: number) {
    let current = bits.take(5);
    const lengths = Array.from({ length: count }, () => {
      while (bits.take(1)) current += bits.take(1) ? -1 : 1;
      if (current < 1 || current > LONGEST_CODE) throw damaged();
      return current;
    });
    for (let length = 1, code = 0; length <= LONGEST_CODE; length++, code *= 2) {
      this.offsets[length] = this.symbols.length - code;
      for (const [symbol, each] of lengths.entries()) {
        if (each !== length) continue;
        this.symbols.push(symbol);
        code++;
      }
      this.ends[length] = code << (LONGEST_CODE - length);
    }
  }

  read(bits: Bits): number {
    const ahead = bits.peek(LONGEST_CODE);
    let length = 1;
    while (ahead >= (this.ends[length] ?? Infinity)) length++;
    const symbol = this.symbols[(ahead >>> (LONGEST_CODE - length)) + (this.offsets[length] ?? NaN)];
    if (symbol === undefined) throw damaged();
    bits.skip(length);
    return symbol;
  }
}

function moveToFront(list: Uint8Array, index: number): number {
  const value = list[index];
  if (value === undefined) throw damaged();
  if (index > 16) list.copyWithin(1, 0, index);
  else for (let at = index; at > 0; at--) list[at] = list[at - 1] ?? 0;
  return (list[0] = value);
}

/** The byte values that occur. */
function readAlphabet(bits: Bits): Uint8Array {
  const setBits = (): number[] => Array.from({ length: 16 }, (_, index) => index).filter(() => bits.take(1));
  return Uint8Array.from(setBits().flatMap((high) => setBits().map((low) => high * 16 + low)));
}

/** The code of each group of symbols. */
function readCodes(bits: Bits, symbolCount: number): (Code | undefined)[] {
  const order = Uint8Array.from({ length: bits.take(3) }, (_, index) => index);
  const selectors = Array.from({ length: bits.take(15) }, () => {
    let index = 0;
    while (bits.take(1)) index++;
    return moveToFront(order, index);
  });
  const codes = Array.from(order, () => new Code(bits, symbolCount));
  return selectors.map((selector) => codes[selector]);
}

/** Puts the transformed bytes at the start of `room`, and returns that part. */
function readTransformed(bits: Bits, room: Uint32Array): Uint32Array {
  const alphabet = readAlphabet(bits);
  const codes = readCodes(bits, alphabet.length + 2);
  let length = 0;
  for (let index = 0, weight = 1; ; index++) {
    const symbol = codes[Math.floor(index / SYMBOLS_IN_GROUP)]?.read(bits);
    if (symbol === alphabet.length + 1) return room.subarray(0, length);
    if (symbol === undefined) throw damaged();
    // The first two symbols are the digits, 1 and 2, of how often the last byte repeats.
    const count = symbol < 2 ? weight * (symbol + 1) : 1;
    if (length + count > room.length) throw damaged();
    const byte = moveToFront(alphabet, Math.max(symbol - 1, 0));
    for (const end = length + count; length < end;) room[length++] = byte;
    weight = symbol < 2 ? weight * 2 : 1;
  }
}

/** Above each byte goes the place of the one that follows it. */
function link(block: Uint32Array): void {
  const starts = new Uint32Array(257);
  for (const byte of block) starts[byte + 1] = (starts[byte + 1] ?? 0) + 1;
  for (let byte = 1; byte < 256; byte++) starts[byte] = (starts[byte] ?? 0) + (starts[byte - 1] ?? 0);
  for (let index = 0; index < block.length; index++) {
    const byte = (block[index] ?? 0) & 255;
    const place = starts[byte] ?? 0;
    starts[byte] = place + 1;
    block[place] = (block[place] ?? 0) | (index << 8);
  }
}

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 24;
  for (let bit = 0; bit < 8; bit++) crc = (crc << 1) ^ (crc < 0 ? 0x04c11db7 : 0);
  return crc;
});

function updatedCrc(start: number, bytes: Uint8Array): number {
  let crc = start;
  for (let at = 0; at < bytes.length; at++)
    crc = (crc << 8) ^ (CRC_TABLE[(crc >>> 24) ^ (bytes[at] ?? 0)] ?? 0);
  return crc;
}

/** Follows the links. After four equal bytes comes the number of further ones. */
class Expander {
  private link: number;
  private last = -1;
  private repeats = 0;
  left: number;

  constructor(
    private readonly block: Uint32Array,
    origin: number,
  ) {
    this.link = block[origin] ?? 0;
    this.left = block.length;
  }

  nextChunk(): Buffer {
    const chunk = Buffer.allocUnsafe(CHUNK_BYTES + LONGEST_RUN);
    let length = 0;
    for (; this.left > 0 && length < CHUNK_BYTES; this.left--) {
      this.link = this.block[this.link >>> 8] ?? 0;
      const byte = this.link & 255;
      if (this.repeats === 4) {
        chunk.fill(this.last, length, (length += byte));
        this.repeats = 0;
      } else {
        this.repeats = byte === this.last ? this.repeats + 1 : 1;
        chunk[length++] = this.last = byte;
      }
    }
    return chunk.subarray(0, length);
  }
}

/** Reads what follows a block's signature, and returns its checksum. `room` is as large as a block may be. */
export function* unpackBlock(bits: Bits, room: Uint32Array): Generator<Uint8Array, number> {
  const checksum = bits.takeChecksum();
  if (bits.take(1)) throw new Error("it is damaged, or has the randomised blocks of a very old bzip2");
  const origin = bits.take(24);
  const block = readTransformed(bits, room);
  if (origin >= block.length) throw damaged();
  link(block);

  let crc = -1;
  for (const expander = new Expander(block, origin); expander.left > 0;) {
    const chunk = expander.nextChunk();
    crc = updatedCrc(crc, chunk);
    yield chunk;
  }
  if (~crc !== checksum) throw new Error("a block fails its checksum");
  return checksum;
}

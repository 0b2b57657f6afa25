import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { LocalFile } from "../../../lib/proxmox/images/local-file";
import { type Compression, compressionOf } from "../../../lib/proxmox/images/sniff";
import { unpack } from "../../../lib/proxmox/images/unpack";
import { KiB } from "../../../lib/spec/size";
import { BLOCKS_BZ2, LONG_WINDOW_ZST, PACKED, RAW, sha256, XZ_BY_CHECK } from "./samples";

const REFUSED = "refused";
const WHOLE = sha256(RAW);
const TWICE = sha256(Buffer.concat([RAW, RAW]));

/** The checksum of what the parts, joined, unpack to. */
async function outcome(compression: Compression, ...parts: Buffer[]): Promise<string> {
  const file = await LocalFile.temporary(parts);
  const hash = createHash("sha256");
  try {
    for await (const chunk of unpack(file, compression)) hash.update(chunk);
    return hash.digest("hex");
  } catch {
    return REFUSED;
  } finally {
    await file.close();
  }
}

function withByte(bytes: Buffer, position: number, value: number): Buffer {
  const copy = Buffer.from(bytes);
  copy[position] = value;
  return copy;
}

/** All of the header and the trailer, and some of what is between. */
const isSampled = (position: number, { length }: Buffer): boolean =>
  position < 40 || position >= length - 40 || position % 23 === 0;

/** The places at which a flipped bit gives other contents, and no error. */
async function unnoticedFlips(compression: Compression, packed: Buffer): Promise<number[]> {
  const unnoticed: number[] = [];
  for (const [position, byte] of packed.entries()) {
    if (!isSampled(position, packed)) continue;
    const result = await outcome(compression, withByte(packed, position, byte ^ (1 << (position % 8))));
    if (result !== REFUSED && result !== WHOLE) unnoticed.push(position);
  }
  return unnoticed;
}

function skippableFrame(size: number, variant = 0): Buffer {
  const frame = Buffer.alloc(8 + size, "x");
  frame.writeUInt32LE(0x184d2a50 + variant, 0);
  frame.writeUInt32LE(size, 4);
  return frame;
}

describe.each(["gz", "bz2", "xz", "zst"] as const)("%s", (compression) => {
  const packed = PACKED[compression];

  it("is refused wherever it is cut off, also in a second stream", async () => {
    for (let length = 1; length < packed.length; length++) {
      if (!isSampled(length, packed)) continue;
      const start = packed.subarray(0, length);
      expect(await outcome(compression, start), `at ${length}`).toBe(REFUSED);
      if (length < 24) expect(await outcome(compression, packed, start), `at ${length}`).toBe(REFUSED);
    }
  });

  it("never unpacks to other bytes after a flipped bit", async () => {
    expect(await unnoticedFlips(compression, packed)).toEqual([]);
  });

  it("is unpacked through every stream, also side by side", async () => {
    const both = [outcome(compression, packed, packed), outcome(compression, packed)];
    expect(await Promise.all(both)).toEqual([TWICE, WHOLE]);
  });

  it.each(["x", "some garbage", "\0\0\0\0more"])("is refused with %j after it", async (garbage) => {
    expect(await outcome(compression, packed, Buffer.from(garbage))).toBe(REFUSED);
  });

  it("is refused if the start of a second stream is blanked", async () => {
    expect(await outcome(compression, packed, withByte(packed, 0, 0))).toBe(REFUSED);
  });
});

it.each(["gz", "xz"] as const)("%s may be padded with zeros", async (compression) => {
  expect(await outcome(compression, PACKED[compression], Buffer.alloc(512))).toBe(WHOLE);
});

it("gz is refused with garbage far behind its padding", async () => {
  expect(await outcome("gz", gzipSync("disk"), Buffer.alloc(900 * KiB), Buffer.from("x"))).toBe(REFUSED);
});

it("xz has a CRC32 verified too, and is refused if its check cannot be verified", async () => {
  expect(await outcome("xz", XZ_BY_CHECK.crc32)).toBe(WHOLE);
  expect(await unnoticedFlips("xz", XZ_BY_CHECK.crc32)).toEqual([]);
  expect(await outcome("xz", XZ_BY_CHECK.sha256)).toBe(REFUSED);
});

describe("zst", () => {
  const { zst } = PACKED;

  it("may have skippable frames of any size and number, anywhere", async () => {
    const many = Array.from({ length: 5000 }, () => skippableFrame(0));
    const parts = [skippableFrame(4, 15), zst, Buffer.concat(many), zst, skippableFrame(600 * KiB)];
    expect(compressionOf(parts[0])).toBe("zst");
    expect(await outcome("zst", ...parts)).toBe(TWICE);
  });

  it("is refused if it ends inside a skippable frame", async () => {
    expect(await outcome("zst", zst, skippableFrame(100).subarray(0, 50))).toBe(REFUSED);
  });

  it("has its checksum verified wherever a read ends", async () => {
    const wrong = withByte(zst, zst.length - 1, 0);
    for (let inFirstRead = 0; inFirstRead <= zst.length; inFirstRead++) {
      const filler = skippableFrame(256 * KiB - 8 - inFirstRead);
      expect(await outcome("zst", filler, zst, zst)).toBe(TWICE);
      expect(await outcome("zst", filler, wrong, zst)).toBe(REFUSED);
    }
  });

  it("may have a window of 128M, and no more, in any frame", async () => {
    expect(await outcome("zst", LONG_WINDOW_ZST)).toBe(WHOLE);
    expect(await outcome("zst", zst, withByte(LONG_WINDOW_ZST, 5, (28 - 10) << 3))).toBe(REFUSED);
  });
});

it("unpacks bz2 of several blocks", async () => {
  const text = Array.from({ length: 120_000 }, (_, index) => `${index % 37} `).join("");
  expect(await outcome("bz2", BLOCKS_BZ2)).toBe(sha256(text));
});

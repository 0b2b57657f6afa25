import { statSync } from "node:fs";
import type { ImageSpec } from "../../spec/cluster";
import { type Diagnostic, isSlotwiseError } from "../../spec/diagnostic";
import { MiB } from "../../spec/size";
import { type FileReader, LocalFile } from "./local-file";
import { compressionOf, formatOf, HEAD_BYTES } from "./sniff";
import { unpack } from "./unpack";

const SECTOR_BYTES = 512;
/** A plan unpacks no more than this. */
const MOST_UNPACKED_BYTES = 64 * MiB;

export interface DiskSize {
  readonly bytes: number;
  /** Unless so, the disk has at least that many. */
  readonly isExact: boolean;
}

/**
 * The size of the disk in a local image, as far as that is cheap to tell. A file that cannot be read is left to
 * the apply, by which time Terraform may have made it.
 */
export async function diskSizeIn(path: string): Promise<DiskSize | undefined> {
  try {
    return statSync(path).isFile() ? await LocalFile.glance(path, measure) : undefined;
  } catch {
    return undefined;
  }
}

/** Why a local file that is not packed is no such image. */
export async function unfitness(image: ImageSpec, path: string): Promise<readonly Diagnostic[]> {
  try {
    const head =
      statSync(path).isFile() && (await LocalFile.glance(path, (file) => file.read(0, HEAD_BYTES)));
    if (head && !compressionOf(head)) formatOf(image, head);
    return [];
  } catch (cause) {
    return isSlotwiseError(cause) ? cause.diagnostics : [];
  }
}

async function measure(file: FileReader): Promise<DiskSize> {
  const start = await file.read(0, HEAD_BYTES);
  const compression = compressionOf(start);
  if (!compression) return sizeInHeader(start) ?? { bytes: file.size, isExact: true };

  let head = Buffer.alloc(0);
  let bytes = 0;
  for await (const chunk of unpack(file, compression)) {
    bytes += chunk.length;
    if (head.length < HEAD_BYTES) head = Buffer.concat([head, chunk.subarray(0, HEAD_BYTES)]);
    const stated = sizeInHeader(head);
    if (stated) return stated;
    if (compression === "xz" && head.length >= HEAD_BYTES)
      return { bytes: await (await import("./xz")).unpackedSize(file), isExact: true };
    if (bytes >= MOST_UNPACKED_BYTES) return { bytes, isExact: false };
  }
  return { bytes, isExact: true };
}

function sizeInHeader(head: Buffer): DiskSize | undefined {
  const signature = head.length < 32 ? "" : head.toString("latin1", 0, 4);
  if (signature === "QFI\xFB") return { bytes: Number(head.readBigUInt64BE(24)), isExact: true };
  if (signature === "KDMV") return { bytes: Number(head.readBigUInt64LE(12)) * SECTOR_BYTES, isExact: true };
  return undefined;
}

import { createHash } from "node:crypto";
import { MIB } from "../schema/size";
import type { Config } from "./state";

/** What is remembered of an uploaded or downloaded file. */
export interface ReceivedFile {
  readonly fileSize: number;
  /** Sniffed from the first bytes. */
  readonly format: "qcow2" | "vmdk" | "raw";
  /** Of the disk inside. */
  readonly size: number;
  /** By algorithm: always SHA-256, and the one asked for. */
  readonly checksums: Config;
  /** Only if the file is small. */
  readonly bytes?: Buffer;
}

export const CHECKSUM_ALGORITHMS = ["md5", "sha1", "sha224", "sha256", "sha384", "sha512"];

const KEPT_BYTES = 4 * MIB;
const HEADER_BYTES = 32;
const SECTOR_BYTES = 512;

function sniff(header: Buffer, fileSize: number): Pick<ReceivedFile, "format" | "size"> {
  const magic = header.length < HEADER_BYTES ? "" : header.toString("latin1", 0, 4);
  if (magic === "QFI\u00FB") return { format: "qcow2", size: Number(header.readBigUInt64BE(24)) };
  if (magic === "KDMV") return { format: "vmdk", size: Number(header.readBigUInt64LE(12)) * SECTOR_BYTES };
  return { format: "raw", size: fileSize };
}

/** Reads a file of any size in flat memory. */
export async function receiveFile(
  chunks: AsyncIterable<Uint8Array>,
  algorithm = "sha256",
): Promise<ReceivedFile> {
  const hashes = [...new Set(["sha256", algorithm])].map((name) => [name, createHash(name)] as const);
  const kept: Uint8Array[] = [];
  let fileSize = 0;
  for await (const chunk of chunks) {
    if (fileSize <= KEPT_BYTES) kept.push(chunk);
    for (const [, hash] of hashes) hash.update(chunk);
    fileSize += chunk.length;
  }
  const start = Buffer.concat(kept);
  const checksums = Object.fromEntries(hashes.map(([name, hash]) => [name, hash.digest("hex")]));
  return {
    ...sniff(start, fileSize),
    fileSize,
    checksums,
    bytes: fileSize <= KEPT_BYTES ? start : undefined,
  };
}

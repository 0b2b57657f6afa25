import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { KiB } from "../../spec/size";
import { isAllZero, type FileReader } from "./local-file";
import type { Compression } from "./sniff";

/** Most decoders are loaded only when needed, since most runs fetch no image. */
export async function* unpack(file: FileReader, compression: Compression): AsyncGenerator<Uint8Array> {
  if (compression === "xz") yield* (await import("./xz")).unpackXz(file);
  else if (compression === "zst") yield* (await import("./zstd")).unpackZstd(file);
  else if (compression === "bz2") yield* (await import("./bzip2")).unpackBzip2(file);
  else yield* unpackGzip(file);
}

async function* unpackGzip(file: FileReader): AsyncGenerator<Uint8Array> {
  const gunzip = createGunzip({ chunkSize: 256 * KiB });
  // An error on either side surfaces in the iteration, so the callback has nothing to do.
  yield* pipeline(Readable.from(file.chunks()), gunzip, () => {});
  // Node takes a zero after a stream for padding, and ignores whatever follows it.
  for await (const rest of file.chunks(gunzip.bytesWritten)) {
    if (!isAllZero(rest)) throw new Error("it has other data after its end");
  }
}

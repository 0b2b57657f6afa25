import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { KiB } from "../../spec/size";
import type { LocalFile } from "./local-file";
import type { Compression } from "./sniff";

/** The xz and zstd decoders are loaded only when needed, since most runs fetch no image. */
export async function* unpack(file: LocalFile, compression: Compression): AsyncGenerator<Uint8Array> {
  if (compression === "xz") yield* (await import("./xz")).unpackXz(file);
  else if (compression === "zst") yield* (await import("./zstd")).unpackZstd(file);
  // An error on either side surfaces in the iteration, so the callback has nothing to do.
  else yield* pipeline(Readable.from(file.chunks()), createGunzip({ chunkSize: 256 * KiB }), () => {});
}

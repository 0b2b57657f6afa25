import { tmpdir } from "node:os";
import type { Transfer } from "../../engine/events";
import type { ImageSpec } from "../../spec/cluster";
import { isSlotwiseError, messageOf } from "../../spec/diagnostic";
import { MiB } from "../../spec/size";
import { scrub } from "../client";
import type { Downloader } from "./download";
import { archiveError, checksumError, downloadError, imageError } from "./errors";
import { type Chunks, LocalFile } from "./local-file";
import { type ImageFormat, sourceName } from "./name";
import { Memo } from "../../spec/memo";
import { compressionOf, formatOf, HEAD_BYTES } from "./sniff";
import { unpack } from "./unpack";
import { secretParts } from "./url";

export type OnProgress = (progress: Transfer) => void;

interface LocalDisk {
  readonly file: LocalFile;
  readonly format: ImageFormat;
}

/** Gets images onto this machine, checked and unpacked, once each however many storages need them. */
export class LocalImages {
  private readonly checksums = new Memo<string>();
  private readonly disks = new Memo<LocalDisk>();
  private readonly openFiles: LocalFile[] = [];

  constructor(private readonly downloader: Downloader) {}

  /** A local file is known by its contents, so that one that has changed is uploaded again. */
  async withChecksum(image: ImageSpec): Promise<ImageSpec> {
    if (image.file === undefined || image.sha256 !== undefined) return image;
    const sha256 = await this.checksums.get(image.file, async () => {
      const file = await openFile(image);
      await file.close();
      return file.sha256;
    });
    return { ...image, sha256 };
  }

  disk(image: ImageSpec, url: URL | undefined, onProgress: OnProgress): Promise<LocalDisk> {
    return this.disks.get(sourceKey(image), async () => {
      const disk = await this.prepare(image, url, onProgress);
      this.openFiles.push(disk.file);
      return disk;
    });
  }

  async close(): Promise<void> {
    await Promise.all(this.openFiles.splice(0).map((file) => file.close()));
  }

  private async prepare(image: ImageSpec, url: URL | undefined, onProgress: OnProgress): Promise<LocalDisk> {
    if (url && !this.downloader.mayContact(url)) {
      const placeholder = await LocalFile.temporary([Buffer.alloc(MiB)]);
      return { file: placeholder, format: "raw" };
    }
    const published = await obtain(this.downloader, image, url, onProgress);
    let file = published;
    try {
      const compression = compressionOf(await published.read(0, HEAD_BYTES));
      if (compression) {
        const label = `unpacking ${sourceName(image)}`;
        const chunks = counted(unpack(published, compression), (doneBytes) =>
          onProgress({ label, doneBytes }),
        );
        file = await save(image, chunks, (reason) => archiveError(image, compression, reason));
        await published.close();
      }
      const format = formatOf(image, await file.read(0, HEAD_BYTES));
      // Raw has no signature, so a packed file with a damaged one would pass for it.
      const [, named] = /\.(gz|xz|zst)$/i.exec(sourceName(image)) ?? [];
      if (named && !compression && format === "raw") throw archiveError(image, named, "its start is damaged");
      return { file, format };
    } catch (error) {
      await file.close();
      throw error;
    }
  }
}

/** The file as published, checked against its `sha256`. The caller closes it. */
export async function obtain(
  downloader: Downloader,
  image: ImageSpec,
  url: URL | undefined,
  onProgress: OnProgress,
): Promise<LocalFile> {
  const file = await (url ? download(downloader, image, url, onProgress) : openFile(image));
  if (!image.sha256 || image.sha256 === file.sha256) return file;
  await file.close();
  throw checksumError(image, file.sha256);
}

function download(
  downloader: Downloader,
  image: ImageSpec,
  url: URL,
  onProgress: OnProgress,
): Promise<LocalFile> {
  const label = `downloading ${sourceName(image)}`;
  const fetchChunks = async function* (): AsyncGenerator<Uint8Array> {
    const { body, size } = await downloader.open(url).catch((error: unknown) => {
      throw downloadError(image, url, error);
    });
    yield* counted(body, (doneBytes) => onProgress({ label, doneBytes, totalBytes: size }));
  };
  return save(image, fetchChunks(), (reason) => {
    const problem = `was cut off while downloading: ${scrub(reason, secretParts(image, url))}`;
    return imageError(image, "image-download", problem, "Run the command again.");
  });
}

export function sourceKey({ url, file, sha256, format }: ImageSpec): string {
  return JSON.stringify([url, file, sha256, format]);
}

export function openFile(image: ImageSpec): Promise<LocalFile> {
  return LocalFile.open(image.file ?? "").catch((error: unknown) => {
    throw imageError(image, "image-file", `cannot be read: ${messageOf(error)}`, "Check its path.");
  });
}

/** Tells a fault of the temporary folder from one of the source, which `explain` describes. */
export async function save(
  image: ImageSpec,
  chunks: Chunks,
  explain: (reason: string) => Error,
): Promise<LocalFile> {
  async function* explained(): AsyncGenerator<Uint8Array> {
    try {
      yield* chunks;
    } catch (error) {
      throw isSlotwiseError(error) ? error : explain(messageOf(error));
    }
  }
  return LocalFile.temporary(explained()).catch((error: unknown) => {
    if (isSlotwiseError(error)) throw error;
    const problem = `cannot be kept in ${tmpdir()}: ${messageOf(error)}`;
    throw imageError(image, "image-temp-file", problem, "Set TMPDIR to a writable folder with room for it.");
  });
}

async function* counted(chunks: Chunks, report: (doneBytes: number) => void): AsyncGenerator<Uint8Array> {
  let doneBytes = 0;
  for await (const chunk of chunks) {
    doneBytes += chunk.length;
    report(doneBytes);
    yield chunk;
  }
}

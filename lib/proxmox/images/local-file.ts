import { createHash, randomUUID } from "node:crypto";
import { type FileHandle, open, unlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { KiB } from "../../spec/size";

const CHUNK_BYTES = 256 * KiB;

export type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

export type FileReader = Pick<LocalFile, "size" | "chunks" | "read">;

/** An open file and its checksum. Several readers may share it. */
export class LocalFile {
  private constructor(
    private readonly handle: FileHandle,
    readonly size: number,
    readonly sha256: string,
  ) {}

  static async open(path: string): Promise<LocalFile> {
    const handle = await open(path);
    try {
      const { size } = await handle.stat();
      const hash = createHash("sha256");
      for await (const chunk of readRange(handle, 0, size)) hash.update(chunk);
      return new LocalFile(handle, size, hash.digest("hex"));
    } catch (error) {
      await handle.close();
      throw error;
    }
  }

  /** For a look at some of a file, without reading it all for its checksum. */
  static async glance<Value>(path: string, look: (file: FileReader) => Promise<Value>): Promise<Value> {
    const handle = await open(path);
    try {
      return await look(new LocalFile(handle, (await handle.stat()).size, ""));
    } finally {
      await handle.close();
    }
  }

  /** Its name is removed at once, so the system frees it when it is closed, even if this process is killed. */
  static async temporary(chunks: Chunks): Promise<LocalFile> {
    const path = join(tmpdir(), `slotwise-${randomUUID()}`);
    const handle = await open(path, "wx+", 0o600);
    try {
      await unlink(path);
      const hash = createHash("sha256");
      let size = 0;
      for await (const chunk of chunks) {
        hash.update(chunk);
        // A raw image is mostly zeros, which take no room as holes.
        if (!isAllZero(chunk)) await writeAt(handle, chunk, size);
        size += chunk.length;
      }
      await handle.truncate(size);
      return new LocalFile(handle, size, hash.digest("hex"));
    } catch (error) {
      await handle.close();
      throw error;
    }
  }

  chunks(start = 0, end = this.size): AsyncGenerator<Buffer> {
    return readRange(this.handle, start, Math.min(end, this.size));
  }

  async read(start: number, length: number): Promise<Buffer> {
    const chunks: Buffer[] = [];
    for await (const chunk of this.chunks(start, start + length)) chunks.push(chunk);
    return Buffer.concat(chunks);
  }

  close(): Promise<void> {
    return this.handle.close();
  }
}

async function* readRange(handle: FileHandle, start: number, end: number): AsyncGenerator<Buffer> {
  for (let position = start; position < end;) {
    const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, end - position));
    const { bytesRead } = await handle.read(buffer, 0, buffer.length, position);
    if (bytesRead === 0) throw new Error("the file shrank while it was being read");
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

async function writeAt(handle: FileHandle, chunk: Uint8Array, position: number): Promise<void> {
  for (let done = 0; done < chunk.length;) {
    done += (await handle.write(chunk, done, chunk.length - done, position + done)).bytesWritten;
  }
}

/** Comparing the bytes with themselves, shifted by one, runs at native speed. */
export function isAllZero(chunk: Uint8Array): boolean {
  return chunk[0] === 0 && Buffer.compare(chunk.subarray(1), chunk.subarray(0, -1)) === 0;
}

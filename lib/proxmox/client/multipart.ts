import { randomUUID } from "node:crypto";
import { Readable } from "node:stream";
import type { Payload } from "./transport";

/** The node answers only once it has flushed the whole file. */
const UPLOAD_TIMEOUT_SECONDS = 300;

export interface UploadTarget {
  readonly node: string;
  readonly storage: string;
  readonly content: "iso" | "import" | "vztmpl";
  readonly filename: string;
}

export interface UploadBody {
  /** Its checksum is a hash of secrets, so no message may quote it. */
  readonly isSecret?: boolean;
  readonly size: number;
  /** Called again if an expired login makes the upload start over. */
  open(): Readable;
  /** Checked by the node before it keeps the file. */
  readonly sha256?: string;
}

/** Written by hand, since Proxmox takes no chunked body and reads the fields in this one order. */
export function multipartPayload(
  { content, filename }: UploadTarget,
  file: UploadBody,
  onProgress?: (sentBytes: number) => void,
): Payload {
  const boundary = `slotwise-${randomUUID()}`;
  const part = (disposition: string): string =>
    `--${boundary}\r\nContent-Disposition: form-data; ${disposition}\r\n`;
  const fields = { content, ...(file.sha256 && { "checksum-algorithm": "sha256", checksum: file.sha256 }) };
  const head = Buffer.from(
    [
      ...Object.entries(fields).map(([name, value]) => `${part(`name="${name}"`)}\r\n${value}\r\n`),
      part(`name="filename"; filename="${filename.replace(/[^\w.+=-]/g, "_")}"`),
      "Content-Type: application/octet-stream\r\n\r\n",
    ].join(""),
  );
  const tail = Buffer.from(`\r\n--${boundary}--\r\n`);

  async function* pieces(): AsyncGenerator<Uint8Array> {
    yield head;
    let sentBytes = 0;
    const chunks: AsyncIterable<Uint8Array> = file.open();
    for await (const chunk of chunks) {
      yield chunk;
      sentBytes += chunk.length;
      onProgress?.(sentBytes);
    }
    yield tail;
  }

  return {
    headers: {
      "content-type": `multipart/form-data; boundary=${boundary}`,
      "content-length": String(head.length + file.size + tail.length),
    },
    body: Readable.from(pieces(), { objectMode: false }),
    timeoutSeconds: UPLOAD_TIMEOUT_SECONDS,
  };
}

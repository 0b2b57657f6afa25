import { readFileSync, readSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { SlotwiseError } from "./diagnostic";

/* Standard input, a FIFO and `<(…)` give their contents only once, so this process remembers them. */

const RETRY_MS = 10;

/** By path, and by inode, since one stream may have several paths. */
const remembered = new Map<string, Buffer>();
let mayReadStreams = true;

/** For the bridge: each of its steps is a process of its own, whose standard input is Terraform's. */
export function refuseStreams(): void {
  mayReadStreams = false;
}

/** The descriptor that a path such as `/dev/stdin` or `/dev/fd/63` stands for. */
export function descriptorOf(path: string): number | undefined {
  const absolute = resolve(path);
  const [, digits] = /^\/(?:dev|proc\/self)\/fd\/(\d+)$/.exec(absolute) ?? [];
  return absolute === "/dev/stdin" ? 0 : digits === undefined ? undefined : Number(digits);
}

/** A plain file is read anew each time. */
export function readBytes(path: string): Buffer {
  const known = remembered.get(resolve(path));
  if (known) return known;
  const descriptor = descriptorOf(path);
  if (descriptor === undefined && !statSync(path).isFIFO()) return readFileSync(path);
  if (!mayReadStreams) {
    const summary = `${path} is a stream, which can be read only once, and Terraform runs slotwise several times.`;
    const fix = "Use a plain file or an environment variable, or apply the stack with `slotwise apply`.";
    throw new SlotwiseError({ code: "stream-unsupported", summary, fix });
  }

  const stats = statSync(path);
  const inode = `${stats.dev}:${stats.ino}`;
  // Node hands its children a socket, which cannot be opened by its path.
  const bytes =
    remembered.get(inode) ??
    (descriptor !== undefined && stats.isSocket() ? drain(descriptor) : readFileSync(path));
  remembered.set(inode, bytes).set(resolve(path), bytes);
  return bytes;
}

function drain(descriptor: number): Buffer {
  const chunks: Buffer[] = [];
  const buffer = Buffer.alloc(4096);
  for (;;) {
    try {
      const length = readSync(descriptor, buffer);
      if (length === 0) return Buffer.concat(chunks);
      chunks.push(Buffer.from(buffer.subarray(0, length)));
    } catch (cause) {
      // It does not block once `process.stdin` has been touched, and the writer may be slow.
      if (!(cause instanceof Error && "code" in cause && cause.code === "EAGAIN")) throw cause;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RETRY_MS);
    }
  }
}

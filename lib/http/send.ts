import type { IncomingHttpHeaders } from "node:http";
import type { Readable } from "node:stream";
import { type Dispatcher, errors } from "undici";
import { MiB } from "../spec/size";

/** Listing 10,000 VMs takes about 5M. */
const MAX_REPLY_BYTES = 64 * MiB;

/** Above the 30 seconds after which each of Proxmox's two proxy hops gives up and says so. */
const DEFAULT_TIMEOUT_SECONDS = 75;

export interface HttpRequest {
  readonly method: "GET" | "POST" | "PUT" | "DELETE";
  /** With its query, already encoded. */
  readonly path: string;
  readonly headers?: Readonly<Record<string, string>>;
  /** A stream is sent chunked unless the headers give its length. */
  readonly body?: string | Buffer | Readable;
  /** For the reply to start once the request is out, and again for it to end. */
  readonly timeoutSeconds?: number;
  readonly maxReplyBytes?: number;
}

export interface HttpReply {
  readonly status: number;
  readonly reason: string;
  readonly headers: IncomingHttpHeaders;
  readonly text: string;
}

/** No whole reply arrived. Unless `wasSent`, not a byte of the request left this machine. */
export class RequestFailure extends Error {
  constructor(
    readonly wasSent: boolean,
    override readonly cause: Error,
  ) {
    super(cause.message);
  }
}

export class ReplyTooLarge extends Error {
  constructor(readonly limitBytes: number) {
    super("reply too large");
  }
}

/**
 * Sends one request, once, and reads a reply of bounded size and duration. Rejects with a `RequestFailure`.
 * It uses undici's low-level interface, which alone tells whether the request went out.
 */
export function send(dispatcher: Dispatcher, request: HttpRequest): Promise<HttpReply> {
  const { method, path, headers, body, maxReplyBytes = MAX_REPLY_BYTES } = request;
  const timeout = (request.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS) * 1000;
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let head: Omit<HttpReply, "text"> = { status: 0, reason: "", headers: {} };
    let wasSent = false;
    let size = 0;
    let deadline = Infinity;
    dispatcher.dispatch(
      { method, path, headers, body, headersTimeout: timeout, bodyTimeout: timeout },
      {
        onRequestStart(): void {
          wasSent = true;
        },
        onResponseStart(_controller, status, replyHeaders, reason = ""): void {
          head = { status, reason, headers: replyHeaders };
          deadline = performance.now() + timeout;
        },
        onResponseData(controller, chunk): void {
          size += chunk.length;
          if (size > maxReplyBytes) controller.abort(new ReplyTooLarge(maxReplyBytes));
          else if (performance.now() > deadline) controller.abort(new errors.BodyTimeoutError());
          else chunks.push(chunk);
        },
        onResponseEnd(): void {
          resolve({ ...head, text: Buffer.concat(chunks).toString() });
        },
        onResponseError(_controller, error): void {
          reject(new RequestFailure(wasSent, error));
        },
      },
    );
  });
}

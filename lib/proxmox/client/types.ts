import type { Readable } from "node:stream";
import type { z } from "zod";
import type { Permit } from "../../engine/gate/gate";
import type { Params } from "./params";

export interface TaskResult {
  /** The task's `WARN:` log lines, without that prefix. */
  readonly warnings: readonly string[];
}

export interface WriteOptions {
  /** Also holds one of this storage's allocation places on the path's node, until the task ends. */
  readonly storage?: string;
  /** For the task. Unstated: an hour. */
  readonly timeoutSeconds?: number;
  /** Scrubbed from errors and warnings. */
  readonly secrets?: readonly string[];
}

export interface Erasure {
  readonly permit: Permit;
  readonly things: readonly [string, ...string[]];
}

export interface UploadTarget {
  readonly node: string;
  readonly storage: string;
  readonly content: "iso" | "import";
  readonly filename: string;
}

export interface UploadBody {
  readonly size: number;
  /** Called again if an expired login makes the upload start over. */
  open(): Readable;
  /** Checked by the node before it keeps the file. */
  readonly sha256?: string;
}

/** Paths start after `/api2/json`. Every failed call rejects with a `ProxmoxError`. */
export interface ProxmoxClient {
  readonly endpoint: string;
  /** root@pam by password or ticket. A token never counts, even root's. */
  readonly isRootLogin: boolean;
  /** The reply's `data`. Tried again a few times where a node or the connection fails, unless `retry` is false. */
  get<T>(path: string, schema: z.ZodType<T>, params?: Params, options?: { retry?: boolean }): Promise<T>;
  /** Waits for the task, if the call starts one. Never resent: the error's `kind` says what may be done next. */
  write(method: "POST" | "PUT", path: string, params?: Params, options?: WriteOptions): Promise<TaskResult>;
  /** As `write`, for a call that destroys these things. */
  erase(
    erasure: Erasure,
    method: "POST" | "DELETE",
    path: string,
    params?: Params,
    options?: WriteOptions,
  ): Promise<TaskResult>;
  /** The one deletion that destroys no data. */
  leaveHa(sid: string): Promise<TaskResult>;
  /** Replaces any file of the same name. */
  upload(target: UploadTarget, body: UploadBody, onProgress?: (sentBytes: number) => void): Promise<void>;
  waitForTask(upid: string, timeoutSeconds?: number): Promise<TaskResult>;
  /** Scaled by the client's `pace`. */
  pause(milliseconds: number): Promise<void>;
  close(): Promise<void>;
}

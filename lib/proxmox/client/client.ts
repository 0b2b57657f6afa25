import { setTimeout as sleep } from "node:timers/promises";
import type { z } from "zod";
import type { Permit } from "../../engine/gate/gate";
import type { ConnectionSpec } from "../../spec/cluster";
import type { Environment } from "../../spec/secret";
import { Authenticator, idOfLogin, isRootLogin } from "./authenticator";
import { NOT_FORWARDED, ProxmoxError } from "./errors";
import { Limits, nodeOf } from "./limits";
import { multipartPayload, type UploadBody, type UploadTarget } from "./multipart";
import { apiPath, type Params } from "./params";
import { type Login, resolveSettings, type Settings } from "./settings";
import { awaitTask, isUpid, type TaskResult, type WriteOptions } from "./tasks";
import { type Call, parseData, Transport } from "./transport";

const READ_BACK_OFF_MS = [250, 750, 2000];
/** A node that does answer is only busy, and gets more chances. */
const BUSY_BACK_OFF_MS = [...READ_BACK_OFF_MS, 2000, 4000];
/** How long reads of a node that cannot be reached fail without being sent. */
const OUTAGE_MS = 10_000;

export interface Erasure {
  readonly permit: Permit;
  readonly things: readonly [string, ...string[]];
}

/** Checks the settings, and connects at the first call. `pace` multiplies every back-off and poll delay. */
export function connectProxmox(
  connection: ConnectionSpec,
  env: Environment,
  { pace = 1 }: { pace?: number } = {},
): ProxmoxClient {
  return new ProxmoxClient(resolveSettings(connection, env), pace);
}

/** Paths start after `/api2/json`. Every failed call rejects with a `ProxmoxError`. */
export class ProxmoxClient {
  readonly endpoint: string;
  /** root@pam by password or ticket. A token never counts, even root's. */
  readonly isRootLogin: boolean;
  readonly login: { readonly kind: Login["kind"]; readonly id: string };
  // Private to the runtime too, so that printing a client shows no credentials.
  readonly #password?: string;
  readonly #transport: Transport;
  readonly #authenticator: Authenticator;
  readonly #limits = new Limits();
  readonly #pace: number;
  /** By node. */
  readonly #outages = new Map<string, { readonly error: ProxmoxError; readonly until: number }>();

  constructor(settings: Settings, pace: number) {
    this.endpoint = settings.service.url.origin + settings.basePath.replace(/\/api2\/json$/, "");
    this.isRootLogin = isRootLogin(settings.login);
    this.login = { kind: settings.login.kind, id: idOfLogin(settings.login) };
    this.#password = settings.login.kind === "password" ? settings.login.password : undefined;
    this.#transport = new Transport(settings);
    this.#authenticator = new Authenticator(this.#transport, settings.login);
    this.#pace = pace;
  }

  /** The reply's `data`. Tried again a few times where a node or the connection fails, unless `retry` is false. */
  async get<T>(path: string, schema: z.ZodType<T>, params?: Params, { retry = true } = {}): Promise<T> {
    const call: Call = { method: "GET", path, params, isRead: true };
    return parseData(call, schema, await this.#limits.read(path, () => this.#read(call, retry)));
  }

  /** It keeps its place while it tries again, so that a dead node costs the first few reads, and not each one. */
  async #read(call: Call, retry: boolean): Promise<unknown> {
    // A task is followed for as long as it takes.
    const node = call.path.includes("/tasks/") ? "" : nodeOf(call.path);
    for (let attempt = 0; ; attempt++) {
      const outage = this.#outages.get(node);
      if (outage && performance.now() < outage.until) throw outage.error;
      try {
        return await this.#authenticator.call(call);
      } catch (error) {
        if (
          !(error instanceof ProxmoxError) ||
          error.kind !== "busy" ||
          !retry ||
          !this.#transport.hasConnected
        )
          throw error;
        const backOff = (error.status === 500 ? BUSY_BACK_OFF_MS : READ_BACK_OFF_MS)[attempt];
        if (!backOff && error.status === NOT_FORWARDED && node !== "")
          this.#outages.set(node, { error, until: performance.now() + OUTAGE_MS * this.#pace });
        if (!backOff) throw error;
        await this.pause(backOff);
      }
    }
  }

  /** Waits for the task, if the call starts one. Never resent: the error's `kind` says what may be done next. */
  write(method: "POST" | "PUT", path: string, params?: Params, options?: WriteOptions): Promise<TaskResult> {
    return this.#perform({ method, path, params, secrets: options?.secrets }, options);
  }

  /** As `write`, for a call that destroys these things. */
  erase(
    { permit, things }: Erasure,
    method: "POST" | "PUT" | "DELETE",
    path: string,
    params?: Params,
    options?: WriteOptions,
  ): Promise<TaskResult> {
    permit.demand(things);
    return this.#perform({ method, path, params }, options);
  }

  /** As `write`, for a call that starts no task and answers with what it has made. */
  async issue<T>(method: "POST" | "PUT", path: string, schema: z.ZodType<T>, params: Params): Promise<T> {
    const call: Call = { method, path, params };
    return parseData(call, schema, await this.#limits.write(path, {}, () => this.#authenticator.call(call)));
  }

  /** Proxmox has everyone but root confirm this with their own password. */
  async changePassword(userid: string, password: string): Promise<void> {
    const own = this.isRootLogin ? undefined : this.#password;
    const params = { userid, password, "confirmation-password": own };
    await this.write("PUT", "/access/password", params, { secrets: [password, own ?? ""] });
  }

  /** The one deletion that destroys no data. */
  leaveHa(sid: string, params?: Params): Promise<TaskResult> {
    return this.#perform({ method: "DELETE", path: apiPath`/cluster/ha/resources/${sid}`, params });
  }

  /** Nor does taking a rule out of a firewall's list, or an entry out of an IP set. */
  removeFromFirewall(path: string, params?: Params): Promise<TaskResult> {
    if (!/\/firewall\/(?:rules|(?:groups|ipset)\/[^/]+)\/[^/]+$/.test(path))
      throw new Error(`Refusing to delete ${path} without a permit`);
    return this.#perform({ method: "DELETE", path, params });
  }

  /** Replaces any file of the same name. */
  async upload(target: UploadTarget, body: UploadBody, onProgress?: (bytes: number) => void): Promise<void> {
    const path = apiPath`/nodes/${target.node}/storage/${target.storage}/upload`;
    const secrets = body.isSecret && body.sha256 ? [body.sha256] : undefined;
    await this.#perform(
      { method: "POST", path, secrets, payload: () => multipartPayload(target, body, onProgress) },
      { secrets },
    );
  }

  noteShared(storage: string): void {
    this.#limits.sharedStorages.add(storage);
  }

  waitForTask(upid: string, timeoutSeconds?: number): Promise<TaskResult> {
    return awaitTask(this, upid, { timeoutSeconds });
  }

  pause(milliseconds: number): Promise<void> {
    return sleep(milliseconds * this.#pace);
  }

  close(): Promise<void> {
    return this.#transport.close();
  }

  /** The places are held until the task ends, since the task is what loads the node. */
  #perform(call: Call, options: WriteOptions = {}): Promise<TaskResult> {
    const send = async (): Promise<unknown> => {
      await options.lastLook?.();
      return this.#authenticator.call(call);
    };
    const follow = async (data: unknown): Promise<TaskResult> =>
      isUpid(data) ? awaitTask(this, data, options) : { warnings: [] };
    // This one starts no task, and should not wait behind those that do.
    if (call.method === "PUT" && call.path.endsWith("/config") && !options.storage && !options.frees)
      return this.#limits.read(call.path, send).then(follow);
    return this.#limits.write(call.path, options, () => send().then(follow));
  }
}

import type { Dispatcher } from "undici";
import { z } from "zod";
import { createDispatcher } from "../../http/dispatcher";
import { explainFailure, faultKindOf } from "../../http/explain";
import { parseJson } from "../../spec/json";
import { type HttpReply, type HttpRequest, RequestFailure, send } from "../../http/send";
import { isObject } from "../../spec/declaration";
import type { Finding } from "../../spec/diagnostic";
import { ProxmoxError, refusalError, RERUN_ADVICE } from "./errors";
import { encodeParams, type Params } from "./params";
import type { Settings } from "./settings";

export type Headers = Readonly<Record<string, string>>;
export type Payload = Pick<HttpRequest, "headers" | "body" | "timeoutSeconds">;

export interface Call {
  readonly method: HttpRequest["method"];
  readonly path: string;
  readonly params?: Params;
  /** Sent in place of `params`. A function, as a stream can be read only once. */
  readonly payload?: () => Payload;
  readonly secrets?: readonly string[];
  /** It changes nothing, so its fate is never in doubt. */
  readonly isRead?: boolean;
}

const errorBody = z.object({
  message: z.string().optional(),
  errors: z.record(z.string(), z.string()).optional(),
});

/** One request and its reply: Proxmox's encoding on the way out, and `data` or an error on the way back. */
export class Transport {
  /** Until it has, a failure to connect is far likelier a wrong endpoint than a temporary fault. */
  hasConnected = false;
  private readonly dispatcher: Dispatcher;

  constructor(private readonly settings: Settings) {
    const { url, proxy } = settings.service;
    this.dispatcher = createDispatcher({ url, proxy, tls: settings.tls });
  }

  async call(call: Call, authHeaders: Headers): Promise<unknown> {
    let reply: HttpReply;
    try {
      reply = await send(this.dispatcher, this.encode(call, authHeaders));
    } catch (failure) {
      if (!(failure instanceof RequestFailure)) throw failure;
      this.hasConnected ||= failure.wasSent;
      throw this.connectionError(call, failure);
    }
    this.hasConnected = true;
    return decode(call, reply);
  }

  close(): Promise<void> {
    return this.dispatcher.destroy();
  }

  private encode({ method, path, params, payload }: Call, headers: Headers): HttpRequest {
    const fullPath = this.settings.basePath + path;
    if (payload) {
      const content = payload();
      return { ...content, method, path: fullPath, headers: { ...headers, ...content.headers } };
    }
    const form = params ? encodeParams(params) : "";
    if (!form) return { method, path: fullPath, headers };
    if (method === "GET" || method === "DELETE") return { method, path: `${fullPath}?${form}`, headers };
    const formHeaders = { ...headers, "content-type": "application/x-www-form-urlencoded" };
    return { method, path: fullPath, headers: formHeaders, body: form };
  }

  private connectionError(call: Call, failure: RequestFailure): ProxmoxError {
    const finding = explainFailure(failure, this.settings.service);
    const details = { reason: failure.message, cause: failure.cause };
    const kind = faultKindOf(failure, call.isRead);
    if (kind !== "uncertain") return new ProxmoxError(kind, finding, details);
    const summary = `${call.method} ${call.path} got no reply. ${finding.summary}`;
    return new ProxmoxError("uncertain", { ...finding, summary, fix: RERUN_ADVICE }, details);
  }
}

function decode(call: Call, reply: HttpReply): unknown {
  const { status } = reply;
  const body = parseJson(reply.text);
  if (status === 200) {
    if (isObject(body) && "data" in body) return body.data;
    throw unexpectedReply(call, "it is not JSON with a data field");
  }
  // Servers from before 2025 give the message only in the status line.
  const { message = reply.reason, errors = {} } = errorBody.safeParse(body).data ?? {};
  const fields = Object.entries(errors).map(([field, text]) => `${field}: ${text.trim()}`);
  const reason = `${message} ${fields.join("; ")}`;
  const { method, path, isRead, secrets } = call;
  throw refusalError({ operation: `${method} ${path}`, isRead, secrets, status, reason });
}

export function parseData<T>(call: Call, schema: z.ZodType<T>, data: unknown): T {
  const result = schema.safeParse(data);
  if (result.success) return result.data;
  const [first] = result.error.issues;
  throw unexpectedReply(call, `${["data", ...(first?.path ?? [])].join(".")}: ${first?.message}`);
}

function unexpectedReply({ method, path, isRead }: Call, reason: string): ProxmoxError {
  const summary = `The reply to ${method} ${path} is not what Proxmox sends: ${reason}.`;
  const fix = "Check that the endpoint leads straight to Proxmox VE 8 or 9, with no login page in between.";
  const finding: Finding = { code: "proxmox-unexpected-reply", summary, fix };
  return new ProxmoxError(isRead ? "failed" : "uncertain", finding, { status: 200, reason });
}

import type { Dispatcher } from "undici";
import { z } from "zod";
import { createDispatcher } from "../../http/dispatcher";
import { explainFailure, faultKindOf, type Service } from "../../http/explain";
import { type HttpReply, type HttpRequest, RequestFailure, send } from "../../http/send";
import type { Ref } from "../data";
import { decode, fields } from "./decode";
import { readSoapFault, refusal, RERUN_ADVICE, VsphereError } from "./faults";
import type { Settings } from "./settings";
import { type Arguments, readReply, writeRequest } from "./xml";

/** The oldest API that we support, by its exact id. Newer servers answer in a version that they know by name. */
const API_VERSION = "7.0.0.0";

/** From the web server in front of vCenter's service, which may have passed the request on. */
const GATEWAY_FAILURES = new Set([502, 503, 504]);

const response = fields({ returnval: z.unknown().optional() });

export interface Call {
  readonly method: string;
  readonly target: Ref;
  readonly args?: Arguments;
  /** It changes nothing, so it is safe to send again. */
  readonly isRead?: boolean;
  /** Kept out of errors, should the server repeat them. */
  readonly secrets?: readonly string[];
}

interface Answer {
  readonly value: unknown;
  readonly cookie?: string;
}

export const describeCall = ({ method, target }: Call): string => `${method} on ${target.id}`;

/** Sends one call, once. */
export class Transport {
  /** Until the server has answered, a failure means a wrong address, which no retry mends. */
  hasConnected = false;
  readonly #service: Service;
  readonly #dispatcher: Dispatcher;

  constructor({ service, tls }: Settings) {
    this.#service = service;
    this.#dispatcher = createDispatcher({ url: service.url, proxy: service.proxy, tls });
  }

  async send(call: Call, cookie?: string): Promise<Answer> {
    const answer = await this.#post(call, cookie);
    const reply = readReply(answer.text);
    if (!reply) throw this.noReply(call, answer, "SOAP");
    this.hasConnected = true;
    if (reply.name === "Fault") throw refusal(describeCall(call), readSoapFault(reply.value), call.secrets);
    const cookies = [answer.headers["set-cookie"] ?? []].flat().map((line) => line.split(";")[0]);
    return { value: decode(response, reply.value, call.method).returnval, cookie: cookies.join("; ") };
  }

  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }

  #post(call: Call, cookie?: string): Promise<HttpReply> {
    const headers = {
      "content-type": "text/xml; charset=utf-8",
      soapaction: `"urn:vim25/${API_VERSION}"`,
      ...(cookie && { cookie }),
    };
    const body = writeRequest(call.method, call.target, call.args ?? {});
    return this.request({ method: "POST", path: "/sdk", headers, body }, call.isRead);
  }

  async request(request: HttpRequest, isRead?: boolean): Promise<HttpReply> {
    try {
      return await send(this.#dispatcher, request);
    } catch (cause) {
      if (!(cause instanceof RequestFailure)) throw cause;
      const kind = faultKindOf(cause, isRead);
      throw new VsphereError(kind, explainFailure(cause, this.#service), undefined, { cause });
    }
  }

  noReply(
    call: Pick<Call, "method" | "isRead">,
    { status, reason }: HttpReply,
    protocol: string,
  ): VsphereError {
    const isTemporary = this.hasConnected || GATEWAY_FAILURES.has(status);
    const kind = call.isRead ? "busy" : "uncertain";
    return new VsphereError(isTemporary ? kind : "failed", {
      code: "vsphere-reply-invalid",
      summary: `${this.#service.url.origin} answered ${call.method} with HTTP ${`${status} ${reason}`.trim()} and no ${protocol} reply.`,
      fix: isTemporary ? RERUN_ADVICE : "Check that the endpoint is a vCenter or an ESXi host.",
    });
  }
}

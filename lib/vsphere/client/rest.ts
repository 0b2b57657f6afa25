import { z } from "zod";
import type { HttpReply, HttpRequest } from "../../http/send";
import { parseJson } from "../../spec/json";
import { decode } from "./decode";
import { type Fault, isFault, refusal } from "./faults";
import type { Login } from "./settings";
import type { Transport } from "./transport";

/* vCenter's REST API, which alone has tags and content libraries. `/rest` is the form that version 7.0 serves. */

const SESSION = "com/vmware/cis/session";
const SESSION_HEADER = "vmware-api-session-id";

export interface RestCall {
  /** Below `/rest`, with its query. */
  readonly path: string;
  /** With one it is a POST, and otherwise a GET. */
  readonly body?: object;
  /** A POST that changes nothing, or nothing more when it is sent again. */
  readonly isRead?: boolean;
  readonly timeoutSeconds?: number;
}

/** Ids hold colons, which need no escaping. */
export const restId = (id: string): string => encodeURIComponent(id).replaceAll("%3A", ":");

export const restMessages = z.array(
  z.object({ default_message: z.string() }).transform((each) => each.default_message),
);

const restError = z.object({
  type: z.string(),
  value: z.object({ messages: restMessages }).optional().catch(undefined),
});

/** Under the names that the same faults have in SOAP. */
const BY_STATUS: Readonly<Record<number, string>> = {
  401: "NotAuthenticated",
  403: "NoPermission",
  404: "NotFound",
};

function faultOf({ status, reason, text }: HttpReply): Fault {
  const found = restError.safeParse(parseJson(text)).data;
  const type = BY_STATUS[status] ?? found?.type.split(".").at(-1) ?? `HTTP ${status} ${reason}`.trim();
  return { type, message: found?.value?.messages.join(" ") ?? "", details: {} };
}

/** It has a login of its own, made at the first call. */
export class RestSession {
  readonly #transport: Transport;
  readonly #login: Login;
  #current?: Promise<string>;

  constructor(transport: Transport, login: Login) {
    this.#transport = transport;
    this.#login = login;
  }

  /** Resolves to the reply's value. It is sent again only after a new login. */
  async send({ path, body, timeoutSeconds, isRead = !body }: RestCall): Promise<unknown> {
    const request = {
      method: body ? "POST" : "GET",
      path,
      body: JSON.stringify(body),
      timeoutSeconds,
    } as const;
    const attempt = async (session: Promise<string>): Promise<unknown> =>
      this.#exchange({ ...request, headers: { [SESSION_HEADER]: await session } }, isRead);
    const used = this.#open();
    try {
      return await attempt(used);
    } catch (error) {
      if (!isFault(error, "NotAuthenticated")) throw error;
      if (this.#current === used) this.#current = undefined;
      return attempt(this.#open());
    }
  }

  async logOut(): Promise<void> {
    const session = await this.#current?.catch(() => undefined);
    this.#current = undefined;
    if (!session) return;
    // The work is done, and the session will expire by itself.
    await this.#exchange(
      { method: "DELETE", path: SESSION, headers: { [SESSION_HEADER]: session } },
      true,
    ).catch(() => undefined);
  }

  #open(): Promise<string> {
    const { userName, password } = this.#login;
    const basic = Buffer.from(`${userName}:${password}`).toString("base64");
    const headers = { authorization: `Basic ${basic}`, "vmware-use-header-authn": "true" };
    this.#current ??= this.#exchange({ method: "POST", path: SESSION, headers }, true).then(
      (id) => decode(z.string(), id, "the login"),
      (error: unknown) => {
        // A refused password is remembered: trying it again for each VM would lock the account.
        if (isFault(error, "NotAuthenticated"))
          throw refusal("Logging in to the REST API", { type: "InvalidLogin", message: "", details: {} });
        this.#current = undefined;
        throw error;
      },
    );
    return this.#current;
  }

  async #exchange(request: HttpRequest, isRead: boolean): Promise<unknown> {
    const path = `/rest/${request.path}`;
    const headers = { ...request.headers, accept: "application/json", "content-type": "application/json" };
    const reply = await this.#transport.request({ ...request, path, headers }, isRead);
    const isSuccess = reply.status < 300;
    const json = parseJson(reply.text);
    if (isSuccess && (json !== undefined || reply.text.trim() === ""))
      return z.object({ value: z.unknown() }).safeParse(json).data?.value;
    const operation = `${request.method} ${path}`;
    if (isSuccess || reply.status > 501)
      throw this.#transport.noReply({ method: operation, isRead }, reply, "REST");
    throw refusal(operation, faultOf(reply), [this.#login.password]);
  }
}

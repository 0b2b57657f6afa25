import type { TaskFault } from "../model/tasks";
import { mapValues } from "../records";
import { textOf } from "../schema/params";
import type { ApiRequest } from "./request";

export interface LoggedRequest {
  readonly method: string;
  /** After `/api2/json`, as it was sent. */
  readonly path: string;
  readonly params: Readonly<Record<string, string>>;
}

/** A fault of a task is ignored by a call that starts none. */
export type Fault =
  /** Answers with an error, and executes nothing. */
  | { readonly type: "refuse"; readonly status: number; readonly message: string }
  /** Closes the connection, and executes nothing. */
  | { readonly type: "drop-request" }
  /** Executes the call, then closes the connection or answers with `status`, such as 596 or 599. */
  | { readonly type: "drop-reply"; readonly status?: number }
  /** Executes the call, then `run`, then answers. */
  | { readonly type: "after"; run(): unknown }
  | TaskFault;

export type Interceptor = (
  request: LoggedRequest,
) => Fault | undefined | void | Promise<Fault | undefined | void>;

/** The items of an array may hold commas, so each gets a line. */
const loggedText = (value: unknown): string => [value].flat().map(textOf).join("\n");

/** Sees each request before the API does. */
export class Interception {
  readonly requests: LoggedRequest[] = [];
  private readonly interceptors = new Set<Interceptor>();

  constructor(private readonly logsRequests: boolean) {}

  add(interceptor: Interceptor): () => void {
    this.interceptors.add(interceptor);
    return () => void this.interceptors.delete(interceptor);
  }

  /** The first fault that an interceptor returns. */
  async faultFor({ method, path, params }: ApiRequest): Promise<Fault | undefined> {
    const request = { method, path, params: mapValues(Object.fromEntries(params), loggedText) };
    if (this.logsRequests) this.requests.push(request);
    for (const interceptor of this.interceptors) {
      const fault = await interceptor(request);
      if (fault) return fault;
    }
    return undefined;
  }
}

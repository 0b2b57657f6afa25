import { once } from "node:events";
import { createServer as createHttpServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import { finished } from "node:stream/promises";
import { setTimeout as delay } from "node:timers/promises";
import { messageOf, SlotwiseError } from "../../spec/diagnostic";
import { ApiError, TransportError } from "../errors";
import type { Cluster } from "../model/cluster";
import type { Certificate } from "./certificate";
import { dispatch, errorReply, type Reply } from "./dispatch";
import type { Interception } from "./interception";
import { readRequest } from "./request";

export interface ServerOptions {
  readonly port: number;
  readonly latencyMs: number;
  /** Plain HTTP without one. */
  readonly certificate?: Certificate;
  readonly interception: Interception;
}

export interface ApiServer {
  readonly endpoint: string;
  close(): Promise<void>;
}

const HOST = "127.0.0.1";
const IDLE_TIMEOUT_MS = 5000;

/** These come from the proxy in front of the API, and have no JSON body. */
const isFromProxy = (status: number): boolean => status === 401 || status >= 595;

/** Nothing where the connection is to be dropped. */
async function answer(
  cluster: Cluster,
  interception: Interception,
  message: IncomingMessage,
): Promise<Reply | undefined> {
  const request = await readRequest(message, cluster.release);
  const fault = await interception.faultFor(request);
  switch (fault?.type) {
    case "refuse":
      throw new (isFromProxy(fault.status) ? TransportError : ApiError)(fault.status, fault.message);
    case "drop-request":
      return undefined;
    case "drop-reply":
      await dispatch(cluster, request);
      if (fault.status === undefined) return undefined;
      throw new TransportError(fault.status, "Connection timed out");
    case "after": {
      const reply = await dispatch(cluster, request);
      await fault.run();
      return reply;
    }
    default:
      return dispatch(cluster, request, fault);
  }
}

function send(response: ServerResponse, { status, reason, body, isJson }: Reply): void {
  response.writeHead(status, reason.replace(/[^\x20-\x7E]/g, "?"), {
    "Content-Length": Buffer.byteLength(body),
    ...(isJson && { "Content-Type": "application/json;charset=UTF-8" }),
    ...(status >= 400 && { Connection: "close" }),
  });
  response.end(body);
}

export async function serve(
  cluster: Cluster,
  { port, latencyMs, certificate, interception }: ServerOptions,
): Promise<ApiServer> {
  async function handle(message: IncomingMessage, response: ServerResponse): Promise<void> {
    const reply = await answer(cluster, interception, message).catch((error: unknown) =>
      errorReply(cluster, error),
    );
    // A client that is still sending would see a reset in place of the refusal.
    if (!message.complete) await finished(message.resume());
    if (latencyMs > 0) await delay(latencyMs);
    if (reply) send(response, reply);
    else response.destroy();
  }

  const server = certificate
    ? createHttpsServer({ key: certificate.key, cert: certificate.pem })
    : createHttpServer();
  server.keepAliveTimeout = IDLE_TIMEOUT_MS;
  server.on("request", (message: IncomingMessage, response: ServerResponse) => {
    handle(message, response).catch(() => response.destroy());
  });
  try {
    await once(server.listen(port, HOST), "listening");
  } catch (cause) {
    throw new SlotwiseError(
      {
        code: "simulator-port",
        summary: `The simulator cannot listen on ${HOST}:${port} (${messageOf(cause)}).`,
        fix: "Choose another port, or leave it out to get a free one.",
      },
      { cause },
    );
  }

  const address = server.address();
  return {
    endpoint: `${certificate ? "https" : "http"}://${HOST}:${typeof address === "object" ? address?.port : port}`,
    async close() {
      const closed = once(server.close(), "close");
      server.closeAllConnections();
      await closed;
    },
  };
}

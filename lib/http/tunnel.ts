import { Socket } from "node:net";
import { Client } from "undici";
import { portOf, type Proxy } from "./proxy";

/** The proxy answered with `status`, or else could not be reached because of `cause`. */
export class ProxyFailure extends Error {
  constructor(
    readonly proxy: Pick<Proxy, "source" | "url">,
    readonly status?: number,
    override readonly cause?: Error,
  ) {
    super(`the proxy failed (${status ?? cause?.message})`);
  }
}

/** A connection to `server` through the proxy, which learns no more than its host and port. */
export async function openTunnel(proxy: Proxy, server: URL, timeout: number): Promise<Socket> {
  const { source, url } = proxy;
  const host = `${server.hostname}:${portOf(server)}`;
  const client = new Client(url, { connectTimeout: timeout, headersTimeout: timeout });
  try {
    const request = { origin: url, path: host, headers: { ...proxy.headers(), host } };
    const { statusCode, socket } = await client.connect(request).catch((cause: unknown) => {
      throw new ProxyFailure({ source, url }, undefined, cause instanceof Error ? cause : undefined);
    });
    if (statusCode >= 200 && statusCode < 300 && socket instanceof Socket) return socket;
    socket.on("error", () => {}).destroy();
    throw new ProxyFailure({ source, url }, statusCode);
  } finally {
    await client.destroy();
  }
}

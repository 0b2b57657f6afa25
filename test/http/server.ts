import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";

/** A loopback server that lasts for one test. */
export async function serve(handle: RequestListener, tls?: { key: string; cert: string }) {
  const server = tls ? createTlsServer(tls, handle) : createServer(handle);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = async () => {
    if (!server.listening) return;
    const closed = once(server.close(), "close");
    server.closeAllConnections();
    await closed;
  };
  onTestFinished(stop);
  return { url: `${tls ? "https" : "http"}://127.0.0.1:${(server.address() as AddressInfo).port}`, stop };
}

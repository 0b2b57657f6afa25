import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { gzipSync } from "node:zlib";

/** Where the recordings' node had its web server. No request of a replay goes there. */
export const RECORDED_ORIGIN = "http://127.0.0.1:8080";

const SMALL_ISO = Buffer.alloc(65_536);

const FILES: Record<string, Buffer> = {
  "/small.iso": SMALL_ISO,
  "/small.iso.gz": gzipSync(SMALL_ISO),
  "/tiny.tar.gz": Buffer.alloc(1_067_892),
};

export const sha512Of = (path: string) =>
  createHash("sha512")
    .update(FILES[path] ?? "")
    .digest("hex");

/** Stands in for that server, on a free port. */
export async function startWebServer() {
  const server = createServer(({ url = "" }, response) => {
    const file = FILES[url];
    response.writeHead(file ? 200 : 404, { "Content-Length": file?.length ?? 0 }).end(file);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => server.close(),
  };
}

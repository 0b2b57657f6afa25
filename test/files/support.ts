import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { IsoImage, Vm } from "slotwise";
import { onTestFinished } from "vitest";

export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** Serves these bodies by path, on loopback. */
export async function serve(bodies) {
  const server = createServer(({ url }, response) => {
    const body = bodies[url.split("?")[0]];
    response.writeHead(body === undefined ? 404 : 200).end(body);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

export function localFile(name, contents) {
  const folder = mkdtempSync(join(tmpdir(), "slotwise-files-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, name), contents);
  return join(folder, name);
}

/** An ISO image, and a stopped VM with it in its drive for each of `vms`. */
export const isoStack =
  (source, vms = { a: {} }) =>
  (pve) => {
    const iso = source && new IsoImage(pve, "tools", source);
    for (const [key, props] of Object.entries(vms))
      new Vm(pve, key, { power: "stopped", cdroms: [{ name: "cd", iso }], ...props });
  };

export const ourFiles = ({ bed }) =>
  bed.controls.volumes().filter(({ volid }) => /\/slotwise-[\da-f]{12}-/.test(volid));

export const nodesOf = (lab) =>
  ourFiles(lab)
    .map(({ node }) => node)
    .toSorted();

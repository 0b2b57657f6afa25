import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { describe, expect, it, onTestFinished } from "vitest";
import type { Simulator } from "../../lib/simulator";
import { isLoopback } from "../../lib/simulator/http/loopback-fetch";
import { simulate } from "./support/api";
import { encodeUpload, send, tokenHeader } from "./support/http";

const LOCAL = "/nodes/pve2/storage/local";

const sha256 = (bytes: Buffer) => createHash("sha256").update(bytes).digest("hex");

function qcow2(virtualSize: number) {
  const bytes = Buffer.alloc(512);
  bytes.write("QFI\u00FB", "latin1");
  bytes.writeBigUInt64BE(BigInt(virtualSize), 24);
  return bytes;
}

async function upload(simulator: Simulator, fields: Record<string, string>, filename: string, bytes: Buffer) {
  const request = await encodeUpload(`${LOCAL}/upload`, fields, filename, bytes);
  return send(simulator, { ...request, headers: { ...request.headers, ...tokenHeader(simulator.apiToken) } });
}

/** Serves `bytes` at /image. /elsewhere redirects to a URL that names no host at all. */
async function serveImage(bytes: Buffer) {
  const server = createServer(({ url }, response) => {
    if (url === "/elsewhere") response.writeHead(302, { Location: "data:," }).end();
    else response.writeHead(url === "/image" ? 200 : 404).end(bytes);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

describe("an upload", () => {
  it("of a small ISO can be read back, and its task runs on the node contacted", async () => {
    const { simulator, controls } = await simulate({ tls: true });
    const bytes = Buffer.from("seed\r\n--data");
    expect((await upload(simulator, { content: "iso" }, "seed.iso", bytes)).body.data).toMatch(
      /^UPID:pve1:.*:imgcopy:/,
    );
    expect(controls.fileBytes("pve2", "local:iso/seed.iso")).toEqual(bytes);
  });

  it("of an image is imported at its virtual size", async () => {
    const { simulator, task, controls } = await simulate();
    const bytes = Buffer.concat([qcow2(3 * 1024 ** 3), Buffer.alloc(6 * 1024 ** 2)]);
    await upload(
      simulator,
      { content: "import", "checksum-algorithm": "sha256", checksum: sha256(bytes) },
      "cloud.qcow2",
      bytes,
    );
    await task("POST /nodes/pve2/qemu", {
      vmid: 100,
      scsi0: "local-lvm:0,import-from=local:import/cloud.qcow2",
    });
    expect(controls.config(100).scsi0).toBe("local-lvm:vm-100-disk-0,size=3G");
  });

  it.each([
    [{ content: "import" }, "cloud.raw", "not in raw format"],
    [{ content: "import", "checksum-algorithm": "md5", checksum: "00" }, "cloud.qcow2", "checksum mismatch"],
  ])("with %j as %s fails and leaves nothing", async (fields, filename, reason) => {
    const { simulator, outcome, data } = await simulate();
    const { body } = await upload(simulator, fields, filename, qcow2(1024));
    expect((await outcome(body.data)).exitstatus).toContain(reason);
    expect(await data(`GET ${LOCAL}/content`, { content: "import" })).toEqual([]);
  });

  it.each([
    [{ content: "snippets" }, "user.yaml", 400],
    [{ content: "import" }, "cloud.img", 400],
    [{ checksum: "00", "checksum-algorithm": "md5", content: "iso" }, "seed.iso", 501],
    [{ content: "iso", checksum: "00", "checksum-algorithm": "md5" }, "seed.iso", 400],
  ])("with %j as %s is refused", async (fields, filename, status) => {
    const { simulator } = await simulate();
    expect((await upload(simulator, fields, filename, qcow2(1024))).status).toBe(status);
  });
});

describe("a download", () => {
  it("from loopback is real, and is repeated only with a matching checksum", async () => {
    const { task, call } = await simulate();
    const bytes = qcow2(1024 ** 3);
    const origin = await serveImage(bytes);
    const params = { content: "import", filename: "cloud.qcow2", url: `${origin}/image` };
    const download = (more: object) => task(`POST ${LOCAL}/download-url`, { ...params, ...more });
    expect(await download({ url: `${origin}/missing` })).toBe("download failed: exit code 8");
    expect(await download({})).toBe("OK");
    expect(await download({})).toContain("refusing to override");
    expect(await download({ checksum: sha256(bytes), "checksum-algorithm": "sha256" })).toBe("OK");
    expect((await call("GET /nodes/pve2/query-url-metadata", { url: `${origin}/missing` })).reason).toContain(
      "404",
    );
  });

  it("that leads off loopback is pretended to succeed", async () => {
    const { task, controls } = await simulate();
    const url = `${await serveImage(qcow2(1024))}/elsewhere`;
    expect(
      await task(`POST ${LOCAL}/download-url`, { content: "import", filename: "cloud.qcow2", url }),
    ).toBe("OK");
    expect(controls.volumes()).toContainEqual(
      expect.objectContaining({ volid: "local:import/cloud.qcow2", size: 64 * 1024 ** 2 }),
    );
  });

  it.each([
    ["http://127.0.0.1:8006/", true],
    ["https://localhost/", true],
    ["http://[::1]/", true],
    ["http://192.0.2.1/", false],
    ["https://127.0.0.1.invalid/", false],
    ["https://localhost@images.invalid/", false],
  ])("takes %s for loopback: %s", (url, expected) => {
    expect(isLoopback(new URL(url))).toBe(expected);
  });
});

import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { ProxmoxError } from "../../../lib/proxmox/client";
import { ImageStore } from "../../../lib/proxmox/images";
import { MiB } from "../../../lib/spec/size";
import { serve } from "../../http/server";
import { image, PACKED, QCOW2, RAW, sha256, temporaryFolder } from "./samples";

const on = (node, shared = false) => ({ node, storage: "local", shared });
const taskFailure = (reason) =>
  new ProxmoxError("failed", { code: "x", summary: reason }, { reason, upid: "UPID" });

/** A client that keeps each node's files in memory. `write` is only ever download-url. */
function fakeClient() {
  const files = new Map();
  const put = (node, filename, bytes) => void files.set(`${node}/local:import/${filename}`, bytes);
  const client = {
    files,
    tasks: [],
    get: async (path) => {
      if (path === "/cluster/tasks") return client.tasks;
      const [, , node, , , , volid] = path.split("/");
      if (volid) return { size: files.get(`${node}/${decodeURIComponent(volid)}`).length };
      const keys = [...files.keys()].filter((key) => key.startsWith(node));
      return keys.map((key) => ({ volid: key.slice(node.length + 1) }));
    },
    write: vi.fn(async (_, path, { filename }) => put(path.split("/")[2], filename, QCOW2)),
    upload: vi.fn(async ({ node, filename }, body, onProgress) => {
      const bytes = await buffer(body.open());
      expect([bytes.length, sha256(bytes)]).toEqual([body.size, body.sha256]);
      onProgress(bytes.length);
      put(node, filename, bytes);
    }),
    waitForTask: vi.fn(),
  };
  return client;
}

function setUp({ client = fakeClient(), offline = false } = {}) {
  const store = new ImageStore(client, { offline });
  onTestFinished(() => store.dispose());
  const progress = [];
  const ensure = (source, target = on("pve1")) =>
    store.ensure(image(source), target, (each) => progress.push(each));
  return { client, ensure, progress, checksums: () => [...client.files.values()].map(sha256) };
}

const publish = async (bytes) => (await serve((_, response) => response.end(bytes))).url;

async function unreachable() {
  const { url, stop } = await serve(() => {});
  await stop();
  return url;
}

describe("a packed image", () => {
  it.each(["gz", "xz", "zst"])("in %s is fetched once, and uploaded once to each node", async (packing) => {
    const served = vi.fn((request, response) => {
      if (request.url === "/mirror") response.end(PACKED[packing]);
      else response.writeHead(302, { location: "/mirror" }).end();
    });
    const source = { url: `${(await serve(served)).url}/os.raw.${packing}`, sha256: sha256(PACKED[packing]) };
    const { client, ensure, progress, checksums } = setUp();
    const results = await Promise.all(["pve1", "pve2", "pve1"].map((node) => ensure(source, on(node))));

    const volid = `local:import/slotwise-os-${source.sha256.slice(0, 12)}.raw`;
    expect(results).toEqual([1, 2, 3].map(() => ({ volid, sizeBytes: MiB })));
    expect(checksums()).toEqual([sha256(RAW), sha256(RAW)]);
    expect(new Set(progress.map(({ label }) => label.split(" ")[0]))).toEqual(
      new Set(["downloading", "unpacking", "uploading"]),
    );
    expect(await setUp({ client }).ensure(source)).toEqual(results[0]);
    expect(served).toHaveBeenCalledTimes(2);
    expect(client.upload).toHaveBeenCalledTimes(2);
  });

  it.each(["gz", "xz", "zst"])(
    "of two joined %s streams is unpacked whole, whatever its name",
    async (packing) => {
      const { ensure, checksums } = setUp();
      await ensure({ url: await publish(Buffer.concat([PACKED[packing], PACKED[packing]])) });
      expect(checksums()).toEqual([sha256(Buffer.concat([RAW, RAW]))]);
    },
  );

  it("is uploaded once to a shared storage", async () => {
    const { client, ensure } = setUp();
    const url = `${await publish(PACKED.gz)}/os.gz`;
    await Promise.all([ensure({ url }, on("pve1", true)), ensure({ url }, on("pve2", true))]);
    expect(client.upload).toHaveBeenCalledOnce();
  });

  it("leaves a URL's query, which may be a signature, out of its errors", async () => {
    const { url } = await serve((_request, response) => response.writeHead(403).end());
    await expect(setUp().ensure({ url: `${url}/os.gz?key=hunter2` })).rejects.toThrow(
      /^(?!.*hunter2).*HTTP 403/,
    );
  });
});

describe("a bare URL", () => {
  it("is fetched by the node, under its real format", async () => {
    const { client, ensure } = setUp();
    const source = { url: `${await publish(QCOW2)}/noble.img`, sha256: sha256(QCOW2) };
    expect((await ensure(source)).volid).toMatch(/noble-\w+\.qcow2$/);
    expect(client.write.mock.calls[0][2]).toMatchObject({ url: source.url, checksum: source.sha256 });
    expect(client.upload).not.toHaveBeenCalled();
  });

  it("that only the node can reach is tried as qcow2, then as raw", async () => {
    const { client, ensure } = setUp();
    client.write.mockRejectedValueOnce(taskFailure("Could not open 'x': Image is not in qcow2 format"));
    expect((await ensure({ url: `${await unreachable()}/os.img` })).volid).toMatch(/\.raw$/);
  });

  it("that only this machine can reach is uploaded", async () => {
    const { client, ensure, checksums } = setUp();
    client.write.mockRejectedValueOnce(taskFailure("download failed: exit code 4"));
    await ensure({ url: await publish(RAW) });
    expect(checksums()).toEqual([sha256(RAW)]);
  });

  it.each([
    ["download failed: exit code 4", "nor by pve1"],
    ["checksum mismatch: got 'aa' != expect 'bb'", "has the checksum aa"],
  ])("explains the node's %j", async (reason, words) => {
    const { client, ensure } = setUp();
    client.write.mockRejectedValue(taskFailure(reason));
    await expect(ensure({ url: await unreachable() })).rejects.toThrow(words);
  });
});

describe("bad input", () => {
  const sending = (bytes) => (response) => response.end(bytes);
  const cutOff = (response) =>
    response.writeHead(200, { "content-length": 999 }).write("x", () => response.destroy());
  const garbled = Buffer.from(PACKED.xz).fill(7, 60, 70);

  it.each([
    ["a wrong checksum", "os.gz", sending(PACKED.xz), "has the checksum", { sha256: sha256(PACKED.gz) }],
    ["a cut-off download", "os.gz", cutOff, "cut off while downloading", {}],
    ["a truncated gz", "os.gz", sending(PACKED.gz.subarray(0, -20)), "unpacked as gz", {}],
    ["a truncated xz", "os.xz", sending(PACKED.xz.subarray(0, -20)), "unpacked as xz", {}],
    ["a garbled xz", "os.xz", sending(garbled), "unpacked as xz", {}],
    ["a truncated zst", "os.zst", sending(PACKED.zst.subarray(0, -20)), "unpacked as zst", {}],
    [
      "a zst with a changed byte",
      "os.zst",
      sending(Buffer.from(PACKED.zst).fill("X", 10, 11)),
      "damaged",
      {},
    ],
    ["a web page for an archive", "os.gz", sending("<!DOCTYPE html>"), "is a web page", {}],
    ["an archive with a damaged start", "os.xz", sending("X7zXZ and so on"), "its start is damaged", {}],
    ["a web page for a disk", "os.img", sending("\n<html>"), "is a web page", {}],
    ["an empty reply", "os.gz", sending(""), "is empty", {}],
    ["a wrong format", "os.gz", sending(QCOW2), "is qcow2, not raw", { format: "raw" }],
    ["a missing URL", "os.img", (response) => response.writeHead(404).end(), "HTTP 404", {}],
    [
      "a redirect loop",
      "os.gz",
      (response) => response.writeHead(302, { location: "/" }).end(),
      "redirects",
      {},
    ],
  ])("%s leaves nothing behind, and is not remembered", async (_, name, misbehave, words, stated) => {
    const folder = temporaryFolder();
    vi.stubEnv("TMPDIR", folder);
    onTestFinished(() => void vi.unstubAllEnvs());
    let respond = misbehave;
    const source = {
      url: `${(await serve((_request, response) => respond(response))).url}/${name}`,
      ...stated,
    };
    const { client, ensure, checksums } = setUp();

    await expect(ensure(source)).rejects.toThrow(new RegExp(`^lab/pve/os: .*${words}`));
    expect([client.files.size, readdirSync(folder)]).toEqual([0, []]);
    respond = sending(PACKED.gz);
    await ensure(source);
    expect(checksums()).toEqual([sha256(RAW)]);
  });

  it("names a missing file", async () => {
    await expect(setUp().ensure({ file: join(temporaryFolder(), "no.img") })).rejects.toThrow(
      "no.img cannot be read",
    );
  });
});

it("uploads a local file again only when it has changed", async () => {
  const file = join(temporaryFolder(), "os.img");
  const client = fakeClient();
  const run = async (bytes) => {
    writeFileSync(file, bytes);
    return (await setUp({ client }).ensure({ file })).volid;
  };
  const first = await run(RAW);
  expect(await run(RAW)).toBe(first);
  expect(await run(Buffer.concat([RAW, RAW]))).not.toBe(first);
  expect(client.upload).toHaveBeenCalledTimes(2);
});

it("does not use a file that an earlier run's task is still copying", async () => {
  const source = { url: `${await publish(PACKED.gz)}/os.gz` };
  const { client, ensure } = setUp();
  await ensure(source);
  const [key] = client.files.keys();
  client.files.set(key, RAW.subarray(0, 10));
  client.tasks = [{ upid: "UPID", type: "imgcopy" }];
  client.waitForTask.mockImplementation(async () => client.files.set(key, RAW));
  expect((await setUp({ client }).ensure(source)).sizeBytes).toBe(MiB);
});

import { Readable } from "node:stream";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { apiPath, CONCURRENCY } from "../../../lib/proxmox/client";
import { DROP, mockProxmox, refuse, running, stopped, UPID } from "./mock";

const CONFIG = "/nodes/pve1/qemu/100/config";

const taskThat = (poll) => (request, count) =>
  request.method === "GET" ? poll(request, count) : { data: UPID };

describe("encoding", () => {
  it("keeps a value within its path segment", () => {
    expect(apiPath`/a/${"x/../y?z"}/b/${7}`).toBe("/a/x%2F..%2Fy%3Fz/b/7");
  });

  it("keeps text as text, in a body or a query", async () => {
    const { client, requests } = await mockProxmox(() => ({ data: null }));
    const params = { text: "a;b=1&c+ é\n", on: true, off: false, zero: 0, empty: "", absent: undefined };
    await client.write("PUT", CONFIG, params);
    await client.write("DELETE", CONFIG, params);
    const form = "text=a%3Bb%3D1%26c%2B+%C3%A9%0A&on=1&off=0&zero=0&empty=";
    expect(requests.map(({ url, body }) => [url, body.toString()])).toEqual([
      [`/api2/json${CONFIG}`, form],
      [`/api2/json${CONFIG}?${form}`, ""],
    ]);
  });
});

describe("get", () => {
  it("tries again where a node or the connection fails", async () => {
    const answers = [refuse(595), DROP, refuse(596), { data: 7 }];
    const { client } = await mockProxmox(() => answers.shift());
    expect(await client.get(CONFIG, z.number())).toBe(7);
  });

  it.each([
    [595, undefined, 4],
    [595, { retry: false }, 1],
    [500, undefined, 1],
  ])("answered %i with %j, tries %i times", async (status, options, tries) => {
    const { client, requests } = await mockProxmox(() => refuse(status));
    await expect(client.get(CONFIG, z.unknown(), {}, options)).rejects.toMatchObject({ status });
    expect(requests).toHaveLength(tries);
  });

  it.each([
    [{ data: [{ vmid: "x" }] }, "data.0.vmid"],
    ["<html>", "not JSON with a data field"],
    [refuse(404), "Check that the endpoint"],
  ])("explains the reply %j", async (reply, words) => {
    const { client } = await mockProxmox(() => reply);
    await expect(client.get(CONFIG, z.array(z.object({ vmid: z.number() })))).rejects.toThrow(words);
  });
});

describe("write", () => {
  it.each([
    ["conflict", "checksum mismatch (file change by other user?)"],
    ["conflict", "checksum missmatch (file change by other user?)"],
    ["conflict", "detected modified configuration - file changed by other user? Try again."],
    ["conflict", "unable to create VM 100 - VM 100 already exists on node 'pve1'"],
    ["conflict", "unable to create VM 100: config file already exists"],
    ["busy", "can't lock file '/var/lock/qemu-server/lock-100.conf' - got timeout"],
    ["busy", "cfs-lock 'storage-ceph' error: got lock request timeout"],
    ["busy", "VM is locked (backup)"],
    ["busy", "cluster not ready - no quorum?"],
    ["uncertain", "'storage-ceph'-locked command timed out - aborting"],
    ["failed", "disk image '/mnt/data/images/100/vm-100-disk-0.raw' already exists"],
    ["failed", "checksum mismatch: got 'aa' != expect 'bb'"],
    ["failed", "VM quit/powerdown failed - got timeout"],
  ])("is %s after %j, in a reply or a task", async (kind, reason) => {
    const direct = await mockProxmox(() => refuse(500, reason));
    await expect(direct.client.write("PUT", CONFIG)).rejects.toMatchObject({ kind, reason, status: 500 });
    expect(direct.requests).toHaveLength(1);
    const { client } = await mockProxmox(taskThat(() => stopped(reason)));
    await expect(client.write("POST", CONFIG)).rejects.toMatchObject({ kind, reason, upid: UPID });
  });

  it.each([
    ["busy", refuse(595)],
    ["uncertain", refuse(596)],
    ["uncertain", refuse(599)],
    ["uncertain", refuse(504)],
    ["uncertain", DROP],
    ["uncertain", "<html>"],
  ])("is %s after %o, and is not resent", async (kind, reply) => {
    const { client, requests } = await mockProxmox(() => reply);
    await expect(client.write("PUT", CONFIG, { cores: 2 })).rejects.toMatchObject({ kind });
    expect(requests).toHaveLength(1);
  });

  it("is busy when nothing was sent", async () => {
    const { client, stop } = await mockProxmox(() => DROP);
    await stop();
    await expect(client.write("PUT", CONFIG)).rejects.toMatchObject({ kind: "busy" });
  });

  it.each([
    [
      refuse(400, "Parameter verification failed.", { errors: { cores: "too low", name: "format\nbad\n" } }),
      "cores: too low; name: format bad.",
    ],
    [
      refuse(403, "Permission check failed (/vms/100, VM.Audit|VM.Clone)"),
      "VM.Audit or VM.Clone on /vms/100",
    ],
    [refuse(500, "first", { message: "first\nsecond\n" }), "first second."],
    [refuse(500, "only root can set 'args' config"), "password login as root@pam"],
  ])("explains %j", async (reply, words) => {
    const { client } = await mockProxmox(() => reply);
    await expect(client.write("PUT", CONFIG)).rejects.toThrow(words);
  });

  it("scrubs secrets from replies and tasks", async () => {
    const reason = "bad 'p  w/d' (p%20%20w%2Fd)";
    for (const answer of [() => refuse(500, reason), taskThat(() => stopped(reason))]) {
      const { client } = await mockProxmox(answer);
      const error = await client.write("POST", CONFIG, {}, { secrets: ["p  w/d"] }).catch((each) => each);
      expect(error.reason).toBe("bad '(secret)' ((secret))");
      expect(error.message).toContain(error.reason);
    }
  });
});

describe("tasks", () => {
  it("polls the task's own node through an outage, and returns its warnings", async () => {
    const log = { data: [{ t: "copying" }, { t: "WARN: iothread ignored" }, { t: "TASK WARNINGS: 1" }] };
    const answers = [running, ...Array(9).fill(DROP), running, stopped("WARNINGS: 1"), log];
    const { client, requests } = await mockProxmox(taskThat(() => answers.shift()));
    expect(await client.write("POST", CONFIG)).toEqual({ warnings: ["iothread ignored"] });
    expect(requests[1].path).toBe(apiPath`/nodes/pve2/tasks/${UPID}/status`);
  });

  it.each([
    [running, 0.05, "still running"],
    [refuse(595), 3600, "could not be followed"],
    [refuse(403), 3600, "could not be followed"],
  ])("is uncertain when polls keep answering %j", async (reply, timeoutSeconds, words) => {
    const { client } = await mockProxmox(() => reply);
    await expect(client.waitForTask(UPID, timeoutSeconds)).rejects.toMatchObject({
      kind: "uncertain",
      upid: UPID,
      message: expect.stringContaining(words),
    });
  });

  it("explains a killed task", async () => {
    const { client } = await mockProxmox(() => stopped("unexpected status"));
    await expect(client.waitForTask(UPID)).rejects.toThrow(/killed.*qm unlock/);
  });
});

describe("concurrency", () => {
  /** Answers nothing until `expected` calls are in, then checks that no more come before it lets them all go. */
  async function expectAtOnce(expected, start) {
    let release;
    const gate = new Promise((resolve) => (release = resolve));
    const { client, requests } = await mockProxmox(() => gate);
    const calls = Array.from({ length: 24 }, (_, i) => start(client, `/nodes/pve${i % 2}/qemu`, i));
    await expect.poll(() => requests.length, { timeout: 60_000 }).toBeGreaterThanOrEqual(expected);
    await client.pause(50_000);
    expect(requests).toHaveLength(expected);
    release({ data: null });
    await Promise.all(calls);
  }

  it("bounds reads for each node", () =>
    expectAtOnce(2 * CONCURRENCY.readsPerNode, (client, path) => client.get(path, z.null())));

  it("bounds writes for each node, whatever their storages", () =>
    expectAtOnce(2 * CONCURRENCY.writesPerNode, (client, path, i) =>
      client.write("POST", path, {}, { storage: `store${i}` }),
    ));

  it("bounds allocations, and leaves the node's other places free", () =>
    expectAtOnce(2 * CONCURRENCY.allocationsPerStorage + 2, (client, path, i) =>
      client.write("POST", path, {}, { storage: i < 22 ? `${path}/local` : undefined }),
    ));

  it("holds a place until the task ends", async () => {
    const { client, requests } = await mockProxmox(taskThat(() => stopped()));
    await Promise.all([1, 2, 3].map(() => client.write("POST", CONFIG, {}, { storage: "local" })));
    const methods = requests.map(({ method }) => method);
    expect(methods.lastIndexOf("POST")).toBeGreaterThan(methods.indexOf("GET"));
  });
});

it("uploads a form of known length, with the file last", async () => {
  const { client, requests } = await mockProxmox(taskThat(() => stopped()));
  const progress = [];
  await client.upload(
    { node: "pve1", storage: "local", content: "iso", filename: "seed.iso" },
    { size: 6, sha256: "ab", open: () => Readable.from([Buffer.from("one"), Buffer.from("two")]) },
    (sent) => progress.push(sent),
  );
  const [{ path, headers, body }, poll] = requests;
  const form = await new Response(body, { headers }).formData();
  expect(path).toBe("/nodes/pve1/storage/local/upload");
  expect(headers["content-length"]).toBe(String(body.length));
  expect([...form.keys()]).toEqual(["content", "checksum-algorithm", "checksum", "filename"]);
  const file = form.get("filename") as File;
  expect([file.name, await file.text()]).toEqual(["seed.iso", "onetwo"]);
  expect(progress).toEqual([3, 6]);
  expect(poll.path).toContain("/nodes/pve2/tasks/");
});

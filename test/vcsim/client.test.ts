import { X509Certificate } from "node:crypto";
import { describe, expect, onTestFinished, test } from "vitest";
import { VsphereClient } from "../../lib/vsphere/client";
import { data, FIELDS } from "../../lib/vsphere/data";
import { fieldsOf } from "./support/schema";
import { startWorld } from "./support/world";
import { Refusal } from "./support/xml";

async function connect(env = {}) {
  const world = await startWorld();
  const client = new VsphereClient({}, { ...world.proxy.env, ...env }, { pace: 0.01 });
  onTestFinished(() => client.close());
  const vm = { $ref: "VirtualMachine", id: (await world.admin.addVm("one")).text };
  const annotate = (annotation: string, more = {}) =>
    client.runTask({
      method: "ReconfigVM_Task",
      target: vm,
      args: { spec: data("VirtualMachineConfigSpec", { annotation, ...more }) },
    });
  return { ...world, client, vm, annotate };
}

describe("logins", () => {
  test("many calls at once share one login, and closing ends it", async () => {
    const { client, vm, proxy, vcenter } = await connect();
    await Promise.all(Array.from({ length: 20 }, () => client.read(vm, ["name"])));
    expect(proxy.named("Login")).toHaveLength(1);
    await client.close();
    expect(vcenter.loginCount).toBe(0);
  });

  test("an expired login is renewed once, and never reads as a VM without properties", async () => {
    const { client, vm, proxy, vcenter } = await connect();
    await client.services();
    await vcenter.expireLogins();
    const reads = await Promise.all([1, 2, 3].map(() => client.read(vm, ["name"])));
    expect(reads.map(({ properties }) => properties.name)).toEqual(["one", "one", "one"]);
    expect(proxy.named("Login")).toHaveLength(2);
  });

  test("a write that met an expired login is made once, and its task is followed across another", async () => {
    const { client, proxy, vcenter, admin, annotate } = await connect();
    await client.services();
    await vcenter.expireLogins();
    proxy.intercept("RetrievePropertiesEx", { before: () => vcenter.expireLogins() });
    await annotate("after");
    expect((await admin.vm("one")).annotation).toBe("after");
    expect(proxy.named("Login")).toHaveLength(3);
  });

  test("a wrong password is tried only once, and is not shown", async () => {
    const { client, vm, proxy } = await connect({ VSPHERE_PASSWORD: "wrong horse" });
    await expect(client.read(vm, ["name"])).rejects.toThrow(/InvalidLogin.*Check VSPHERE_USER/);
    await expect(client.read(vm, ["name"])).rejects.not.toThrow("wrong horse");
    expect(proxy.named("Login")).toHaveLength(1);
  });

  test("a password that the server repeats is hidden", async () => {
    const { client, proxy } = await connect();
    proxy.intercept("Login", { fault: new Refusal("InvalidLogin", `No ${proxy.env.VSPHERE_PASSWORD} here`) });
    await expect(client.services()).rejects.toThrow("No *** here");
  });

  test("an unknown certificate is refused before any request, and its fingerprint is enough", async () => {
    const { client, proxy } = await connect({ VSPHERE_CA_FILE: undefined });
    const { fingerprint256 } = new X509Certificate(proxy.env.VSPHERE_CA_FILE);
    await expect(client.services()).rejects.toThrow(fingerprint256);
    expect(proxy.requests).toEqual([]);

    const pinned = new VsphereClient(
      {},
      { ...proxy.env, VSPHERE_CA_FILE: "", VSPHERE_FINGERPRINT: fingerprint256 },
    );
    expect((await pinned.services()).about.apiType).toBe("VirtualCenter");
    await pinned.close();
  });
});

describe("reads", () => {
  test("follow every page, and start over if the login expires between two", async () => {
    const { client, admin, proxy, vcenter } = await connect();
    for (let index = 0; index < 7; index++) await admin.addVm(`vm-${index}`);
    proxy.intercept("ContinueRetrievePropertiesEx", { before: () => vcenter.expireLogins() });
    const found = await client.readAll((await client.services()).rootFolder, { VirtualMachine: ["name"] });
    expect(found.map(({ properties }) => String(properties.name)).toSorted()).toEqual(await admin.vmNames());
  });

  test("are tried again after a lost reply or a failing gateway", async () => {
    const { client, vm, proxy } = await connect();
    proxy.intercept("RetrievePropertiesEx", { lose: "reply" });
    proxy.intercept("RetrievePropertiesEx", { status: 503 });
    expect((await client.read(vm, ["name"])).properties).toEqual({ name: "one" });
  });

  test("tell an object that cannot be read from one that is gone", async () => {
    const { client, vm, vcenter, admin } = await connect();
    vcenter.hidden.set(vm.id, new Refusal("NoPermission", "", { privilegeId: "System.Read" }));
    expect((await client.read(vm, ["name"])).unreadable?.type).toBe("NoPermission");
    await admin.onVm("one", "Destroy_Task");
    await expect(client.read(vm, ["name"])).rejects.toMatchObject({
      fault: { type: "ManagedObjectNotFound" },
    });
  });

  test("a web server that is no vCenter is named as such", async () => {
    const { client, proxy } = await connect();
    proxy.intercept("RetrieveServiceContent", { status: 404 });
    await expect(client.services()).rejects.toThrow(/HTTP 404.*Check that the endpoint is a vCenter/);
  });
});

describe("writes", () => {
  test.each([
    ["a stale changeVersion", { changeVersion: "0" }, "conflict", "ConcurrentAccess"],
    ["a bad value", { memoryMB: 1001 }, "failed", "configSpec.memoryMB"],
  ])("%s fails with its kind and the server's words", async (_name, fields, kind, words) => {
    const { annotate } = await connect();
    await expect(annotate("x", fields)).rejects.toMatchObject({
      kind,
      message: expect.stringContaining(words),
    });
  });

  test.each([{ lose: "reply" as const }, { status: 502 }])(
    "%o is uncertain, and not sent again",
    async (how) => {
      const { annotate, proxy } = await connect();
      proxy.intercept("ReconfigVM_Task", how);
      await expect(annotate("x")).rejects.toMatchObject({ kind: "uncertain" });
      expect(proxy.writes).toHaveLength(1);
    },
  );

  test("a task that outlasts its deadline is uncertain, and the next write is busy", async () => {
    const { client, vm, proxy, annotate } = await connect();
    proxy.intercept("PowerOnVM_Task", { task: () => new Promise(() => {}) });
    const start = client.runTask({ method: "PowerOnVM_Task", target: vm, timeoutSeconds: 0.05 });
    await expect(start).rejects.toMatchObject({ kind: "uncertain", message: /still running/ });
    await expect(annotate("x")).rejects.toMatchObject({ kind: "busy" });
  });
});

test("every field that the client can write is in the schema, in that order", () => {
  for (const [type, ours] of Object.entries<readonly string[]>(FIELDS)) {
    const theirs = fieldsOf(type).map(({ name }) => name);
    expect([type, ...theirs.filter((name) => ours.includes(name))]).toEqual([type, ...ours]);
  }
});

describe("the proxy", () => {
  test.each([
    ["fields out of order", { memoryMB: 512, numCPUs: 1 }],
    ["an unknown field", { colour: "red" }],
    ["an advanced setting without a type", { extraConfig: { key: "a", value: "b" } }],
  ])("refuses %s, as vCenter would", async (_name, spec) => {
    const { client, vm, proxy } = await connect();
    await expect(client.call({ method: "ReconfigVM_Task", target: vm, args: { spec } })).rejects.toThrow(
      "InvalidRequest",
    );
    expect(proxy.violations.splice(0)).toHaveLength(1);
  });
});

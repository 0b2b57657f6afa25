import { expect, test } from "vitest";
import { disks, Lab, stackWith, vm } from "./sandbox";

test("with no terminal and no --yes, nothing is written", async () => {
  const lab = await Lab.start();
  lab.declare(vm("web"));
  const before = await lab.snapshot();
  expect(await lab.fails("apply main.ts")).toContain("add --yes.");
  expect((await lab.run("plan main.ts --detailed-exitcode")).code).toBe(2);
  expect(await lab.snapshot()).toEqual(before);
  expect(lab.has("cdktf.out")).toBe(false);
});

test("the commands that only read accept the flags of apply, and still write nothing", async () => {
  const lab = await Lab.start();
  lab.declare(vm("web"));
  await lab.succeeds("apply main.ts --yes");
  lab.declare(vm("web", { cores: 8 }));
  const before = await lab.snapshot();
  for (const command of ["plan", "status", "output"]) {
    await lab.succeeds(`${command} main.ts --yes --allow data-loss --frozen`);
  }
  expect(await lab.snapshot()).toEqual(before);
});

test("with the lock lost, status names the consent, and does not say that there are no VMs", async () => {
  const lab = await Lab.start();
  lab.declare(vm("web"));
  await lab.succeeds("apply main.ts --yes");
  lab.write("slotwise.lock.json", JSON.stringify({ version: 1, entries: [] }));
  const { code, stdout, stderr } = await lab.run("status main.ts");
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  expect(stderr).toContain("--allow takeover");
});

test("erasing needs consent by name, and without it not even the harmless part is applied", async () => {
  const lab = await Lab.start();
  lab.declare(vm("old", { disks: disks("data") }));
  await lab.succeeds("apply main.ts --yes");
  const before = await lab.snapshot();

  lab.declare(vm("new"));
  expect(await lab.fails("apply main.ts --yes --allow restart")).toContain("add --allow data-loss.");
  expect(await lab.snapshot()).toEqual(before);

  const printed = await lab.succeeds("apply main.ts --yes", { SLOTWISE_ALLOW: "restart,data-loss" });
  expect(printed).toMatch(/erases .*data.*local-lvm:vm-\d+-disk-\d+ \(1G\)/);
  expect(await lab.names()).toEqual(["new"]);
  await lab.succeeds("apply main.ts");
});

test("prune erases a kept volume only with consent, and destroy is its own", async () => {
  const lab = await Lab.start();
  lab.declare(vm("db", { disks: disks("a", "b") }));
  await lab.succeeds("apply main.ts --yes");
  lab.declare(vm("db", { disks: disks("b") }));
  await lab.succeeds("apply main.ts --yes");
  const { unused0: kept } = await lab.config("db");

  await lab.fails("prune main.ts --yes");
  expect(await lab.volumes()).toContain(kept);
  await lab.succeeds("prune main.ts --yes --allow data-loss");
  expect(await lab.volumes()).not.toContain(kept);

  expect(await lab.fails("destroy main.ts")).toContain("add --yes.");
  await lab.succeeds("destroy main.ts --yes");
  expect(await lab.names()).toEqual([]);
});

test("a frozen lock refuses a change to it, and lets other changes through", async () => {
  const lab = await Lab.start();
  lab.declare(vm("db"));
  await lab.succeeds("apply main.ts --yes");
  const before = await lab.snapshot();

  lab.declare(vm("db", { disks: disks("data") }));
  expect(await lab.fails("apply main.ts --yes --frozen")).toContain("frozen");
  expect(await lab.fails("plan main.ts", { SLOTWISE_FROZEN: "1" })).toContain("frozen");
  expect(await lab.snapshot()).toEqual(before);

  lab.declare(vm("db", { tags: ["prod"] }));
  await lab.succeeds("apply main.ts --yes --frozen");
  expect((await lab.config("db")).tags).toContain("prod");
  expect(lab.read("slotwise.lock.json")).toBe(before.lock);
});

test("an error in one cluster stops them all, and --stack and --only narrow a run", async () => {
  const lab = await Lab.start();
  const broken = `const other = new ProxmoxCluster(new TerraformStack(app, "prod"), "pve");
    new Vm(other, "db", { node: "pve1", disks: [{ name: "data", size: "1G", storage: "nowhere" }], nics: [] });`;
  lab.write("main.ts", stackWith(vm("web") + vm("mail") + broken));
  expect(await lab.fails("apply main.ts --yes")).toContain("nowhere");
  expect(await lab.names()).toEqual([]);

  await lab.succeeds("apply main.ts --yes --stack lab --only web");
  expect(await lab.names()).toEqual(["web"]);
  expect(await lab.run("status main.ts")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/mail .*not created\nweb .*up to date/),
    stderr: expect.stringContaining("nowhere"),
  });
});

test("a blocked VM fails the run, and the others go ahead", async () => {
  const lab = await Lab.start();
  lab.declare(vm("db"));
  await lab.succeeds("apply main.ts --yes");
  const { description } = await lab.config("db");
  await lab.config("db", { description: description.replace("{", "{{") });

  lab.declare(vm("db"), vm("web"));
  expect(await lab.fails("plan main.ts --detailed-exitcode")).toContain("No work can be done on db");
  await lab.fails("apply main.ts --yes");
  expect(await lab.names()).toEqual(["db", "web"]);
});

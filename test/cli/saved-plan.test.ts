import { expect, test } from "vitest";
import { disks, Lab, Sandbox, vm } from "./sandbox";

test("a saved plan holds no secret, and applies once, with its own options and no entry file", async () => {
  const lab = await Lab.start();
  lab.env.PASSWORD = "planted-password";
  const cloudInit = `{ user: "ops", password: Secret.fromEnv("PASSWORD") }`;
  lab.declare(`new Vm(pve, "db", { template: "debian-12", cloudInit: ${cloudInit} });`, vm("web"));
  lab.write("plans/.keep", "");
  await lab.succeeds("plan main.ts --only db --out plans/next.json");
  expect(lab.read("plans/next.json")).not.toContain(lab.env.PASSWORD);
  expect(lab.read("plans/next.json")).not.toContain(lab.env.PROXMOX_VE_API_TOKEN.split("=")[1]);

  await lab.succeeds("apply --plan plans/next.json --yes");
  expect(await lab.names()).toEqual(["db"]);
  expect(await lab.fails("apply main.ts --plan plans/next.json --yes")).toContain("no longer stands");
});

test("a saved plan is refused once the stack or the VM has moved, or for another cluster", async () => {
  const [lab, elsewhere] = [await Lab.start(), await Lab.start()];
  lab.declare(vm("db", { cores: 1 }));
  await lab.succeeds("plan main.ts --out plan.json");
  expect(await lab.fails("apply --plan plan.json --yes", elsewhere.env)).toContain("It was made against");
  await lab.succeeds("apply main.ts --plan plan.json --yes");

  lab.declare(vm("db", { cores: 2 }));
  await lab.succeeds("plan main.ts --out plan.json");
  lab.declare(vm("db", { cores: 2, disks: disks("late") }));
  expect(await lab.fails("apply --plan plan.json --yes")).toMatch(/db: now needs .*late/);

  lab.declare(vm("db", { cores: 2 }));
  await lab.config("db", { cores: "3" });
  const before = await lab.snapshot();
  expect(await lab.fails("apply --plan plan.json --yes")).toContain("3 → 2");
  expect(await lab.snapshot()).toEqual(before);
});

test("a rehearsal, or a file that is no plan, is never applied to a cluster", async () => {
  const sandbox = new Sandbox();
  sandbox.declare(vm("db"));
  await sandbox.succeeds("plan main.ts --simulate --out plan.json");
  expect(await sandbox.fails("apply --plan plan.json --yes")).toContain("with --simulate");

  sandbox.write("newer.json", sandbox.read("plan.json").replace('"version": 2', '"version": 3'));
  expect(await sandbox.fails("apply --plan newer.json")).toContain('at "version"');
  expect(await sandbox.fails("apply --plan main.ts")).toContain("not valid JSON");
  expect(await sandbox.fails("apply --plan plan.json --only db")).toContain("cannot be used with");
});

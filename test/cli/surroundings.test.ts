import { chmodSync, existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Lab, Sandbox, vm } from "./sandbox";

const TRACE = /^\s+at |bug in slotwise/m;

test.each(["plan main.ts --simulate", "synth main.ts", "plan --simulate"])(
  "%s names a missing TMPDIR",
  async (commandLine) => {
    const sandbox = new Sandbox();
    sandbox.declare(vm("web"));
    sandbox.write("cdktf.json", '{ "app": "true" }');
    const env = { TMPDIR: join(sandbox.folder, "missing") };
    expect(await sandbox.fails(commandLine, env)).toMatch(/missing[^]*Set TMPDIR/);
  },
);

test.skipIf(!existsSync("/dev/full"))(
  "a full stdout fails the run, and does not cut an apply short",
  async () => {
    const lab = await Lab.start();
    lab.declare(vm("web"));
    for (const command of ["apply main.ts --yes", "plan main.ts --json", "--help", "sim"]) {
      const said = await lab.shell(`slotwise ${command} 2>&1 >/dev/full; echo "exit $?"`);
      expect(said).toMatch(/standard output[^]*exit 1/);
      expect(said).not.toMatch(TRACE);
    }
    expect(await lab.names()).toEqual(["web"]);
    expect(await lab.shell('slotwise plan main.ts --simulate 2>/dev/full; echo "exit $?"')).toContain(
      "exit 0",
    );

    await lab.succeeds("synth main.ts");
    const bridge =
      'cd cdktf.out/stacks/lab; echo {} | "$NODE" "${CLI%/*}/bridge.mjs" plan slotwise/lab-pve.json';
    const said = await lab.shell(`${bridge} 2>&1 >/dev/full; echo "exit $?"`);
    expect(said).toMatch(/standard output[^]*exit 1/);
    expect(said).not.toMatch(TRACE);
  },
);

test.skipIf(process.getuid?.() === 0)("a read-only project is named as the cause", async () => {
  const lab = await Lab.start();
  lab.declare(vm("web"));
  mkdirSync(join(lab.folder, "cdktf.out"));
  chmodSync(lab.folder, 0o555);
  onTestFinished(() => chmodSync(lab.folder, 0o755));
  await lab.succeeds("plan main.ts");
  for (const command of ["apply main.ts --yes", "synth main.ts", "init", "plan main.ts --simulate"])
    expect(await lab.fails(command)).toMatch(/permission denied[^]*permissions/);
  expect(await lab.names()).toEqual([]);
});

test("a working folder that is gone, or an entry below a file, gives no stack trace", async () => {
  const sandbox = new Sandbox();
  sandbox.declare(vm("web"));
  expect(await sandbox.fails("plan main.ts/main.ts")).not.toMatch(TRACE);
  const said = await sandbox.shell("mkdir gone; cd gone; rmdir ../gone; slotwise plan main.ts 2>&1; true");
  expect(said).toContain("working folder");
  expect(said).not.toMatch(TRACE);
});

test("init beside a package.json asks only for types that are installed", async () => {
  const sandbox = new Sandbox();
  sandbox.write("package.json", "{}");
  expect(await sandbox.succeeds("init")).toContain("npm install --save-dev typescript @types/node");
  expect(JSON.parse(sandbox.read("tsconfig.json")).compilerOptions.types).toBeUndefined();
});

const second = (props = "") =>
  `const two = new ProxmoxCluster(new TerraformStack(app, "two"), "pve", { defaults: { node: "pve1", network: "vmbr0" }, ${props} });`;
const plannedIds = (text: string) => [...text.matchAll(/\(VM (\d+) on/g)].map(([, id]) => id);

test("two stacks on one Proxmox plan the vmids that they get", async () => {
  const lab = await Lab.start();
  lab.declare(vm("a"), second(), 'new Vm(two, "b"); new Vm(two, "c", { vmid: 100 });');
  expect(plannedIds(await lab.succeeds("plan main.ts --out plan.json"))).toEqual(["101", "102", "100"]);
  await lab.succeeds("apply --plan plan.json --yes");
  const made = (await lab.vms()).map(({ name, vmid }) => `${name} ${vmid}`);
  expect(made.toSorted()).toEqual(["a 101", "b 102", "c 100"]);
});

test("two stacks may state one vmid only on different Proxmox clusters", async () => {
  const [lab, other] = [await Lab.start(), await Lab.start()];
  const vms = 'new Vm(two, "b", { vmid: 200 }); new Vm(two, "d");';
  lab.declare(vm("a", { vmid: 200 }), vm("c"), second(), vms);
  expect(await lab.fails("plan main.ts")).toMatch(/two\/pve\/b[^]*200[^]*lab\/pve\/a/);

  const { endpoint, apiToken } = other.simulator;
  const elsewhere = second(`endpoint: "${endpoint}", credentials: { apiToken: Secret.fromEnv("OTHER") }`);
  lab.declare(vm("a", { vmid: 200 }), vm("c"), elsewhere, vms);
  const ids = plannedIds(await lab.succeeds("plan main.ts", { OTHER: apiToken }));
  expect(ids).toEqual(["200", "100", "200", "100"]);
});

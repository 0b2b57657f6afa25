import { expect, onTestFinished, test } from "vitest";
import { startSimulator } from "../../lib/simulator";
import { Lab, Sandbox, stackWith, vm } from "./sandbox";

test("a missing endpoint and a missing or mistyped token each say what to do", async () => {
  const lab = await Lab.start();
  lab.declare(vm("web"));
  const plan = (env: object) => lab.fails("plan main.ts", env);
  expect(await plan({ PROXMOX_VE_ENDPOINT: undefined })).toMatch(/PROXMOX_VE_ENDPOINT.*--simulate/);
  expect(await plan({ PROXMOX_VE_API_TOKEN: undefined })).toContain("Set PROXMOX_VE_API_TOKEN");

  const refusal = await plan({ PROXMOX_VE_API_TOKEN: "root@pam!typo=planted-secret" });
  expect(refusal).toMatch(/token/i);
  expect(refusal).not.toContain("planted-secret");
});

test("a self-signed certificate is refused with the fingerprint that makes it work", async () => {
  const simulator = await startSimulator({ tls: true });
  onTestFinished(() => simulator.close());
  const sandbox = new Sandbox();
  sandbox.declare(vm("web"));
  sandbox.env.PROXMOX_VE_ENDPOINT = `${new URL(simulator.endpoint).host}/api2/json`;
  sandbox.env.PROXMOX_VE_API_TOKEN = simulator.apiToken;
  const { fingerprint } = simulator.certificate;

  expect(await sandbox.fails("plan main.ts")).toMatch(new RegExp(`${fingerprint}[^]*PROXMOX_VE_FINGERPRINT`));
  await sandbox.succeeds("plan main.ts", { PROXMOX_VE_FINGERPRINT: fingerprint });
});

test.each([
  ["plan", /No entry file[^]*slotwise init/],
  ["plan mian.ts", /mian.ts: There is no such file/],
  ["aply main.ts", /Did you mean apply/],
  ["apply main.ts --allow dataloss", /Did you mean "data-loss"/],
  ["plan main.ts --only wbe", /--only: "wbe" matches no VM[^]*Did you mean "web"/],
  ["plan main.ts --rebuild mial", /Did you mean "mail"/],
  ["plan main.ts --stack lba", /Did you mean "lab"/],
  ["plan main.ts --simulate --out nowhere/plan.json", /cannot be written/],
  ["sim --port http", /whole number/],
])("slotwise %s", async (commandLine, message) => {
  const sandbox = new Sandbox();
  sandbox.declare(vm("web"), vm("mail"));
  expect(await sandbox.fails(commandLine)).toMatch(message);
});

test("with --json, an error is a document on stdout", async () => {
  const sandbox = new Sandbox();
  sandbox.declare(vm("web", { memory: 2048 }), vm("db", { corse: 2 }));
  expect(await sandbox.json("plan main.ts")).toMatchObject({
    version: 1,
    ok: false,
    diagnostics: [{ path: "lab/pve/web", prop: "memory" }, { path: "lab/pve/db" }],
  });
  expect(await sandbox.json("plan --nonsense")).toMatchObject({
    ok: false,
    diagnostics: [{ code: "usage" }],
  });
});

test("--simulate keeps a world and a lock of its own, and leaves the real cluster alone", async () => {
  const lab = await Lab.start();
  const real = `endpoint: "${lab.env.PROXMOX_VE_ENDPOINT}", tls: { ca: "missing.pem" }, terraform: "telmate"`;
  lab.write("main.ts", stackWith(vm("web"), real));
  await lab.succeeds("apply main.ts --simulate --yes");
  expect(await lab.succeeds("plan main.ts --simulate")).toBe("No changes.\n");
  expect(await lab.snapshot()).toMatchObject({ configs: [], lock: undefined });
  expect(lab.read(".slotwise/slotwise.lock.json")).toContain("web");

  lab.declare(`new VsphereCluster(stack, "vc", { datacenter: "DC0" });`);
  expect(await lab.fails("plan main.ts --simulate")).toContain("Proxmox VE only");
});

test("sim prints the settings that reach it, and ends on Ctrl-C", async () => {
  const sandbox = new Sandbox();
  sandbox.declare(vm("web"));
  const sim = sandbox.start("sim --tls --state world.json");
  await sim.sees(/is running/);
  const exported = [...sim.output.stdout.matchAll(/^export (\w+)='?(.*?)'?$/gm)].map((match) =>
    match.slice(1),
  );
  await sandbox.succeeds("apply main.ts --yes", Object.fromEntries(exported));
  const { port } = new URL(exported[0][1]);
  expect(await sandbox.fails(`sim --port ${port}`)).toContain("Choose another port");

  sim.child.kill("SIGINT");
  expect((await sim.ended).code).toBe(0);
  expect(sandbox.read("world.json")).toContain("web");
});

test("init makes a project that runs at once, and overwrites nothing", async () => {
  const sandbox = new Sandbox();
  sandbox.write(".gitignore", "mine\n");
  expect(await sandbox.succeeds("init")).toMatch(/kept +.gitignore/);
  expect(sandbox.read(".gitignore")).toBe("mine\n");
  expect(await sandbox.succeeds("apply --simulate --yes")).toContain("1 to create");

  await sandbox.succeeds("synth main.ts");
  expect(sandbox.has("cdktf.out/stacks/lab/cdk.tf.json")).toBe(true);
});

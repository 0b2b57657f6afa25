import {
  App,
  Aspects,
  Fn,
  TerraformElement,
  TerraformOutput,
  TerraformStack,
  TerraformVariable,
} from "cdktf";
import { buildSync } from "esbuild";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { ProxmoxCluster, Vm } from "slotwise";
import { expect, test } from "vitest";
import { collect } from "../../constructs/collect";
import { resolveOutput } from "../../lib/kinds/guest/reference";
import { memoryLock } from "../../lib/slots/lock-file";
import { capture, captureEnvironment, readCaptured } from "../../lib/spec/capture";
import { lab, messagesOf, scratchDir } from "../constructs/support";

test("under a capture, synth makes no Terraform element and writes nothing", async () => {
  const lock = memoryLock();
  const devices = [{ kind: "disk", name: "data", slot: "scsi7" }];
  lock.write("lab-pve", { project: "p", route: "bridge", resources: new Map([["db", { devices }]]) });
  let app;
  const captured = await capture(lock, async () => {
    app = new App();
    const pve = new ProxmoxCluster(new TerraformStack(app, "lab"), "pve");
    expect(new Vm(pve, "db", { disks: [{ name: "data", size: "1G" }] }).disk("data").slot).toBe("scsi7");
    app.synth();
    expect(readdirSync(app.outdir, { recursive: true })).toEqual(["stacks"]);
    new Vm(pve, "late");
  });
  expect(captured.clusters[0].resources.map(({ key }) => key)).toEqual(["db", "late"]);
  expect(app.node.findAll().filter((each) => TerraformElement.isTerraformElement(each))).toEqual([]);
  expect(existsSync(app.outdir)).toBe(false);
  expect(lock.read("lab-pve").resources.size).toBe(1);
});

test("a child process hands over the same, through a file", () => {
  const dir = scratchDir();
  const entry = join(dir, "main.ts");
  writeFileSync(
    entry,
    `import { App, TerraformStack } from "cdktf";
     import { ProxmoxCluster, Vm } from ${JSON.stringify(resolve("constructs/index.ts"))};
     const app = new App();
     new Vm(new ProxmoxCluster(new TerraformStack(app, "lab"), "pve"), "db", { memory: 8 });
     app.synth();`,
  );
  const external = ["cdktf", "constructs", "@cdktf/*"];
  buildSync({
    entryPoints: [entry],
    bundle: true,
    platform: "node",
    external,
    outfile: join(dir, "main.js"),
  });
  const file = join(scratchDir(), "captured.json");
  const env = {
    NODE_PATH: resolve("node_modules"),
    ...captureEnvironment(file, join(dir, "slotwise.lock.json")),
  };
  execFileSync(process.execPath, ["main.js"], { cwd: dir, env });

  expect(readCaptured(file)).toMatchObject({
    clusters: [{ owner: "lab-pve", resources: [{ key: "db" }] }],
    diagnostics: [{ code: "size-without-unit" }],
  });
  expect(readdirSync(dir)).toEqual(["main.js", "main.ts"]);
});

test("outputs resolve our own tokens, and are null where only Terraform could", () => {
  const { pve, stack } = lab();
  const db = new Vm(pve, "db", { nics: [{ name: "lan", ipv4: "dhcp" }] });
  const value = {
    url: `https://${db.nic("lan").address}/\${as-typed}`,
    ids: [db.vmid, new Vm(pve, "absent").vmid],
    foreign: Fn.upper(db.nodeName),
    list: new TerraformVariable(stack, "list", {}).listValue,
    count: 0,
  };
  new TerraformOutput(stack, "db", { value, sensitive: true });

  const [output] = JSON.parse(JSON.stringify(collect(stack).outputs));
  const live = { vmid: 120, nics: { lan: { slot: "net0", address: "192.0.2.7" } } };
  expect(output).toMatchObject({ stack: "lab", name: "db", sensitive: true });
  expect(
    resolveOutput(output.value, (owner, key) => (`${owner}/${key}` === "lab-pve/db" ? live : undefined)),
  ).toEqual({
    url: "https://192.0.2.7/${as-typed}",
    ids: ["120", null],
    foreign: null,
    list: null,
    count: 0,
  });
});

test("the direct route refuses each kind of token, by its prop", () => {
  const { pve, stack } = lab();
  const variable = new TerraformVariable(stack, "x", {});
  new Vm(pve, "db", {
    cores: variable.numberValue,
    agent: variable.booleanValue,
    tags: variable.listValue,
    description: `${variable.numberValue} cores`,
    disks: [{ name: "data", size: variable.stringValue }],
  });
  expect(collect(pve).diagnostics.map(({ code, prop }) => `${code} ${prop}`)).toEqual(
    ["cores", "agent", "tags", "description", "disks[data].size"].map(
      (prop) => `token-on-direct-route ${prop}`,
    ),
  );
});

test("aspects and users' validations count on the direct route too", () => {
  const { app, pve } = lab();
  new Vm(pve, "db").node.addValidation({ validate: () => ["Needs a backup."] });
  Aspects.of(app).add({
    visit: (each) => each instanceof Vm && each.addDisk({ name: "log", size: "1G" }),
  });
  expect(collect(app).clusters[0].resources[0].disks).toMatchObject([{ name: "log" }]);
  expect(messagesOf(app)).toEqual(["lab/pve/db: Needs a backup."]);
});

test("a cluster comes after those that its VMs depend on", () => {
  const { pve, stack } = lab();
  new Vm(pve, "web", { dependsOn: [new Vm(new ProxmoxCluster(stack, "storage"), "nas")] });
  expect(collect(stack).clusters.map(({ owner }) => owner)).toEqual(["lab-storage", "lab-pve"]);
});

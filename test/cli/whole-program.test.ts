import { mkdirSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { captureEnvironment, readCaptured } from "../../lib/spec/capture";
import { CLI, Lab, Sandbox } from "./sandbox";

const PRELUDE = `const { App, TerraformStack, Testing } = require("cdktf");
const { ProxmoxCluster, Vm } = require("slotwise");
const defaults = { node: "pve1", storage: "local-lvm", network: "vmbr0" };
const clusterIn = (app, name) => new ProxmoxCluster(new TerraformStack(app, name), "pve", { defaults });
const app = new App();
const pve = clusterIn(app, "lab");
const db = new Vm(pve, "db");
const boom = () => { throw new Error("boom"); };
const log = (problem) => console.error(problem.message);
const soon = () => new Promise((done) => setTimeout(done, 5));
`;

const NODE = `"${process.execPath}"`;

/** A project with the same program for every way to run one. Its `app` is plain Node. */
function project(body: string, sandbox = new Sandbox(), app = `${NODE} main.js`) {
  sandbox.write("main.js", PRELUDE + body);
  sandbox.write("cdktf.json", JSON.stringify({ app }));
  if (sandbox.has("node_modules")) return sandbox;
  mkdirSync(join(sandbox.folder, "node_modules"));
  symlinkSync(resolve("."), join(sandbox.folder, "node_modules/slotwise"));
  symlinkSync(resolve("node_modules/cdktf"), join(sandbox.folder, "node_modules/cdktf"));
  return sandbox;
}

const written = (sandbox: Sandbox) =>
  ["cdktf.out", "slotwise.lock.json", ".slotwise/slotwise.lock.json"].filter((name) => sandbox.has(name));

async function codesOf(sandbox: Sandbox, entry: string) {
  const { diagnostics } = await sandbox.json(`plan --simulate ${entry}`.trim());
  return diagnostics.map(({ severity, code }) => `${severity} ${code}`);
}

const UNFINISHED = ["warning stack-unfinished"];
const NO_SYNTH = ["warning synth-missing"];

describe("a program that fails", () => {
  test.each([
    [
      "sets an exit code in a catch",
      "(async () => { boom(); app.synth(); })().catch(() => { process.exitCode = 1; });",
    ],
    ["sets one as text in a timer", "app.synth(); setTimeout(() => { process.exitCode = '2'; }, 5);"],
    ["sets one on exit", "app.synth(); process.once('exit', () => { process.exitCode = 1; });"],
    ["exits on exit", "app.synth(); process.on('exit', () => process.exit(3));"],
    ["throws on exit", "app.synth(); process.on('exit', boom);"],
    [
      "sets one in the second round of beforeExit",
      "app.synth(); let n = 0; process.on('beforeExit', async () => { if (++n > 2) return; await soon(); if (n === 2) process.exitCode = 1; });",
    ],
    [
      "catches its own exit",
      "try { process.exit(1); } catch {} process.exitCode = 0; soon().then(() => app.synth());",
    ],
    ["swallows an exception", "process.on('uncaughtException', log); app.synth(); setTimeout(boom);"],
    [
      "exits with 0 on an exception",
      "process.on('uncaughtException', () => process.exit(0)); app.synth(); setTimeout(boom);",
    ],
    ["swallows a rejection", "process.on('unhandledRejection', log); app.synth(); soon().then(boom);"],
    [
      "swallows a signal",
      "const wait = setTimeout(boom, 60000); process.on('SIGTERM', () => { clearTimeout(wait); app.synth(); }); process.kill(process.pid);",
    ],
  ])("and %s is refused, and nothing is written", async (_, body) => {
    const sandbox = project(body);
    expect(await sandbox.fails("apply main.js --simulate --yes")).toContain("The stack failed.");
    expect(await sandbox.fails("synth main.js")).toContain("The stack failed.");
    expect(await codesOf(sandbox, "")).toEqual(["error stack-failed"]);
    expect(written(sandbox)).toEqual([]);
  });

  test("is refused by every command, and the cluster stays as it is", async () => {
    const lab = await Lab.start();
    project("new Vm(pve, 'web'); app.synth();", lab);
    await lab.succeeds("apply main.js --yes");
    const before = await lab.snapshot();
    project("(async () => { boom(); app.synth(); })().catch(() => { process.exitCode = 1; });", lab);
    for (const command of ["plan", "apply", "status", "output", "prune", "destroy"]) {
      expect(await lab.fails(`${command} main.js --yes --allow data-loss`)).toContain(
        "process.exitCode to 1",
      );
    }
    expect(await lab.snapshot()).toEqual(before);
  });

  test("is refused though the app's shell drops its exit code", async () => {
    const sandbox = project("app.synth(); process.exitCode = 4;", new Sandbox(), `${NODE} main.js || true`);
    expect(await sandbox.fails("plan --simulate")).toContain("ended with exit code 4");
  });

  test.each([
    ["an exit code", "process.exitCode = 1;"],
    ["a signal", "process.kill(process.pid);"],
  ])("with %s after its synth leaves the earlier output and lock", async (_, failure) => {
    const sandbox = project("new Vm(pve, 'web'); app.synth();");
    await sandbox.succeeds("synth main.js");
    sandbox.write("cdktf.out/stacks/lab/terraform.tfstate", "state");
    const contents = () =>
      readdirSync(join(sandbox.folder, "cdktf.out"), { recursive: true, encoding: "utf8" })
        .map((name) => `cdktf.out/${name}`)
        .concat("slotwise.lock.json")
        .toSorted()
        .map((name) => [name, statSync(join(sandbox.folder, name)).isFile() && sandbox.read(name)]);
    const before = contents();
    project(`new Vm(clusterIn(app, "more"), "new"); app.synth(); ${failure}`, sandbox);
    await sandbox.fails("synth main.js");
    expect(contents()).toEqual(before);
  });
});

describe("a program that does not reach its synth", () => {
  test.each([
    ["logs its error", "(async () => { boom(); app.synth(); })().catch(log);"],
    ["returns early", "(() => { if (db) return; const other = app; other['synth'](); })();"],
    ["waits for ever", "new Promise(() => {}).then(app.synth);"],
    ["never calls main", "function main() { const { synth: run } = app; run(); }"],
    ["has it in a local import", "require('./finish.js');"],
    ["has it in a finally", "try { boom(); } catch (problem) { log(problem); } finally { app.synth(); }"],
    [
      "has it in an async finally",
      "(async () => { try { boom(); } finally { await soon(); app.synth(); } })().catch(log);",
    ],
    ["has it in a promise's finally", "soon().then(boom).finally(() => app.synth()).catch(log);"],
    ["has it after a promise's catch", "soon().then(boom).catch(log).finally(() => app.synth());"],
    [
      "fails while it declares more",
      "app.synth(); soon().then(() => { new Vm(pve, 'late'); boom(); }).catch(log);",
    ],
    [
      "stops between two",
      "(async () => { app.synth(); boom(); new Vm(pve, 'web'); app.synth(); })().catch(log);",
    ],
  ])("and %s is unfinished, and synth writes nothing", async (_, body) => {
    const sandbox = project(body);
    sandbox.write("finish.js", "exports.finish = (it) => it.synth();");
    expect(await codesOf(sandbox, "main.js")).toEqual(UNFINISHED);
    expect(await codesOf(sandbox, "")).toEqual(UNFINISHED);
    expect(await sandbox.fails("synth main.js")).toContain("Nothing was written.");
    expect(written(sandbox)).toEqual([]);
  });

  test("and exits with 0 is unfinished as an app, and refused as an entry", async () => {
    const sandbox = project("process.exit(0); app.synth();");
    expect(await codesOf(sandbox, "")).toEqual(UNFINISHED);
    expect(await codesOf(sandbox, "main.js")).toEqual(["error stack-failed"]);
    expect(await sandbox.fails("synth main.js")).toContain("main.js:11");
    expect(written(sandbox)).toEqual([]);
  });

  test.each([
    "(async () => { boom(); new Vm(pve, 'web'); })().catch(log); app.synth();",
    "(async () => { try { await soon(); boom(); } catch {} })(); app.synth();",
    "soon().then(boom).then(() => {}, log); app.synth();",
    "function run() { soon().then(boom).catch(log); app.synth(); } run();",
    "Promise.allSettled([soon().then(boom)]); app.synth();",
  ])("or reaches it without waiting for work that fails is unfinished: %s", async (body) => {
    const sandbox = project(body);
    expect(await codesOf(sandbox, "main.js")).toEqual(UNFINISHED);
    expect(await sandbox.fails("synth main.js")).toContain("did not wait for");
  });

  test.each([
    "const end = () => app.synth(); soon().then(boom).then(end, end);",
    "process.on('exit', () => app.synth()); soon().then(boom).catch(log);",
  ])("or reaches it only as what runs after any error is unfinished: %s", async (body) => {
    expect(await codesOf(project(body), "main.js")).toEqual(UNFINISHED);
  });

  test.each(["new Vm(pve, 'late');", "db.addDisk({ name: 'late', size: '1G' });"])(
    "last is whole only where all of it was watched, and is read at its end: %s",
    async (late) => {
      const sandbox = project(`app.synth(); ${late}`);
      expect(await codesOf(sandbox, "main.js")).toEqual([]);
      expect(await codesOf(sandbox, "")).toEqual(UNFINISHED);
      expect(await sandbox.fails("synth main.js")).toContain("declared more");
      expect(written(sandbox)).toEqual([]);
    },
  );

  test("removes no VM, even with consent", async () => {
    const lab = await Lab.start();
    project("new Vm(pve, 'web'); app.synth();", lab);
    await lab.succeeds("apply main.js --yes");
    const before = await lab.snapshot();
    project("(async () => { boom(); new Vm(pve, 'web'); app.synth(); })().catch(log);", lab);
    for (const command of ["apply main.js", "apply"]) {
      expect(await lab.fails(`${command} --yes --allow data-loss`)).toContain("may remove nothing");
    }
    expect(await lab.snapshot()).toEqual(before);
  });

  test("marks the clusters of that App alone", async () => {
    const sandbox = project(`app.synth();
      const second = new App(); clusterIn(second, "b"); clusterIn(second, "c");
      (async () => { boom(); second.synth(); })().catch(log);`);
    const file = join(sandbox.folder, "captured.json");
    await sandbox.succeeds("synth main.js", captureEnvironment(file, join(sandbox.folder, "lock.json")));
    expect(readCaptured(file).clusters.map(({ owner, unfinished }) => [owner, unfinished])).toEqual([
      ["lab-pve", undefined],
      ["b-pve", true],
      ["c-pve", true],
    ]);
  });

  test.each([
    [
      "its first cluster",
      `import { App } from "cdktf"; try { const app = new App(); JSON.parse("?"); app.synth(); } catch {}`,
    ],
    [
      "its second App",
      `${PRELUDE} try { app.synth(); boom(); const second = new App(); second.synth(); } catch {}`,
    ],
  ])("is refused by synth even before %s", async (_, program) => {
    const sandbox = new Sandbox();
    sandbox.write("main.ts", program);
    expect(await sandbox.fails("synth main.ts")).toContain("Nothing was written.");
    expect(written(sandbox)).toEqual([]);
  });

  test("is assumed of an app whose sources cannot all be read", async () => {
    const sandbox = project("const finish = require(process.env.UNSET ?? './finish.js');");
    sandbox.write("finish.js", "");
    expect(await codesOf(sandbox, "")).toEqual(UNFINISHED);
    project("", sandbox, `${NODE} -e "require('./main.js')"`);
    expect(await codesOf(sandbox, "")).toEqual(UNFINISHED);
  });
});

describe("a program that is whole", () => {
  test.each([
    ["has a finally and no error", "try { new Vm(pve, 'web'); } finally { app.synth(); }"],
    [
      "has got over an error",
      "try { boom(); } catch {} soon().then(boom).catch(log).then(soon).finally(() => app.synth());",
    ],
    [
      "takes back its exit code",
      "process.exitCode = 1; soon().then(() => { app.synth(); process.exitCode = 0; });",
    ],
    ["synthesizes before it exits", "process.once('beforeExit', () => soon().then(() => app.synth()));"],
    [
      "has handlers that do no harm",
      "process.on('beforeExit', () => console.log('idle')).on('exit', () => process.exit(0)).on('SIGINT', boom); app.synth();",
    ],
    ["logs an error after it", "(async () => { await soon(); app.synth(); boom(); })().catch(log);"],
    ["starts work after it that fails", "app.synth(); soon().then(boom).catch(log);"],
    ["takes one of two branches", "if (db) app.synth(); else app.synth();"],
    ["reads a VM afterwards", "app.synth(); console.log(db.vmid, db.nodeName);"],
    ["ignores what becomes of other work", "soon().then(boom).catch(() => {}); app.synth();"],
    ["asks whether it is the main program", "if (process.argv[1].endsWith('main.js')) app.synth();"],
  ])("and %s gets no warning", async (_, body) => {
    const sandbox = project(body);
    expect(await codesOf(sandbox, "main.js")).toEqual([]);
    await sandbox.succeeds("synth main.js");
    expect(written(sandbox)).toEqual(["cdktf.out", "slotwise.lock.json"]);
  });

  test("may patch its output and exit with 0, under synth", async () => {
    const sandbox = project(`app.synth(); setInterval(boom, 60000);
      require("node:fs").appendFileSync("cdktf.out/stacks/lab/cdk.tf.json", "patched");
      try { process.exit(0); } catch { console.log("caught"); }`);
    expect(await sandbox.succeeds("synth main.js")).toBe("");
    expect(sandbox.read("cdktf.out/stacks/lab/cdk.tf.json")).toMatch(/patched$/);
    expect(sandbox.read("slotwise.lock.json")).toContain('"db"');
    project("app.synth(); process.exit(0);", sandbox, `${NODE} "${CLI}" synth main.js`);
    expect(await codesOf(sandbox, "")).toEqual([]);
  });

  test("and has no synth of its own still removes, with advice", async () => {
    const lab = await Lab.start();
    project("new Vm(pve, 'web');", lab);
    await lab.succeeds("apply main.js --yes");
    lab.write("node_modules/helper/index.ts", "export const finish = (app) => app.synth();");
    lab.write("node_modules/helper/index.js", "exports.finish = (app) => app.synth();");
    project(
      `// app.synth();
      require("helper/index.js");
      const settings = { synth: "app.synth()" };
      const preview = (stack) => [Testing.synth(stack), settings.synth, () => require("helper/index.ts")];`,
      lab,
    );
    expect(await codesOf(lab, "main.js")).toEqual(NO_SYNTH);
    expect(await codesOf(lab, "")).toEqual(NO_SYNTH);
    expect(await lab.run("synth main.js")).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("End it with app.synth()"),
    });
    await lab.succeeds("apply main.js --yes --allow data-loss");
    expect(await lab.names()).toEqual(["db"]);
  });
});

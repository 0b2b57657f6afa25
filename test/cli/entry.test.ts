import { once } from "node:events";
import { expect, test } from "vitest";
import { CLI, Sandbox, stackWith, vm } from "./sandbox";

async function keysOf(sandbox: Sandbox, entry: string) {
  const { clusters, diagnostics } = await sandbox.json(`plan --simulate ${entry}`.trim());
  expect(diagnostics).toEqual([]);
  return clusters[0].vms.map(({ key }) => key);
}

test("an ES module may await, log, use tsconfig paths and packages, and find files beside each module", async () => {
  const sandbox = new Sandbox();
  sandbox.write(
    "tsconfig.json",
    JSON.stringify({ compilerOptions: { paths: { "@shared/*": ["./shared/*"] } } }),
  );
  sandbox.write("shared/name.txt", "beside");
  sandbox.write(
    "shared/names.ts",
    `import { readFileSync } from "node:fs";
    export const byUrl = readFileSync(new URL("name.txt", import.meta.url), "utf8") + "-url";
    export const byDirname = readFileSync(__dirname + "/name.txt", "utf8") + "-dirname";`,
  );
  sandbox.write("node_modules/old/index.js", `Object.assign(exports, { fromCommonJs: "commonjs" });`);
  sandbox.write(
    "node_modules/modern/package.json",
    `{ "type": "module", "exports": { "import": "./main.js" } }`,
  );
  sandbox.write("node_modules/modern/main.js", `export default await Promise.resolve("module");`);
  const body = `import { byUrl, byDirname } from "@shared/names";
    import { fromCommonJs } from "old";
    import fromModule from "modern";
    console.log("not JSON");
    for (const name of await Promise.all([byUrl, byDirname, fromCommonJs, fromModule])) new Vm(pve, name);`;
  sandbox.write("stacks/main.ts", `#!/usr/bin/env node\n${stackWith(body)}`);
  expect(await keysOf(sandbox, "stacks/main.ts")).toEqual([
    "beside-dirname",
    "beside-url",
    "commonjs",
    "module",
  ]);
});

test("a CommonJS file is run to its end, even work that it never awaits", async () => {
  const sandbox = new Sandbox();
  const script = stackWith(`${vm("early")}
    async function main() { await require("node:timers/promises").setTimeout(50); ${vm("late")} }
    if (require.main === module) main();`);
  sandbox.write("main.cjs", script.replace(/import (\{.*\}) from (".*");/g, "const $1 = require($2);"));
  expect(await keysOf(sandbox, "main.cjs")).toEqual(["early", "late"]);
});

test("with no entry, the app of cdktf.json runs with its context", async () => {
  const sandbox = new Sandbox();
  const app = `"${process.execPath}" "${CLI}" synth main.ts`;
  sandbox.write("cdktf.json", JSON.stringify({ app, context: { name: "from-context" } }));
  sandbox.declare(`console.log("not JSON"); new Vm(pve, app.node.tryGetContext("name"));`);
  expect(await keysOf(sandbox, "")).toEqual(["from-context"]);
  expect(sandbox.has("cdktf.out") || sandbox.has("slotwise.lock.json")).toBe(false);

  sandbox.declare(vm("early"), `throw new Error("half way");`);
  expect(await sandbox.fails("plan --simulate")).toMatch(/half way[^]*cdktf.json: Its app/);
});

test("the lock goes beside the nearest package.json above the entry", async () => {
  const sandbox = new Sandbox();
  sandbox.write("infra/package.json", "{}");
  sandbox.write("infra/stacks/main.ts", stackWith(vm("web")));
  await sandbox.succeeds("apply infra/stacks/main.ts --simulate --yes");
  expect(sandbox.has("infra/.slotwise/slotwise.lock.json")).toBe(true);
});

test.each([
  ["a syntax error", "new Vm(pve, 'web', { cores: );", /main.ts:6: Unexpected "\)"/],
  ["a missing import", "import './gone';", /main.ts:6: Could not resolve ".\/gone"/],
  ["an exception", "const size = (undefined as any).size;", /main.ts:6: The stack failed. TypeError/],
  [
    "an exception inside a library",
    `${vm("web")}\n${vm("web")}`,
    /main.ts:7: .*already a Construct with name 'web'/,
  ],
  [
    "a rejection that nothing awaits",
    "void Promise.reject(new Error('late'));",
    /main.ts:6: The stack failed. late/,
  ],
  ["an await that never ends", "await new Promise(() => {});", /never ends/],
  ["an early exit", "process.exit(0);", /process.exit/],
])("%s is explained", async (_, body, message) => {
  const sandbox = new Sandbox();
  sandbox.declare(body);
  expect(await sandbox.fails("plan main.ts --simulate")).toMatch(message);
});

test("large output reaches a pipe whole, and a reader that leaves is no error", async () => {
  const sandbox = new Sandbox();
  sandbox.declare(`new VmFleet(pve, "worker", { count: 150, vm: {} });`);
  expect(await keysOf(sandbox, "main.ts")).toHaveLength(150);

  const { child, ended } = sandbox.start("plan main.ts --simulate --json");
  await once(child.stdout, "data");
  child.stdout.destroy();
  expect(await ended).toMatchObject({ code: 0, stderr: expect.not.stringContaining("EPIPE") });
});

test("a package is an ES module only by its own type, and import.meta may be split over lines", async () => {
  const sandbox = new Sandbox();
  sandbox.write("node_modules/names/package.json", JSON.stringify({ bundler: { type: "module" } }));
  sandbox.write("node_modules/names/index.js", `module.exports = Object.fromEntries([["name", "web"]]);`);
  const body = `import { name } from "names";\nconsole.log(import\n.meta.filename);\nnew Vm(pve, name);`;
  sandbox.write("main.ts", stackWith(body));
  expect(await sandbox.succeeds("plan main.ts --simulate")).toContain("+ web");
});

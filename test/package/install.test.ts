import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { CHECKOUT, copyOfCheckout, Project } from "./project";

vi.setConfig({ testTimeout: 600_000, hookTimeout: 600_000 });

const MINIMAL = readFileSync(join(CHECKOUT, "stacks/minimal.ts"), "utf8");

const USES_BOTH_ENTRIES = `import { TerraformStack, Testing } from "cdktf";
import { ProxmoxCluster, Vm } from "slotwise";
import { simulate, specOf } from "slotwise/testing";

export async function check(): Promise<string> {
  const app = Testing.app();
  const pve = new ProxmoxCluster(new TerraformStack(app, "lab"), "pve", { defaults: { node: "pve1" } });
  const vm = new Vm(pve, "db", { template: "debian-12", cores: 3 });
  const simulation = await simulate();
  await simulation.apply(app);
  await simulation.close();
  return \`\${specOf(vm).cores} cores on \${simulation.vm("db").node}\`;
}

// @ts-expect-error A size needs a unit, which shows that the types are not \`any\`.
export const wrong: ConstructorParameters<typeof Vm>[2] = { memory: 2048 };
`;

let source: Project;
let tarball: string;

beforeAll(async () => {
  source = await copyOfCheckout();
  tarball = join(source.folder, (await source.run("npm", "pack", "--silent")).trim());
});
afterAll(() => source?.remove());

async function expectSimulatedApply(project: Project) {
  project.write("main.ts", MINIMAL);
  expect(await project.npx("slotwise", "apply", "main.ts", "--simulate", "--yes")).toContain("1 to create");
  expect(await project.npx("slotwise", "plan", "main.ts", "--simulate")).toBe("No changes.\n");
}

function emptyProject() {
  const project = new Project();
  onTestFinished(() => project.remove());
  return project;
}

test("publint has no complaint", async () => {
  expect(await source.npx("publint", "run", tarball, "--strict")).toContain("All good");
});

test("the API report is current, and the check notices a change", async () => {
  await source.run("node", "scripts/api-report.mjs");
  writeFileSync(join(source.folder, "dist/types/constructs/index.d.ts"), "export type Added = 1;\n", {
    flag: "a",
  });
  await expect(source.run("node", "scripts/api-report.mjs")).rejects.toThrow("index.api.md is stale");
});

test("it installs from a git URL", async () => {
  const project = emptyProject();
  project.write("package.json", {});
  await project.install(`git+file://${source.folder}`);
  await expectSimulatedApply(project);
});

describe("from the tarball, in a CommonJS project as `cdktf init` makes it", () => {
  let project: Project;

  beforeAll(async () => {
    project = new Project();
    project.write("package.json", {});
    project.write("cdktf.json", { language: "typescript", app: "npx ts-node main.ts" });
    const compilerOptions = {
      module: "CommonJS",
      target: "ES2018",
      lib: ["es2018"],
      strict: true,
      skipLibCheck: true,
    };
    project.write("tsconfig.json", { compilerOptions, include: ["*.ts"] });
    project.write("check.ts", USES_BOTH_ENTRIES);
    await project.install(tarball, "typescript@5", "ts-node@10", "@types/node@20", "jest@29", "ts-jest@29");
  });
  afterAll(() => project?.remove());

  test("the command applies an entry file, and the project's own app", async () => {
    await expectSimulatedApply(project);
    expect(await project.npx("slotwise", "plan", "--simulate")).toBe("No changes.\n");
  });

  test("both entries load by require, under Jest, with their types", async () => {
    const assertion = `expect(await check()).toBe("3 cores on pve1")`;
    project.write(
      "check.test.js",
      `const { check } = require("./check"); test("it", async () => ${assertion}, 60000);`,
    );
    expect(JSON.parse(await project.npx("jest", "--preset", "ts-jest", "--json")).numPassedTests).toBe(1);
  });

  test("both entries load by import, with their types", async () => {
    project.write("module.mts", `${USES_BOTH_ENTRIES}\nconsole.log(await check());`);
    await project.npx(
      "tsc",
      "--strict",
      "--module",
      "node16",
      "--target",
      "es2022",
      "--types",
      "node",
      "module.mts",
    );
    expect(await project.run("node", "module.mjs")).toBe("3 cores on pve1\n");
  });

  test("init after the install, as the README has it, gives a project that passes tsc", async () => {
    const fresh = emptyProject();
    fresh.write("package.json", {});
    await fresh.install(tarball);
    await fresh.npx("slotwise", "init");
    await project.npx("tsc", "--project", fresh.folder);
  });

  test("init makes a project that installs, applies and synthesizes", async () => {
    const fresh = emptyProject();
    await project.npx("slotwise", "init", fresh.folder);
    await fresh.install();
    expect(await fresh.npx("slotwise", "apply", "--simulate", "--yes")).toContain("1 to create");
    await project.npx("tsc", "--project", fresh.folder);

    const { app } = JSON.parse(readFileSync(join(fresh.folder, "cdktf.json"), "utf8"));
    await fresh.run("sh", "-c", app);
    expect(existsSync(join(fresh.folder, "cdktf.out/stacks/lab/cdk.tf.json"))).toBe(true);
  });
});

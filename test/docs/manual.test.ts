import { spawnSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";

const root = join(import.meta.dirname, "../..");
const read = (path: string) => readFileSync(join(root, path), "utf8");
const PAGES = [
  "README.md",
  ...readdirSync(join(root, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];

/** What an example that is not a whole file may take for granted. */
const SURROUNDINGS = `
import { type App, type TerraformStack, Testing } from "cdktf";
import { Vm, VsphereCluster } from "slotwise";
import { simulate, specOf } from "slotwise/testing";
import { expect, onTestFinished } from "vitest";
declare const stack: TerraformStack, key: string;
declare function declare(app: App, sizes: Record<string, string>): { vm: Vm };
`;

test("every TypeScript example compiles", () => {
  // Inside the checkout, so that the examples find its packages.
  mkdirSync(join(root, ".cache"), { recursive: true });
  const folder = mkdtempSync(join(root, ".cache/manual-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const examples = PAGES.flatMap((page) =>
    [...read(page).matchAll(/```ts\n([^]*?)```/g)].map(([, code], index) => ({
      name: `${page.replace(/\W/g, "-")}-${index}.ts`,
      code,
    })),
  );
  expect(examples.length).toBeGreaterThan(5);
  for (const { name, code } of examples)
    writeFileSync(join(folder, name), code.includes("import ") ? code : SURROUNDINGS + code);
  writeFileSync(
    join(folder, "tsconfig.json"),
    JSON.stringify({ extends: join(root, "tsconfig.json"), include: ["*.ts"] }),
  );

  const tsc = join(root, "node_modules/typescript/bin/tsc");
  const { stdout, status } = spawnSync(process.execPath, [tsc, "--noEmit", "--project", folder], {
    encoding: "utf8",
  });
  expect({ stdout, status }).toEqual({ stdout: "", status: 0 });
});

test("the README shows the smallest stack, and the plan that it prints", () => {
  expect(read("README.md")).toContain(read("stacks/minimal.ts"));
  expect(read("README.md")).toContain(read("test/cli/golden/minimal.txt"));
});

test.each(PAGES)("the links of %s lead to files", (page) => {
  const targets = [...read(page).matchAll(/\]\((?!https?:|#)([^)#]+)[^)]*\)/g)].map(([, target]) => target);
  expect(targets.filter((target) => !existsSync(join(root, dirname(page), target)))).toEqual([]);
});

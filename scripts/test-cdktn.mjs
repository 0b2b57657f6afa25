// Runs the construct tests with cdktn, the successor of cdktf, installed as users do: under cdktf's name.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { startVitest } from "vitest/node";

const root = dirname(import.meta.dirname);
const prefix = join(root, ".cache/cdktn");

/** cdktn does not yet take the release of constructs that this repository has. */
const PACKAGES = { cdktf: "npm:cdktn@0.24", constructs: "10.7", "@cdktf/provider-null": "11" };

if (!Object.keys(PACKAGES).every((name) => existsSync(join(prefix, "node_modules", name)))) {
  const specs = Object.entries(PACKAGES).map(([name, version]) => `${name}@${version}`);
  // The null provider's bindings name cdktf 0.21 as their peer.
  const args = ["install", "--prefix", prefix, "--no-audit", "--no-fund", "--legacy-peer-deps", ...specs];
  const { status } = spawnSync("npm", args, { stdio: "inherit" });
  if (status !== 0) process.exit(status ?? 1);
}

const installed = createRequire(join(prefix, "package.json"));
const { name, version } = installed("cdktf/package.json");
console.log(`Testing with ${name} ${version} as cdktf.`);

const files = {
  ...Object.fromEntries(Object.keys(PACKAGES).map((each) => [each, installed.resolve(each)])),
  slotwise: join(root, "constructs/index.ts"),
  "slotwise/testing": join(root, "constructs/testing.ts"),
};
const alias = Object.entries(files).map(([each, replacement]) => ({
  find: new RegExp(`^${each}$`),
  replacement,
}));

await startVitest(
  "test",
  process.argv.slice(2),
  {
    root,
    config: false,
    run: true,
    include: ["test/{constructs,spec}/**/*.test.ts"],
    testTimeout: 120_000,
    maxWorkers: 2,
  },
  { resolve: { alias } },
);

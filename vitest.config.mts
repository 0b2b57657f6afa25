import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const source = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

/** Suites that need more than Node. Each has its own npm script. */
const SEPARATE = ["live", "soak", "terraform-cli", "vcsim", "system", "package"];

/** Shows the plan checker every plan that is made against a simulator. */
const CHECKER = "test/checker/setup.ts";

/** Its two shards run side by side, even on two cores. */
const SOAK = { setupFiles: [CHECKER], maxWorkers: 2, sequence: { groupOrder: 1 } };

export default defineConfig({
  resolve: {
    alias: [
      { find: /^slotwise$/, replacement: source("constructs/index.ts") },
      { find: /^slotwise\/testing$/, replacement: source("constructs/testing.ts") },
    ],
  },
  test: {
    testTimeout: 120_000,
    hookTimeout: 120_000,
    projects: [
      {
        extends: true,
        test: {
          name: "main",
          include: ["test/**/*.test.ts", "stacks/**/*.test.ts"],
          exclude: SEPARATE.map((name) => `test/${name}/**`),
          globalSetup: ["test/cli/build.ts"],
          setupFiles: [CHECKER],
        },
      },
      ...SEPARATE.map((name) => ({
        extends: true as const,
        test: { name, include: [`test/${name}/**/*.test.ts`], ...(name === "soak" && SOAK) },
      })),
    ],
  },
});

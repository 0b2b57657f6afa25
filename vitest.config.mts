import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const source = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

/** Suites that need more than Node. Each has its own npm script. */
const SEPARATE = ["live", "soak", "terraform-cli", "vcsim", "system", "package"];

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
        },
      },
      ...SEPARATE.map((name) => ({
        extends: true as const,
        test: { name, include: [`test/${name}/**/*.test.ts`] },
      })),
    ],
  },
});

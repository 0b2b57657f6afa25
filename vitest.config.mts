import { fileURLToPath } from "node:url";
import { defineConfig, type TestProjectInlineConfiguration } from "vitest/config";
import { skipReporter } from "./test/support/skip-reporter.mjs";

const source = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

/** Suites that need more than Node. Each has its own npm script. */
const SEPARATE = ["live", "terraform-cli", "providers", "vcsim", "system", "guest", "package"];

/** `npm run test:faults`. `npm test` has a sample of them. */
const FAULTS = [
  "test/faults/{failing-calls,stopped-client,model,neighbours}.test.ts",
  "test/cluster/{plans-apply,scenarios}.test.ts",
  "test/firewall/faults.test.ts",
  "test/faults/jobs.test.ts",
  "test/access/faults.test.ts",
  "test/volumes/{faults,mixed,moves,sequences}.test.ts",
];

/** `npm run test:cli`: files that start the built command many times, at half a second each. */
const CLI = [
  "test/cli/{consent,encodings,entry,first-contact,image-url,interrupt}.test.ts",
  "test/cli/{promises,saved-plan,secret-streams,surroundings,whole-program}.test.ts",
  "test/erasing/{identity,intent,protection,rebuild,users}.test.ts",
  "test/faults/killed-process.test.ts",
  "test/cli/rehearsal.test.ts",
  "test/cli/settings.test.ts",
  "test/cli/volumes.test.ts",
  "test/cli/secret-commands.test.ts",
  "test/cli/{hooks,recipes,teams}.test.ts",
];

/** `npm run test:operations`: what happens to a cluster over the years, each case over many applies. */
const OPERATIONS = ["test/{cluster,day-two,import,rehearsal,rollouts,stacks,teams,upgrade}/**/*.test.ts"];

/** Files that call `vi.mock`. In a shared worker a mock would miss the modules already loaded, and reach later files. */
const MOCKING = ["test/proxmox/images/offline.test.ts"];

/** Shows the plan checker every plan that is made against a simulator. */
const CHECKER = "test/checker/setup.ts";

/** A worker loads and optimises cdktf and our source once for all its files. */
const SHARED_WORKERS = {
  isolate: false,
  // Little of our code is hot for long, so inlining costs more than it saves.
  execArgv: ["--min-semi-space-size=16", "--no-turbo-inlining"],
  globalSetup: ["test/cli/build.ts"],
  setupFiles: [CHECKER],
};

const project = (name: string, options: TestProjectInlineConfiguration["test"]) => ({
  resolve: {
    alias: [
      { find: /^slotwise$/, replacement: source("constructs/index.ts") },
      { find: /^slotwise\/testing$/, replacement: source("constructs/testing.ts") },
    ],
  },
  test: {
    name,
    include: [`test/${name}/**/*.test.ts`],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    ...options,
  },
});

export default defineConfig({
  test: {
    // Vitest would leave one core idle, which is half of a small machine.
    maxWorkers: "100%",
    reporters: ["default", skipReporter],
    projects: [
      project("main", {
        ...SHARED_WORKERS,
        include: ["test/**/*.test.ts", "stacks/**/*.test.ts"],
        exclude: [
          ...[...SEPARATE, "soak"].map((name) => `test/${name}/**`),
          ...FAULTS,
          ...CLI,
          ...OPERATIONS,
          ...MOCKING,
        ],
      }),
      project("isolated", { include: MOCKING, setupFiles: [CHECKER] }),
      project("faults", { ...SHARED_WORKERS, include: FAULTS }),
      project("operations", { ...SHARED_WORKERS, include: OPERATIONS, exclude: FAULTS }),
      project("cli", { ...SHARED_WORKERS, include: CLI }),
      // Its two shards run side by side.
      project("soak", { setupFiles: [CHECKER], maxWorkers: 2, sequence: { groupOrder: 1 } }),
      ...SEPARATE.map((name) => project(name, {})),
    ],
  },
});

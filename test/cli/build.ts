import { execFileSync } from "node:child_process";
import type { TestProject } from "vitest/node";

/** The tests of the command line run the built command. A run without them skips the build. */
export default function build(project: TestProject): void {
  if (!project.vitest.state.getPaths().some((path) => /\/test\/(?:cli|erasing|faults|upgrade)\//.test(path)))
    return;
  execFileSync(process.execPath, ["scripts/build.mjs", "--no-types"], { cwd: project.config.root });
}

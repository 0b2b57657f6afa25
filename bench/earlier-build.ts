import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { commandOf, REPOSITORY } from "./paths";

/** Builds a commit from git, once, with today's dependencies. Returns its folder. */
export function earlierBuild(commit: string): string {
  const folder = join(REPOSITORY, ".cache/builds", commit);
  if (existsSync(commandOf(folder))) return folder;
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const input = execFileSync("git", ["archive", commit], { cwd: REPOSITORY, maxBuffer: Infinity });
  execFileSync("tar", ["x", "--exclude=test"], { cwd: folder, input });
  symlinkSync(join(REPOSITORY, "node_modules"), join(folder, "node_modules"));
  execFileSync(process.execPath, ["scripts/build.mjs", "--no-types"], { cwd: folder });
  return folder;
}

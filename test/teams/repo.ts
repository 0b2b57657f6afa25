import { execFileSync, spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

export const GIT_ENV = {
  PATH: process.env.PATH,
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_AUTHOR_NAME: "Test",
  GIT_AUTHOR_EMAIL: "test@example.com",
  GIT_COMMITTER_NAME: "Test",
  GIT_COMMITTER_EMAIL: "test@example.com",
};

export type MergeStyle = "merge" | "diff3" | "union";

/** A git repository around a lock file. */
export function repoAround(lockPath: string, style: MergeStyle = "merge") {
  const options = { cwd: dirname(lockPath), env: GIT_ENV };
  const git = (...args: string[]) => execFileSync("git", args, { ...options, stdio: "pipe" });
  const commit = () => {
    git("add", "-A");
    git("commit", "--allow-empty", "-m", "Work");
  };
  git("init", "-b", "main");
  if (style === "union")
    writeFileSync(join(options.cwd, ".gitattributes"), "slotwise.lock.json merge=union\n");
  else git("config", "merge.conflictStyle", style);
  commit();
  return {
    git,
    async branch(name: string, work: () => unknown) {
      git("checkout", "-b", name, "main");
      await work();
      commit();
    },
    /** Leaves any conflict as git wrote it, and says whether there is one. */
    merge(ours: string, theirs: string) {
      git("reset", "--hard");
      git("checkout", "--detach", ours);
      return spawnSync("git", ["merge", "--no-edit", theirs], options).status !== 0;
    },
  };
}

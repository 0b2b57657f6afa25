import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import type { Environment } from "../../spec/secret";
import { LAUNCHER } from "../../terraform/bridge";
import { isTerraform, type Occasion, occasionOf } from "./occasion";

/* Finds the command line of the Terraform that runs this provisioner. */

interface Process {
  readonly parent: number;
  readonly args: readonly string[];
  /** `ps` joins the arguments with spaces, so a part of one can pass for another. */
  readonly isExact: boolean;
}

/** Asks the nearest process above that is not a wrapper around `node`, such as a version manager's. */
export function findOccasion(env: Environment, pid = process.ppid): Occasion {
  const caller = describeProcess(pid);
  if (!caller) return "unreadable";
  const { parent, args, isExact } = caller;
  const isWrapper = !isTerraform(args) && args.some((arg) => arg.includes(LAUNCHER));
  return isWrapper ? findOccasion(env, parent) : occasionOf(args, env, isExact);
}

function describeProcess(pid: number): Process | undefined {
  if (!(pid > 0)) return undefined;
  try {
    return existsSync("/proc/self/cmdline") ? fromProc(pid) : fromPs(pid);
  } catch {
    // The process has ended, or is hidden from this user.
    return undefined;
  }
}

function fromProc(pid: number): Process {
  const parent = /^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
  const args = readFileSync(`/proc/${pid}/cmdline`, "utf8").replace(/\0$/, "").split("\0");
  return { parent: Number(parent), args, isExact: true };
}

function fromPs(pid: number): Process | undefined {
  const flags = ["-ww", "-o", "ppid=", "-o", "args=", "-p", String(pid)];
  const { status, stdout } = spawnSync("ps", flags, { encoding: "utf8", timeout: 10_000 });
  if (status !== 0) return undefined;
  const [parent, ...args] = stdout.trim().split(/\s+/);
  return { parent: Number(parent), args, isExact: false };
}

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import type { Environment } from "../../spec/secret";
import { LAUNCHER } from "../../terraform/bridge";
import { isTerraform, type Occasion, occasionOf } from "./occasion";

/* Finds the command line of the Terraform that runs this provisioner or data source. */

interface Process {
  /** Its pid and, where that can be read, its start: in a container each run has the same pid. */
  readonly identity: string;
  readonly parent: number;
  readonly args: readonly string[];
  /** `ps` joins the arguments with spaces, so a part of one can pass for another. */
  readonly isExact: boolean;
}

/** The nearest process above that is neither a provider nor a wrapper around `node`, such as a version manager's. */
export function findCaller(pid = process.ppid): Process | undefined {
  const caller = describeProcess(pid);
  if (!caller) return undefined;
  const { parent, args } = caller;
  const isProvider = /terraform-provider-external[^/]*$/.test(args[0] ?? "");
  const isWrapper = !isTerraform(args) && args.some((arg) => arg.includes(LAUNCHER));
  return isProvider || isWrapper ? findCaller(parent) : caller;
}

export function findOccasion(env: Environment, pid = process.ppid): Occasion {
  const caller = findCaller(pid);
  return caller ? occasionOf(caller.args, env, caller.isExact) : "unreadable";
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
  const started = readFileSync(`/proc/${pid}/stat`, "utf8")
    .replace(/^.*\) /s, "")
    .split(" ")[19];
  return { identity: `${pid}@${started}`, parent: Number(parent), args, isExact: true };
}

function fromPs(pid: number): Process | undefined {
  const flags = ["-ww", "-o", "ppid=", "-o", "args=", "-p", String(pid)];
  const { status, stdout } = spawnSync("ps", flags, { encoding: "utf8", timeout: 10_000 });
  if (status !== 0) return undefined;
  const [parent, ...args] = stdout.trim().split(/\s+/);
  return { identity: String(pid), parent: Number(parent), args, isExact: false };
}

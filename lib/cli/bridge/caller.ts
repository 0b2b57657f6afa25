import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { LAUNCHER } from "../../terraform/bridge";

/*
 * Terraform runs a destroy-time provisioner for `apply -replace` just as for `destroy`, and tells it nothing
 * of which it is. Its command line does.
 */

export type Occasion = "destroy" | "replacement" | "saved-plan";

/** Where the command line cannot be read, as on Windows, the provisioner is taken at its word. */
export function occasionOf(args: readonly string[]): Occasion {
  if (!args.includes("apply") || args.some((arg) => /^--?destroy(?:=true)?$/.test(arg))) return "destroy";
  return args.some((arg) => /^--?replace(?:=|$)/.test(arg)) ? "replacement" : "saved-plan";
}

/** Those of the nearest process above that is not a version manager's wrapper around `node`. */
export function terraformArguments(pid = process.ppid): string[] {
  const { parent, args } = describeProcess(pid);
  return args.includes(LAUNCHER) && parent > 1 ? terraformArguments(parent) : args;
}

function describeProcess(pid: number): { parent: number; args: string[] } {
  if (existsSync(`/proc/${pid}/cmdline`)) {
    const parent = /^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
    return { parent: Number(parent), args: readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0") };
  }
  const { stdout } = spawnSync("ps", ["-ww", "-o", "ppid=,args=", "-p", String(pid)], { timeout: 10_000 });
  const [parent, ...args] = (stdout?.toString() ?? "").trim().split(/\s+/);
  return { parent: Number(parent), args };
}

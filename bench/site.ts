import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { Project } from "./fleet";
import { REPOSITORY } from "./paths";
import type { Traffic } from "./traffic";

export interface SiteOptions {
  readonly latencyMs: number;
  readonly taskMs?: number;
  /** How many VMs exist already, with their stack file and lock. */
  readonly fleetSize?: number;
  /** The folder of the slotwise that the project has installed. This one unless stated. */
  readonly build?: string;
}

/** A user's project and a simulated cluster, for as long as `work` takes. */
export async function withSite<Result>(
  options: SiteOptions,
  work: (project: Project) => Promise<Result>,
): Promise<Result> {
  const cwd = makeProjectFolder(options.build ?? REPOSITORY);
  const args = [join(__dirname, "simulator-process.js"), JSON.stringify(options), cwd];
  const simulator = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit", "ipc"] });
  const traffic = async (): Promise<Traffic> => {
    simulator.send("traffic");
    return (await once(simulator, "message"))[0];
  };
  try {
    const env = simulator.stdout && (await text(simulator.stdout));
    if (!env) throw new Error("The simulator did not start");
    return await work({ cwd, env: JSON.parse(env), traffic });
  } finally {
    simulator.kill();
    rmSync(cwd, { recursive: true });
  }
}

function makeProjectFolder(build: string): string {
  const folder = mkdtempSync(join(tmpdir(), "slotwise-bench-"));
  const modules = join(folder, "node_modules");
  writeFileSync(join(folder, "package.json"), "{}\n");
  mkdirSync(modules);
  symlinkSync(build, join(modules, "slotwise"));
  symlinkSync(join(REPOSITORY, "node_modules/cdktf"), join(modules, "cdktf"));
  return folder;
}

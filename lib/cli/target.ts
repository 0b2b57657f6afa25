import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { connect } from "../connect";
import type { Driver } from "../engine/platform";
import type { Simulator } from "../simulator";
import { findLockPath } from "../slots/lock-file";
import type { ClusterSpec } from "../spec/cluster";
import { writingTo } from "./files";
import { connectSimulated, simulatedSpec } from "./simulation";

export interface OpenTarget {
  readonly spec: ClusterSpec;
  readonly driver: Driver;
}

/** What a command works on: the real clusters and the project's lock, or the simulator and a lock of its own. */
export interface Target {
  readonly lockPath: string;
  connect(spec: ClusterSpec): Promise<OpenTarget>;
  close(): Promise<void>;
}

export function realTarget(projectFolder: string): Target {
  return {
    lockPath: findLockPath(projectFolder),
    connect: async (spec) => ({ spec, driver: await connect(spec, { env: process.env }) }),
    close: () => Promise.resolve(),
  };
}

export function simulatedTarget(projectFolder: string): Target {
  const folder = join(dirname(findLockPath(projectFolder)), ".slotwise");
  writingTo(folder, () => {
    if (mkdirSync(folder, { recursive: true })) writeFileSync(join(folder, ".gitignore"), "*\n");
  });
  let started: Promise<Simulator> | undefined;
  const start = async (): Promise<Simulator> =>
    (await import("../simulator")).startSimulator({
      stateFile: join(folder, "simulator.json"),
      logRequests: false,
    });
  return {
    lockPath: join(folder, "slotwise.lock.json"),
    connect: async (declared): Promise<OpenTarget> => {
      const { endpoint, ...logins } = await (started ??= start());
      const spec = simulatedSpec(declared, endpoint);
      return { spec, driver: await connectSimulated(spec, logins, process.env) };
    },
    close: async () => (await started)?.close(),
  };
}

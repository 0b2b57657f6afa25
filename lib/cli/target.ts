import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { connect } from "../connect";
import type { Neighbour } from "../engine/neighbours";
import type { Driver } from "../engine/platform";
import { ClusterRun } from "../engine/run";
import { platformOf } from "../platforms";
import type { Simulator } from "../simulator";
import type { LockStore } from "../slots/lock";
import { findLockPath, LOCK_FILE_NAME } from "../slots/lock-file";
import type { ClusterSpec } from "../spec/cluster";
import { type Diagnostic, SlotwiseError } from "../spec/diagnostic";
import { withStandIns } from "../spec/secret";
import { projectFiles, type SecretFiles, standInFiles } from "../spec/secret-files";
import { writingTo } from "./files";
import { programsIn } from "./run-program";

/* What a command works on: the real clusters and the project's lock, or the simulator and a lock of its own. */

interface Connected {
  /** As it is run, which on the simulator is not quite as it was declared. */
  readonly spec: ClusterSpec;
  readonly driver: Driver;
}

export interface OpenCluster extends Connected {
  readonly run: ClusterRun;
}

interface Target {
  readonly lockPath: string;
  readonly connect: (spec: ClusterSpec, neighbours?: Set<Neighbour>) => Promise<Connected>;
  readonly close?: () => Promise<void>;
}

export function findTarget(projectFolder: string, simulate: boolean): Target {
  const lockPath = findLockPath(projectFolder);
  if (simulate) return simulatedTarget(makeSimulationFolder(lockPath));
  return {
    lockPath,
    connect: async (spec, neighbours) => ({
      spec,
      driver: await connect(spec, {
        env: process.env,
        neighbours,
        secretFiles: projectFiles(dirname(lockPath)),
        runProgram: programsIn(dirname(lockPath)),
      }),
    }),
  };
}

/** Connects to each cluster for as long as `work` takes. */
export async function withConnections<Result>(
  target: Omit<Target, "lockPath">,
  specs: readonly ClusterSpec[],
  lock: LockStore,
  work: (clusters: readonly OpenCluster[]) => Promise<Result>,
): Promise<Result> {
  const clusters: OpenCluster[] = [];
  const neighbours = new Set<Neighbour>();
  try {
    for (const declared of specs) {
      const { spec, driver } = await target.connect(declared, neighbours);
      clusters.push({ spec, driver, run: new ClusterRun(spec, driver, lock) });
    }
    return await work(clusters);
  } finally {
    await Promise.allSettled(clusters.map(({ driver }) => driver.close()));
    await target.close?.();
  }
}

export const WORLD_FILE_NAME = "simulator.json";
export const SECRETS_FOLDER = "secrets";

/** Beside the real lock. A simulated run writes nowhere else. */
export function makeSimulationFolder(lockPath: string): string {
  const folder = join(dirname(lockPath), ".slotwise");
  writingTo(folder, () => {
    if (mkdirSync(folder, { recursive: true })) writeFileSync(join(folder, ".gitignore"), "*\n");
  });
  return folder;
}

function simulatedTarget(folder: string): Target {
  const options = { stateFile: join(folder, WORLD_FILE_NAME), logRequests: false };
  const start = async (): Promise<Simulator> => (await import("../simulator")).startSimulator(options);
  const secretFiles = standInFiles(join(folder, SECRETS_FOLDER));
  let started: Promise<Simulator> | undefined;
  return {
    lockPath: join(folder, LOCK_FILE_NAME),
    connect: async (spec, neighbours) =>
      connectSimulated(spec, await (started ??= start()), neighbours, secretFiles),
    close: async () => (await started)?.close(),
  };
}

const PASSWORD_VARIABLE = "SLOTWISE_SIMULATOR_PASSWORD";

/** Polls and back-offs run this much faster than against a real cluster. */
const PACE = 0.02;

/** The simulator stands in for the cluster: on the direct route, with none of its real connection. */
export async function connectSimulated(
  declared: ClusterSpec,
  simulator: Simulator,
  neighbours?: Set<Neighbour>,
  secretFiles?: SecretFiles,
): Promise<Connected> {
  if (declared.platform !== "proxmox") {
    const summary = `The simulator stands in for Proxmox VE only, and this is a ${platformOf(declared.platform).title} cluster.`;
    const fix = "Run it against a real one. For vSphere there is also govmomi's vcsim.";
    throw new SlotwiseError({ code: "cannot-simulate", path: declared.path, summary, fix });
  }
  // As root, so that what no token may write can be rehearsed too.
  const stated = declared.connection.credentials;
  const credentials = { username: "root@pam", password: { from: "env", name: PASSWORD_VARIABLE } } as const;
  // Stating `tls` keeps the environment's certificate settings out. The endpoint is plain HTTP on loopback.
  const connection = { endpoint: simulator.endpoint, credentials, tls: { insecure: true } };
  const spec: ClusterSpec = { ...declared, route: "bridge", connection };
  const driver = await connect(spec, {
    env: withStandIns({ ...process.env, [PASSWORD_VARIABLE]: simulator.rootPassword }, PASSWORD_VARIABLE),
    pace: PACE,
    offline: true,
    isRehearsal: true,
    isStandIn: !(stated && "username" in stated && stated.username === credentials.username),
    neighbours,
    secretFiles,
  });
  return { spec, driver };
}

/** The simulation's lock always says "bridge", which is no switch of route for a stack that says otherwise. */
export const mattersInSimulation = ({ code }: Diagnostic): boolean => code !== "route-switch";

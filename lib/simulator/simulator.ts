import type { Diagnostic } from "../spec/diagnostic";
import { Controls } from "./controls/controls";
import { HaManager } from "./ha/manager";
import { createCertificate } from "./http/certificate";
import { Interception } from "./http/interception";
import { serve } from "./http/server";
import { ROOT } from "./model/caller";
import { systemClock, type Clock } from "./model/clock";
import { Cluster, type Settings } from "./model/cluster";
import { spellToken } from "./model/logins";
import type { State } from "./model/state";
import { loadConfigs } from "./setup/load-configs";
import { seedCpuModel } from "./setup/seed";
import { StateFile } from "./setup/state-file";
import { completeWorld, emptyState, populate, type WorldDescription } from "./setup/world";

export interface SimulatorOptions {
  /** Any free one unless stated. */
  readonly port?: number;
  /** Where the world is kept between runs. If the file exists, `world` is ignored. */
  readonly stateFile?: string;
  /** A folder of `<vmid>.conf` files to add to the first node. */
  readonly loadDir?: string;
  /** Added to every answer. */
  readonly latencyMs?: number;
  /** How long each task runs. With 0, the default, it has ended before its id is returned. */
  readonly taskMs?: number;
  readonly tls?: boolean;
  /** Of Proxmox VE; 9 unless stated. */
  readonly version?: 8 | 9;
  readonly world?: WorldDescription;
  /** Whether `controls.requests` is filled; true unless stated. */
  readonly logRequests?: boolean;
  /** Shortens Proxmox's own waits: for a shutdown, a lock, a rate-limited copy. 0.01 unless stated. */
  readonly timeScale?: number;
  /** Between two rounds of the HA manager. It is 10,000 on Proxmox. Unless stated: that by a stated `timeScale`, or 10. */
  readonly haRoundMs?: number;
  /** How stale the names and states in `/cluster/resources` may be. It is 10,000 on Proxmox, and 0 unless stated. */
  readonly statisticsMs?: number;
  /** How long each allocation or erasure holds its storage's lock. 0 unless stated. */
  readonly storageLockMs?: number;
  /** How long another waits for that lock. Proxmox's 10,000 by `timeScale` unless stated. */
  readonly storageLockTimeoutMs?: number;
  /** How long a request for a node that is down waits for its 595. 0 unless stated. */
  readonly deadNodeMs?: number;
  readonly clock?: Clock;
}

export interface Simulator {
  /** `http(s)://127.0.0.1:port` */
  readonly endpoint: string;
  /** `user@realm!id=secret`, an Administrator. */
  readonly apiToken: string;
  /** For `root@pam`, and for the token's user. */
  readonly rootPassword: string;
  readonly certificate?: { readonly pem: string; readonly fingerprint: string };
  /** What was skipped in `loadDir`. */
  readonly warnings: readonly Diagnostic[];
  readonly controls: Controls;
  /** Finishes running tasks at once, and saves the state. */
  close(): Promise<void>;
}

function reopen(state: State, settings: Settings): Cluster {
  const cluster = new Cluster(state, settings);
  // A file from before custom CPU models had to exist still has VMs that must start.
  if (!state.cpuModels) for (const { config } of state.vms) seedCpuModel(cluster, config);
  // A crash that was saved before the others noticed.
  for (const node of state.nodes) node.online &&= !node.crashed;
  return cluster;
}

/** Serves a simulated Proxmox VE cluster on 127.0.0.1. */
export async function startSimulator(options: SimulatorOptions = {}): Promise<Simulator> {
  const certificate = options.tls ? createCertificate() : undefined;
  const stateFile = options.stateFile === undefined ? undefined : new StateFile(options.stateFile);
  const timeScale = options.timeScale ?? 0.01;
  const settings: Settings = {
    release: options.version ?? 9,
    clock: options.clock ?? systemClock,
    taskMs: options.taskMs ?? 0,
    timeScale,
    statisticsMs: options.statisticsMs ?? 0,
    haRoundMs: options.haRoundMs ?? 10_000 * (options.timeScale ?? 0.001),
    storageLockMs: options.storageLockMs ?? 0,
    storageLockTimeoutMs: options.storageLockTimeoutMs ?? 10_000 * timeScale,
    deadNodeMs: options.deadNodeMs ?? 0,
    fingerprint: certificate?.fingerprint,
    onChange: () => stateFile?.saveSoon(() => cluster.toState()),
  };

  const world = completeWorld(options.world);
  const reopened = stateFile?.read((state) => reopen(state, settings));
  const cluster: Cluster = reopened ?? new Cluster(emptyState(world), settings);
  const warnings = options.loadDir === undefined ? [] : loadConfigs(cluster, options.loadDir);
  if (!reopened) populate(cluster, world);
  stateFile?.save(cluster.toState());

  const interception = new Interception(options.logRequests ?? true);
  const server = await serve(cluster, {
    port: options.port ?? 0,
    latencyMs: options.latencyMs ?? 0,
    certificate,
    interception,
  });

  let closing: Promise<void> | undefined;
  async function close(): Promise<void> {
    await server.close();
    await cluster.tasks.hurry();
    stateFile?.save(cluster.toState());
  }

  return {
    endpoint: server.endpoint,
    apiToken: spellToken(cluster.logins.firstToken),
    rootPassword: cluster.accounts.user(ROOT).password ?? "",
    certificate: certificate && { pem: certificate.pem, fingerprint: certificate.fingerprint },
    warnings,
    controls: new Controls(cluster, new HaManager(cluster), interception),
    close: () => (closing ??= close()),
  };
}

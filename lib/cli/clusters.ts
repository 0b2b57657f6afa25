import { dirname } from "node:path";
import type { ClusterPlan, PlanMode, PlanOptions } from "../engine/plan";
import { fileLock, isFrozenBy } from "../slots/lock-file";
import type { Captured } from "../spec/capture";
import { error, isError } from "../spec/diagnostic";
import { checkKeys, readAllowances, selectStacks } from "./choices";
import { throwIfErrors } from "./errors";
import { shortPath } from "./files";
import type { Flags } from "./flags";
import { listKeys } from "./render/text";
import type { Report } from "./report";
import { loadStack } from "./stack/load";
import { findProject } from "./stack/project";
import { findTarget, mattersInSimulation, type OpenCluster, withConnections } from "./target";
import { findVmidClashes } from "./vmid-clashes";

/** What a command line asks for. A saved plan carries one, for `apply` to ask the same again. */
export interface Request {
  readonly entry?: string;
  readonly stacks: readonly string[];
  readonly simulate: boolean;
  readonly frozen: boolean;
  readonly options: PlanOptions;
}

export interface ClusterWithPlan extends OpenCluster {
  readonly plan: ClusterPlan;
}

interface ConnectedStack {
  readonly clusters: readonly OpenCluster[];
  readonly outputs: Captured["outputs"];
}

export function readRequest(mode: PlanMode, entry: string | undefined, flags: Flags): Request {
  const { only = [], rebuild = [], rebuildOutdated } = flags;
  return {
    entry,
    stacks: flags.stack ?? [],
    simulate: flags.simulate === true,
    frozen: flags.frozen === true || isFrozenBy(process.env),
    options: { mode, only, rebuild, rebuildOutdated, allow: readAllowances(flags.allow ?? [], process.env) },
  };
}

/** Loads the stack, connects to its clusters for as long as `work` takes, and disconnects. */
export async function withClusters(
  request: Request,
  report: Report,
  work: (connected: ConnectedStack) => Promise<void>,
): Promise<void> {
  const { stacks, simulate, options } = request;
  const project = findProject(request.entry);
  const target = findTarget(project.folder, simulate);
  const lock = fileLock(target.lockPath, { frozen: request.frozen });
  const captured = await loadStack(project, lock);
  const diagnostics = simulate ? captured.diagnostics.filter(mattersInSimulation) : captured.diagnostics;
  throwIfErrors(diagnostics);
  report.warn(diagnostics);

  const selected = selectStacks(captured.clusters, stacks);
  // Clusters come after those that they depend on.
  const specs = options.mode === "destroy" ? selected.toReversed() : selected;
  checkKeys(specs, lock, options);
  const outputs = captured.outputs.filter(({ stack }) => stacks.length === 0 || stacks.includes(stack));
  await withConnections(target, specs, lock, (clusters) => {
    const folder = shortPath(dirname(target.lockPath));
    if (simulate) report.tell(`Simulating: no real cluster is contacted. State is in ${folder}.`, "dim");
    return work({ clusters, outputs });
  });
}

/** Plans every cluster. An error in any of them stops them all. */
export async function planClusters(
  connected: ConnectedStack,
  options: PlanOptions,
  report: Report,
  saved: readonly ClusterPlan[] = [],
): Promise<ClusterWithPlan[]> {
  for (const { spec, driver } of process.stderr.isTTY ? connected.clusters : []) {
    report.tell(`Planning ${spec.path} against ${driver.connection.endpoint}`, "dim");
  }
  const planned: ClusterWithPlan[] = [];
  // In turn, so that clusters which share a Proxmox get the same vmids in every run.
  for (const cluster of connected.clusters) {
    const { project } = saved.find(({ owner }) => owner === cluster.spec.owner) ?? {};
    planned.push({ ...cluster, plan: await cluster.run.plan(options, project) });
  }
  const plans = planned.map(({ plan }) => plan);
  report.add(({ plansJson }) => plansJson(plans));
  throwIfErrors(plans.flatMap((plan) => plan.diagnostics));
  throwIfErrors(await findVmidClashes(planned));
  return planned;
}

/** A resource that we merely could not look at is a warning, and fails nothing that only reads. */
export function failIfBlocked(plans: readonly ClusterPlan[], report: Report): void {
  const resources = plans.flatMap((plan) => plan.resources);
  const blocked = resources.filter((each) => each.blocked && isError(each.blocked));
  if (blocked.length === 0) return;
  const summary = `No work can be done on ${listKeys(blocked)}.`;
  report.fail([error({ code: "vm-blocked", summary, fix: "The reason is listed with each of them." })]);
}

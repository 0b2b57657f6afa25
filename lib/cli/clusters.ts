import { dirname } from "node:path";
import type { ClusterPlan, PlanMode, PlanOptions } from "../engine/plan";
import { ClusterRun } from "../engine/run";
import { fileLock, isFrozenBy } from "../slots/lock-file";
import type { Captured } from "../spec/capture";
import type { ClusterSpec } from "../spec/cluster";
import { error, isError } from "../spec/diagnostic";
import { readAllowances } from "./choices";
import { throwIfErrors } from "./errors";
import { shortPath } from "./files";
import type { Flags } from "./flags";
import { abridge, line } from "./render/text";
import type { Report } from "./report";
import { checkKeys, selectStacks } from "./selection";
import { mattersInSimulation } from "./simulation";
import { loadStack } from "./stack/load";
import { findProject } from "./stack/project";
import { type OpenTarget, realTarget, simulatedTarget } from "./target";

/** What a command line asks for. A saved plan carries one, for `apply` to ask the same again. */
export interface Request {
  readonly entry?: string;
  readonly stacks: readonly string[];
  readonly simulate: boolean;
  readonly frozen: boolean;
  readonly options: PlanOptions;
}

export interface OpenCluster {
  readonly spec: ClusterSpec;
  readonly endpoint: string;
  readonly run: ClusterRun;
}

export interface ClusterWithPlan extends OpenCluster {
  readonly plan: ClusterPlan;
}

export interface ConnectedStack {
  readonly clusters: readonly OpenCluster[];
  readonly outputs: Captured["outputs"];
}

export function readRequest(mode: PlanMode, entry: string | undefined, flags: Flags): Request {
  const { only = [], rebuild = [] } = flags;
  return {
    entry,
    stacks: flags.stack ?? [],
    simulate: flags.simulate === true,
    frozen: flags.frozen === true || isFrozenBy(process.env),
    options: { mode, only, rebuild, allow: readAllowances(flags.allow ?? [], process.env) },
  };
}

/** Loads the stack, connects to its clusters for as long as `work` takes, and disconnects. */
export async function withClusters(
  request: Request,
  report: Report,
  work: (connected: ConnectedStack) => Promise<void>,
): Promise<void> {
  const project = findProject(request.entry);
  const target = request.simulate ? simulatedTarget(project.folder) : realTarget(project.folder);
  const lock = fileLock(target.lockPath, { frozen: request.frozen });
  const captured = await loadStack(project, lock);
  const diagnostics = request.simulate
    ? captured.diagnostics.filter(mattersInSimulation)
    : captured.diagnostics;
  throwIfErrors(diagnostics);
  report.warn(diagnostics);

  const selected = selectStacks(captured.clusters, request.stacks);
  // Clusters come after those that they depend on.
  const specs = request.options.mode === "destroy" ? selected.toReversed() : selected;
  checkKeys(specs, lock, request.options);
  const connections: OpenTarget[] = [];
  try {
    for (const spec of specs) connections.push(await target.connect(spec));
    if (request.simulate) {
      report.tell(
        line(
          `Simulating: no real cluster is contacted. State is in ${shortPath(dirname(target.lockPath))}.`,
          "dim",
        ),
      );
    }
    const clusters = connections.map(({ spec, driver }) => ({
      spec,
      endpoint: driver.connection.endpoint,
      run: new ClusterRun(spec, driver, lock),
    }));
    const outputs = captured.outputs.filter(
      ({ stack }) => request.stacks.length === 0 || request.stacks.includes(stack),
    );
    await work({ clusters, outputs });
  } finally {
    await Promise.allSettled(connections.map(({ driver }) => driver.close()));
    await target.close();
  }
}

/** Plans every cluster. An error in any of them stops them all. */
export async function planClusters(
  connected: ConnectedStack,
  options: PlanOptions,
  report: Report,
): Promise<ClusterWithPlan[]> {
  for (const { spec, endpoint } of process.stderr.isTTY ? connected.clusters : []) {
    report.tell(line(`Planning ${spec.path} against ${endpoint}`, "dim"));
  }
  const planned = await Promise.all(
    connected.clusters.map(async (cluster) => ({ ...cluster, plan: await cluster.run.plan(options) })),
  );
  const plans = planned.map(({ plan }) => plan);
  report.add(({ plansJson }) => plansJson(plans));
  const diagnostics = plans.flatMap((plan) => plan.diagnostics);
  throwIfErrors(diagnostics);
  return planned;
}

/** A VM that we merely could not look at is a warning, and fails nothing that only reads. */
export function failIfBlocked(plans: readonly ClusterPlan[], report: Report): void {
  const blocked = plans.flatMap((plan) => plan.resources).filter((vm) => vm.blocked && isError(vm.blocked));
  if (blocked.length === 0) return;
  const summary = `No work can be done on ${abridge(blocked.map((vm) => vm.key))}.`;
  report.fail([error({ code: "vm-blocked", summary, fix: "The reason is listed with each blocked VM." })]);
}

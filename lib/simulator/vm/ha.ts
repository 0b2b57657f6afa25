import { asRoot, startTask, type VmContext } from "../model/call";
import type { Cluster } from "../model/cluster";
import type { Vm } from "../model/state";
import type { Job } from "../model/tasks";
import { isRunning } from "./config";
import { migrationJob } from "./migrate";
import { shutdownJob, startJob } from "./power";

/** How long the HA manager takes to get round to a request. */
const ROUND_SECONDS = 10;

export const isHaManaged = (vm: Vm | undefined): boolean => vm?.ha !== undefined && vm.ha.state !== "ignored";

function inNextRound(
  cluster: Cluster,
  vmid: number,
  jobFor: (vm: Vm, root: VmContext) => Job | undefined,
): void {
  cluster.tasks.later(cluster.scaledMs(ROUND_SECONDS), () => {
    const vm = cluster.vms.get(vmid);
    if (!vm || !isHaManaged(vm) || !cluster.quorate || !cluster.node(vm.node).online) return;
    const root = asRoot(cluster, vm);
    const job = jobFor(vm, root);
    if (job) startTask(root, job);
  });
}

/** Has the HA manager start or stop the VM, to match its requested state. */
export function enforceHaState(cluster: Cluster, vmid: number): void {
  inNextRound(cluster, vmid, (vm, root) => {
    const shouldRun = vm.ha?.state === "started";
    if (shouldRun === isRunning(vm)) return undefined;
    return shouldRun ? startJob(root) : shutdownJob(root, { forceStop: true });
  });
}

/** The options of the caller's migration are not passed on. */
export function requestHaMigration(cluster: Cluster, vmid: number, target: string): void {
  inNextRound(cluster, vmid, (vm, root) =>
    vm.node === target ? undefined : migrationJob(root, { target, withLocalDisks: true, force: true }),
  );
}

/** Only files the request, so it ends OK before anything happens. */
export function haPowerJob({ cluster, node, vmid }: VmContext, state: "started" | "stopped"): Job {
  return {
    type: state === "started" ? "hastart" : "hastop",
    id: vmid,
    finish() {
      const vm = cluster.vm(node, vmid);
      vm.ha &&= { ...vm.ha, state };
      enforceHaState(cluster, vmid);
    },
  };
}

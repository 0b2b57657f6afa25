import { operationsOn } from "../container/operations";
import { asRoot, startTask } from "../model/call";
import type { Cluster } from "../model/cluster";
import { isHaManaged } from "../model/ha";
import type { ClusterNode, Vm } from "../model/state";
import { keepLastSample } from "../vm/status";

const SECONDS_UNTIL_MISSED = 10;

const vmsOn = (cluster: Cluster, { name }: ClusterNode): Vm[] =>
  cluster.allGuests().filter((vm) => vm.node === name);

export function crash(cluster: Cluster, node: ClusterNode): void {
  if (node.crashed) return;
  node.crashed = true;
  for (const vm of vmsOn(cluster, node)) {
    keepLastSample(cluster, vm);
    vm.power = "stopped";
  }
  cluster.tasks.later(cluster.scaledMs(SECONDS_UNTIL_MISSED), () => {
    if (!node.crashed) return;
    node.online = false;
    cluster.ha.noticeAll();
    cluster.settings.onChange();
  });
}

export function boot(cluster: Cluster, node: ClusterNode): void {
  node.crashed = undefined;
  cluster.unrouted.delete(node.name);
  for (const vm of vmsOn(cluster, node)) {
    cluster.lastSamples.delete(vm.vmid);
    const root = asRoot(cluster, vm);
    if (vm.config.onboot === "1" && !isHaManaged(vm)) startTask(root, operationsOn(vm).startJob(root));
  }
}

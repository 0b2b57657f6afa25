import { volumesIn } from "../container/mount";
import { fail } from "../errors";
import type { Cluster } from "../model/cluster";
import type { Config, Vm } from "../model/state";
import type { Found } from "../model/storages";
import { splitVolid } from "../model/volume-name";
import { sectionsOf } from "./config";
import { isCdrom, isCloudInit, isUnusedSlot, type Drive } from "./drive";

const wantsReplica = (drive: Drive): boolean =>
  !isCdrom(drive) && !isCloudInit(drive) && drive.replicate !== "0";

export const isReplicatedTo = (vm: Vm, node: string): boolean => vm.replicatedTo?.includes(node) ?? false;

export function replicationJobsOf({ vmid, node, replicatedTo = [] }: Vm): { id: string }[] {
  return replicatedTo.map((target, jobnum) => ({
    id: `${vmid}-${jobnum}`,
    type: "local",
    guest: vmid,
    jobnum,
    source: node,
    target,
  }));
}

/** Brings the replicas on `target` up to date. Returns the volumes that have one, by id. */
export function replicate(cluster: Cluster, vm: Vm, target: string): Map<string, Found> {
  const sources = new Map<string, Found>();
  for (const [, drive] of sectionsOf(vm).flatMap((section) => volumesIn(vm, section))) {
    if (!wantsReplica(drive)) continue;
    const { store, owner } =
      cluster.storages.locate(vm.node, drive.file) ??
      fail(`unable to replicate local file/device '${drive.file}'`);
    if (store.storage.shared || owner !== vm.vmid) continue;
    if (!store.plugin.replicates) fail(`missing replicate feature on volume '${drive.file}'`);
    sources.set(drive.file, cluster.storages.existing(vm.node, drive.file));
  }
  for (const { store, volume } of sources.values()) {
    const there = cluster.storages.active(target, store.storage.id);
    const old = there.find(volume.name);
    if (old) there.remove(old);
    there.create(volume);
  }
  return sources;
}

export function addReplication(cluster: Cluster, vm: Vm, target: string): void {
  if (cluster.node(target).name === vm.node) fail("Source and target must not be identical");
  replicate(cluster, vm, target);
  vm.replicatedTo = [...new Set([...(vm.replicatedTo ?? []), target])];
}

/** Moves the config. A job that pointed at the new node now points back. */
export function moveToNode(vm: Vm, target: string): void {
  vm.replicatedTo &&= vm.replicatedTo.map((node) => (node === target ? vm.node : node));
  vm.node = target;
}

export function checkReplicable(cluster: Cluster, vm: Vm, options: Config): void {
  if (!vm.replicatedTo) return;
  for (const [, drive] of volumesIn(vm, options).filter(
    ([slot, candidate]) => !isUnusedSlot(slot) && wantsReplica(candidate),
  )) {
    const { storage } =
      splitVolid(drive.file) ?? fail("cannot add non-managed/pass-through volume to a replicated VM");
    const store = cluster.storages.on(vm.node, storage);
    if (!store.plugin.replicates && !store.storage.shared)
      fail("cannot add non-replicatable volume to a replicated VM");
  }
}

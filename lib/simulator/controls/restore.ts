import { backupOf } from "../backup/dump";
import { eraseVolumes } from "../container/destroy";
import { mountedFrom, mountsOf, printMount } from "../container/mount";
import { MountAllocation } from "../container/volumes";
import { freshVm, type Cluster } from "../model/cluster";
import type { Container, Vm } from "../model/state";
import { noLog } from "../model/tasks";
import { volidOf } from "../model/volume-name";
import { omit } from "../records";
import { backedBy, carryDisk } from "../vm/allocate";
import { referencedVolumes } from "../vm/destroy";
import { addUnused, owns } from "../vm/detach";
import {
  disksOf,
  drivesOf,
  isCloudInit,
  isHostPath,
  isRemovable,
  isUnusedSlot,
  printDrive,
} from "../vm/drive";

/** Backs a VM up and restores it, stopped, over itself or under another id. */
export function backupAndRestore(cluster: Cluster, vm: Vm, newVmid: number): void {
  const { node } = vm;
  const skipped = disksOf(vm.config)
    .filter(([, drive]) => drive.backup === "0" || isHostPath(drive))
    .map(([slot]) => slot);
  const archived = drivesOf(vm.config)
    .filter(([slot, drive]) => !skipped.includes(slot) && !isRemovable(drive))
    .map(([slot, drive]) => ({ slot, drive, ...cluster.storages.existing(node, drive.file) }));

  const config = omit(
    vm.config,
    (key) => skipped.includes(key) || isUnusedSlot(key) || key === "parent" || key === "lock",
  );
  // The restore comments those lines out, and a comment in a config file is part of its description.
  const notes = [config.description, ...skipped.map((slot) => `${slot}: ${vm.config[slot]}`)].filter(Boolean);
  if (notes.length > 0) config.description = notes.join("\n");

  const inPlace = newVmid === vm.vmid;
  const leftOver = inPlace
    ? referencedVolumes(cluster, vm).filter((volid) => !archived.some(({ drive }) => drive.file === volid))
    : [];
  if (inPlace) {
    for (const { drive, store, volume } of archived) {
      if (owns(cluster, vm, drive)) store.remove(volume);
    }
    Object.assign(vm, freshVm(config));
  }
  const restored = inPlace ? vm : cluster.addVm(node, newVmid, config);

  for (const source of archived) {
    const { slot, drive, store } = source;
    const volume = carryDisk(drive, source, store, { owner: newVmid });
    config[slot] = printDrive(
      isCloudInit(drive) ? { ...drive, file: volidOf(volume) } : backedBy(drive, volume),
    );
  }
  for (const volid of leftOver) addUnused(restored, volid);
}

/** The same for a container, each volume on its own storage. A mount point without `backup=1` comes back blank. */
export function backupAndRestoreContainer(cluster: Cluster, container: Container, newVmid: number): void {
  const { node } = container;
  const backup = backupOf(cluster, container);
  const config = omit(backup.config, isUnusedSlot);
  const restored = newVmid === container.vmid ? container : cluster.addContainer(node, newVmid, {});
  const allocation = new MountAllocation(cluster, restored, noLog);
  for (const [slot, mount] of mountsOf(config).filter(([, candidate]) => !isHostPath(candidate))) {
    const { store, volume } = cluster.storages.existing(node, mount.file);
    const copy = allocation.allocate(store.storage.id, volume.size, backup.contents[slot]);
    config[slot] = printMount(slot, mountedFrom(mount, copy));
  }
  eraseVolumes(cluster, restored);
  Object.assign(restored, freshVm(config));
}

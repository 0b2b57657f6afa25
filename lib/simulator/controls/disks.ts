import { moveToStorageJob } from "../container/move-volume";
import { planResize } from "../container/resize";
import { fail } from "../errors";
import { asRoot } from "../model/call";
import type { Cluster } from "../model/cluster";
import type { Vm } from "../model/state";
import { noLog, runNow } from "../model/tasks";
import { numbered } from "../schema/field";
import { carryDisk, diskAt, printMoved, type Disk } from "../vm/allocate";
import { assertUnlocked, mergedConfig } from "../vm/config";
import { isHeldElsewhere } from "../vm/detach";

export function lastFreeSlot(vm: Vm): string {
  const config = mergedConfig(vm);
  return numbered("scsi", 31).findLast((slot) => !(slot in config)) ?? fail("no free slot");
}

function movableDiskAt(cluster: Cluster, vm: Vm, slot: string): Disk {
  assertUnlocked(vm);
  const disk = diskAt(cluster, vm, slot);
  if (isHeldElsewhere(vm, slot, disk.drive.file))
    fail("you can't move a disk with snapshots and delete the source");
  return disk;
}

export function moveByHand(cluster: Cluster, vm: Vm, slot: string, storage: string): void {
  if (vm.type === "lxc")
    return runNow(moveToStorageJob(asRoot(cluster, vm), { slot, storage, erasesSource: true }));
  const from = movableDiskAt(cluster, vm, slot);
  const { drive } = from;
  const store = cluster.storages.forDisks(vm.node, storage);
  if (store === from.store) fail("you can't move to the same storage with same format");
  vm.config[slot] = printMoved(slot, drive, carryDisk(drive, from, store, { owner: vm.vmid }));
  cluster.storages.free(vm.node, drive.file);
}

export function swapVolumeNames(cluster: Cluster, vm: Vm, slot: string, otherSlot: string): void {
  const one = movableDiskAt(cluster, vm, slot);
  const other = movableDiskAt(cluster, vm, otherSlot);
  const { store } = one;
  if (store !== other.store || one.format !== other.format || one.volume === other.volume)
    fail("only two disks of one storage and format can trade names");
  store.remove(one.volume);
  store.remove(other.volume);
  vm.config[slot] = printMoved(slot, one.drive, store.insert({ ...one.volume, name: other.name }));
  vm.config[otherSlot] = printMoved(
    otherSlot,
    other.drive,
    store.insert({ ...other.volume, name: one.name }),
  );
}

export function growByHand(cluster: Cluster, vm: Vm, slot: string, bytes: number): void {
  assertUnlocked(vm);
  if (vm.type === "lxc") return planResize(cluster, vm, slot, String(bytes))(noLog);
  const { drive, store, volume } = diskAt(cluster, vm, slot);
  if (bytes < volume.size) fail("shrinking disks is not supported");
  store.resize(volume, bytes);
  vm.config[slot] = printMoved(slot, drive, volume);
}

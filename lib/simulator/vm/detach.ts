import { fail } from "../errors";
import type { Cluster } from "../model/cluster";
import type { Vm } from "../model/state";
import { UNUSED_SLOTS } from "../schema/drive-options";
import { entriesOf } from "./config";
import { drivesOf, isCdrom, isCloudInit, isRemovable, parseDrive, type Drive } from "./drive";

export function owns(cluster: Cluster, vm: Vm, drive: Drive): boolean {
  return cluster.storages.locate(vm.node, drive.file)?.owner === vm.vmid;
}

export function addUnused({ config }: Vm, volid: string): void {
  if (entriesOf(config, "unused").some(([, value]) => value === volid)) return;
  const slot =
    UNUSED_SLOTS.find((key) => !(key in config)) ??
    fail("Too many unused volumes - please delete them first.");
  config[slot] = volid;
}

/** Proxmox does this each time it writes the file. */
export function dropUnusedThatAreAttached({ config, pending }: Vm): void {
  const unused = entriesOf(config, "unused");
  if (unused.length === 0) return;
  const attached = new Set([...drivesOf(config), ...drivesOf(pending)].map(([, drive]) => drive.file));
  for (const [slot, value] of unused) {
    if (attached.has(parseDrive(slot, value).file)) delete config[slot];
  }
}

/** What becomes of a drive that leaves its slot. Another VM's volume leaves no trace. */
export function setAside(cluster: Cluster, vm: Vm, drive: Drive): void {
  if (isCloudInit(drive)) cluster.storages.free(vm.node, drive.file);
  else if (!isCdrom(drive) && owns(cluster, vm, drive)) addUnused(vm, drive.file);
}

export function isSnapshotted(vm: Vm, volid: string): boolean {
  return vm.snapshots.some(({ config }) => drivesOf(config).some(([, drive]) => drive.file === volid));
}

/** Whether a snapshot, or a slot other than `slot`, holds the volume. */
export function isHeldElsewhere(vm: Vm, slot: string, volid: string): boolean {
  return (
    isSnapshotted(vm, volid) ||
    drivesOf(vm.config).some(([key, drive]) => key !== slot && drive.file === volid)
  );
}

/** Erases the drive's volume if it is the VM's own. */
export function erase(cluster: Cluster, vm: Vm, slot: string, drive: Drive): void {
  if (isRemovable(drive) || !owns(cluster, vm, drive)) return;
  if (isHeldElsewhere(vm, slot, drive.file))
    fail(`unable to delete '${drive.file}' - volume is still in use (snapshot?)`);
  cluster.storages.free(vm.node, drive.file);
}

import { fail, ParameterError, reject } from "../errors";
import { vmJob, type VmCall } from "../model/call";
import type { Cluster } from "../model/cluster";
import type { Vm } from "../model/state";
import type { Store } from "../model/store";
import type { Job } from "../model/tasks";
import { driveShape } from "../schema/drive-options";
import { fieldOf } from "../schema/field";
import { carryDisk, printMoved, type Disk } from "./allocate";
import { bootOrderOf, printBootOrder } from "./boot";
import { assertNotModified, assertUnlocked, isRunning } from "./config";
import { addUnused, isHeldElsewhere } from "./detach";
import { driveAt, isCdrom, isRemovable, isUnusedSlot, without } from "./drive";
import { isMachineAtLeast } from "./machine";

/** A move that has passed its checks. */
type Move = () => void;

function loadUnchanged({ cluster, node }: VmCall, vmid: number, digest: string | undefined): Vm {
  const vm = cluster.vm(node, vmid);
  assertUnlocked(vm);
  assertNotModified(vm, digest);
  return vm;
}

/** From machine version 10 on, QEMU changes the default way of doing I/O along with the storage. */
function checkIoUring(cluster: Cluster, vm: Vm, { drive, store }: Disk, target: Store): void {
  if (!isRunning(vm) || isCdrom(drive) || store === target || !target.plugin.avoidsIoUring) return;
  const byDefault = !store.plugin.avoidsIoUring && !isMachineAtLeast(cluster, vm.config, "10.0");
  if (drive.aio ? drive.aio === "io_uring" : byDefault)
    fail(
      "storage migration failed: target storage is known to cause issues with aio=io_uring (used by current drive)",
    );
}

function planMoveToStorage(call: VmCall): Move {
  const { cluster, caller, node, vmid, params } = call;
  const slot = params.text("disk");
  const vm = loadUnchanged(call, vmid, params.get("digest"));
  const drive = driveAt(vm.config, slot) ?? fail(`disk '${slot}' does not exist`);
  if (isRemovable(drive)) fail("you can't move a cdrom");
  caller.needs(`/storage/${params.text("storage")}`, "Datastore.AllocateSpace");

  const from = cluster.storages.existing(node, drive.file);
  const store = cluster.storages.enabledForDisks(node, params.text("storage"));
  const format = store.formatFor(params.get("format") ?? from.format);
  if (store === from.store && format === from.format)
    fail("you can't move to the same storage with same format");
  if (params.flag("delete") && isHeldElsewhere(vm, slot, drive.file))
    fail("you can't move a disk with snapshots and delete the source");

  // There is no check of the owner: the copy is this VM's, and `delete` erases even a foreign original.
  return () => {
    cluster.storages.active(node, store.storage.id);
    if (!isUnusedSlot(slot)) checkIoUring(cluster, vm, { ...from, drive }, store);
    const volume = carryDisk(drive, from, store, { owner: vmid, format });
    vm.config[slot] = printMoved(slot, drive, volume);
    if (params.flag("delete")) cluster.storages.free(node, drive.file);
    else addUnused(vm, drive.file);
  };
}

function planMoveToVm(call: VmCall, targetVmid: number, targetSlot: string): Move {
  const { cluster, caller, node, vmid, params } = call;
  const slot = params.text("disk");
  caller.needs(`/vms/${targetVmid}`, "VM.Config.Disk");
  if (targetVmid === vmid) reject("target-vmid", "must be different than source VMID to reassign disk");
  const targetNode = cluster.vms.get(targetVmid)?.node ?? fail(`could not find target VM ${targetVmid}`);
  if (targetNode !== node) fail(`Both VMs need to be on the same node (${node} != ${targetNode})`);

  const vm = loadUnchanged(call, vmid, params.get("digest"));
  const target = loadUnchanged(call, targetVmid, params.get("target-digest"));
  const drive = driveAt(vm.config, slot) ?? fail(`Disk '${slot}' for VM '${vmid}' does not exist`);
  if (targetSlot in target.config)
    fail(`Target disk key '${targetSlot}' is already in use for VM '${targetVmid}'`);
  if (isCdrom(drive)) fail("CD drive contents can't be moved to another VM");
  if (isHeldElsewhere(vm, slot, drive.file)) fail("Can't move disk used by a snapshot to another VM");
  if (isRunning(vm) && !isUnusedSlot(slot))
    fail("Cannot move disk to another VM while the source VM is running - detach first");
  const { store, volume } = cluster.storages.existing(node, drive.file);
  if (target.replicatedTo && !store.plugin.replicates)
    fail("Cannot move disk to a replicated VM. Storage does not support replication!");

  return () => {
    const renamed = store.reassign(volume, targetVmid);
    const unsupported = Object.keys(drive).filter((option) => !fieldOf(driveShape(targetSlot), option));
    target.config[targetSlot] = printMoved(targetSlot, without(drive, ...unsupported), renamed);
    delete vm.config[slot];
    const order = bootOrderOf(vm.config);
    if (order.includes(slot)) vm.config.boot = printBootOrder(order.filter((device) => device !== slot));
  };
}

export function moveDiskJob(call: VmCall): Job {
  const { vmid, params } = call;
  const slot = params.text("disk");
  const targetVmid = params.number("target-vmid");
  const targetSlot = params.get("target-disk") ?? slot;
  if ((targetVmid === undefined) === (params.get("storage") === undefined)) {
    const complaint = targetVmid
      ? "either set 'storage' or 'target-vmid', but not both"
      : "both 'storage' and 'target-vmid' missing, either needs to be set";
    throw new ParameterError({ storage: complaint, "target-vmid": complaint });
  }

  // The checks are made before the task, and again once it has its locks.
  const plan = (): Move =>
    targetVmid ? planMoveToVm(call, targetVmid, targetSlot) : planMoveToStorage(call);
  plan();
  const job = vmJob(call, "qmmove", () => plan()());
  if (!targetVmid) return job;
  return {
    ...job,
    id: `${vmid}-${slot}>${targetVmid}-${targetSlot}`,
    locks: [{ vmid }, { vmid: targetVmid }],
  };
}

import { complaintOf, fail } from "../errors";
import { vmJob, type VmCall } from "../model/call";
import { wordFor, type Cluster } from "../model/cluster";
import type { Vm } from "../model/state";
import { noLog, type Job, type Log } from "../model/tasks";
import { volidOf } from "../model/volume-name";
import { assertUnlocked, assertUnprotected, isRunning, rootOnlyFlag, sectionsOf } from "./config";
import { owns } from "./detach";
import { isRemovable, volumesOf } from "./drive";
import { replicationJobsOf } from "./replication";

/** What stops a destroy without `purge`. */
export function assertNotNeeded(guest: Vm): void {
  const { vmid } = guest;
  if (guest.ha)
    fail(`unable to remove ${wordFor(guest)} ${vmid} - used in HA resources and purge parameter not set.`);
  const [job] = replicationJobsOf(guest);
  if (job) fail(`There is a replication job '${job.id}' for guest '${vmid}' - Please remove that first.`);
}

/** Takes a VM or a container away, with all that the cluster keeps under its id but its volumes. */
export function forgetGuest(cluster: Cluster, guest: Vm): void {
  const { vmid } = guest;
  cluster.ha.removeResource(guest, true);
  (guest.type === "lxc" ? cluster.containers : cluster.vms).delete(vmid);
  cluster.forgetGuest(vmid);
}

function checkDestroy({ cluster, node, vmid, params }: VmCall): Vm {
  const vm = cluster.vm(node, vmid);
  assertUnprotected(vm, `can't remove VM ${vmid}`);
  if (!params.flag("purge")) assertNotNeeded(vm);
  if (isRunning(vm)) fail(`VM ${vmid} is running - destroy failed`);
  return vm;
}

/** Every volume that bears the VM's id and that its config names, in any section. */
export function referencedVolumes(cluster: Cluster, vm: Vm): string[] {
  return sectionsOf(vm)
    .flatMap(volumesOf)
    .filter(([, drive]) => !isRemovable(drive) && owns(cluster, vm, drive))
    .map(([, drive]) => drive.file);
}

/** Takes the VM away with its volumes, once the checks have passed. A volume that cannot be erased only warns. */
export function removeVm(cluster: Cluster, vm: Vm, withUnreferenced = false, log: Log = noLog): void {
  const { node, vmid } = vm;
  const doomed = referencedVolumes(cluster, vm);
  if (withUnreferenced) {
    doomed.push(...cluster.storages.allOn(node).flatMap((store) => store.ownedBy(vmid).map(volidOf)));
  }
  for (const volid of doomed) {
    const location = cluster.storages.locate(node, volid);
    if (location?.volume && location.store.hasLinkedClones(location.volume)) {
      fail(`base volume '${volid}' is still in use by linked cloned`);
    }
  }
  for (const volid of new Set(doomed)) {
    const complaint = complaintOf(() => cluster.storages.free(node, volid, true));
    if (complaint) log(`WARN: Could not remove disk '${volid}', check manually: ${complaint}`);
  }
  forgetGuest(cluster, vm);
}

export function destroyJob(call: VmCall): Job {
  const { cluster, params } = call;
  const skipLock = rootOnlyFlag(call, "skiplock");
  checkDestroy(call);
  return vmJob(call, "qmdestroy", (log) => {
    const vm = checkDestroy(call);
    if (!skipLock && vm.config.lock !== "suspended") assertUnlocked(vm);
    removeVm(cluster, vm, params.flag("destroy-unreferenced-disks"), log);
    if (params.flag("purge")) cluster.backupJobs.purge(vm.vmid);
  });
}

import { complaintOf, fail } from "../errors";
import { vmJob, vmOf, type VmCall } from "../model/call";
import type { Cluster } from "../model/cluster";
import type { Container } from "../model/state";
import { noLog, type Job, type Log } from "../model/tasks";
import { volidOf } from "../model/volume-name";
import { assertUnlocked, assertUnprotected, isRunning } from "../vm/config";
import { assertNotNeeded, forgetGuest } from "../vm/destroy";
import { draftOf } from "./config";
import { mountsAndUnusedOf } from "./mount";
import { powerOff } from "./power";
import { eraseOwn } from "./volumes";

/** Unlike a VM's, it misses a volume that only a snapshot names, and stops at one that cannot be erased. */
export function eraseVolumes(cluster: Cluster, container: Container, log: Log = noLog): void {
  const mounts = [container.config, container.pending].flatMap(mountsAndUnusedOf);
  for (const file of new Set(mounts.map(([, mount]) => mount.file)))
    eraseOwn(cluster, container, { file }, log, true);
}

export function removeContainer(cluster: Cluster, container: Container): void {
  eraseVolumes(cluster, container);
  forgetGuest(cluster, container);
}

function eraseUnreferenced({ storages }: Cluster, { node, vmid }: Container, log: Log): void {
  const stores = storages.allOn(node).filter(({ storage }) => storage.content.includes("rootdir"));
  for (const volume of stores.flatMap((store) => store.ownedBy(vmid))) {
    const complaint = complaintOf(() => storages.free(node, volidOf(volume), true));
    if (complaint) log(complaint);
  }
}

function checkDestroy(call: VmCall): Container {
  const { vmid, params } = call;
  const container = vmOf(call);
  assertUnprotected(container, `can't remove CT ${vmid}`);
  assertUnlocked(container);
  if (!params.flag("purge")) assertNotNeeded(container);
  if (isRunning(container) && !params.flag("force"))
    fail(`unable to destroy CT ${vmid} - container is running`);
  return container;
}

export function destroyJob(call: VmCall): Job {
  const { cluster, vmid, params } = call;
  checkDestroy(call);
  return vmJob(call, "vzdestroy", (log) => {
    const container = checkDestroy(call);
    // Proxmox goes by the config that it read before the stop applied what was pending.
    const asRead = draftOf(container);
    if (isRunning(container)) log(`forced to stop CT ${vmid} before destroying!`);
    powerOff(cluster, container);
    eraseVolumes(cluster, asRead, log);
    if (params.flag("destroy-unreferenced-disks")) eraseUnreferenced(cluster, container, log);
    if (params.flag("purge")) log(`purging CT ${vmid} from related configurations..`);
    forgetGuest(cluster, container);
    if (params.flag("purge")) cluster.backupJobs.purge(vmid);
  });
}

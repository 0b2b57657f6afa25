import { fail } from "../errors";
import { vmJob, type VmCall } from "../model/call";
import type { Job } from "../model/tasks";
import { formatSize, parseSize } from "../schema/size";
import { diskAt } from "./allocate";
import { assertDigest, assertUnlocked, rootOnlyFlag } from "./config";
import { isCdrom, printDrive } from "./drive";

/** Everything that can go wrong is reported by the task. A pending value of the drive keeps its old size. */
export function resizeJob(call: VmCall): Job {
  const { cluster, caller, node, vmid, params } = call;
  const skipLock = rootOnlyFlag(call, "skiplock");
  const slot = params.text("disk");
  const size = params.text("size");
  return vmJob(call, "resize", () => {
    const vm = cluster.vm(node, vmid);
    assertDigest(cluster, vm, params.get("digest"));
    if (!skipLock) assertUnlocked(vm);
    const { drive, store, volume } = diskAt(cluster, vm, slot);
    if (isCdrom(drive)) fail("you can't resize a cdrom");
    caller.needs(`/storage/${store.storage.id}`, "Datastore.AllocateSpace");

    const wanted = (size.startsWith("+") ? volume.size : 0) + (parseSize(size.replace("+", "")) ?? 0);
    if (wanted < volume.size) fail("shrinking disks is not supported");
    if (wanted === volume.size) return;
    store.resize(volume, wanted);
    vm.config[slot] = printDrive({ ...drive, size: formatSize(wanted) });
  });
}

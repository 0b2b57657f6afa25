import type { VmContext } from "../model/call";
import type { Vm } from "../model/state";
import type { Job, Log } from "../model/tasks";
import { assertUnlocked } from "./config";

/** A job that sets the VM's `lock:` key while it runs. The key stays for good if its task is killed. */
export function lockedJob(
  { cluster, node, vmid }: VmContext,
  { type, lock }: { type: string; lock: string },
  work: (vm: Vm, log: Log) => void,
): Job {
  const unlock = (): void => {
    delete cluster.vms.get(vmid)?.config.lock;
  };
  return {
    type,
    id: vmid,
    locks: [{ vmid }],
    begin() {
      const vm = cluster.vm(node, vmid);
      assertUnlocked(vm);
      vm.config.lock = lock;
    },
    finish(log) {
      unlock();
      work(cluster.vm(node, vmid), log);
    },
    undo: unlock,
  };
}

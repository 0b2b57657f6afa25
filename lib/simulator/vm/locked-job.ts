import { vmJob, vmOf, type VmContext } from "../model/call";
import type { Vm } from "../model/state";
import type { Job, Log } from "../model/tasks";
import { assertUnlocked } from "./config";

/** A job that sets the guest's `lock:` key while it runs. The key stays for good if its task is killed. */
export function lockedJob(
  context: VmContext,
  type: string,
  lock: string,
  work: (vm: Vm, log: Log) => void,
): Job {
  const unlock = (): void => {
    delete context.cluster.guest(context.vmid)?.config.lock;
  };
  return {
    ...vmJob(context, type, (log) => {
      unlock();
      work(vmOf(context), log);
    }),
    begin() {
      const vm = vmOf(context);
      assertUnlocked(vm);
      vm.config.lock = lock;
    },
    undo: unlock,
  };
}

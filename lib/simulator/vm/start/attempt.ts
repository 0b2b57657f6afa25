import { fail } from "../../errors";
import type { Cluster } from "../../model/cluster";
import type { ClusterNode, Config } from "../../model/state";
import type { Log } from "../../model/tasks";

/** A config that is about to run on a node. */
export interface Attempt {
  readonly cluster: Cluster;
  readonly host: ClusterNode;
  readonly vmid: number;
  readonly config: Config;
  readonly log: Log;
}

/** For what Proxmox lets through and QEMU does not. The reason is only in the task's log. */
export function qemuExits({ log }: Attempt, reason: string): never {
  log(`kvm: ${reason}`);
  return fail("start failed: QEMU exited with code 1");
}

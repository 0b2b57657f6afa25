import { fail } from "../errors";
import { vmOf, type VmContext } from "../model/call";
import type { Cluster } from "../model/cluster";
import { isHaManaged, sidOf } from "../model/ha";
import type { Job, Log } from "../model/tasks";
import { blockersOn } from "./placement";

/* The tasks of a start, stop or migration of an HA resource. Each only files a request, and ends OK before anything happens. */

/** A resource in `error` takes no request but to be disabled. */
export function errorStateComplaint(cluster: Cluster, vmid: number): string | undefined {
  if (!isHaManaged(cluster.guest(vmid)) || cluster.ha.services.get(vmid)?.state !== "error") return undefined;
  return `service '${sidOf(cluster, vmid)}' in error state, must be disabled and fixed first`;
}

function commandFails(log: Log, reason: string, command: string, code: number): never {
  log(reason);
  return fail(`command 'ha-manager ${command}' failed: exit code ${code}`);
}

export function haStartJob(context: VmContext): Job {
  const { cluster, vmid } = context;
  return {
    type: "hastart",
    id: vmid,
    finish(log) {
      const complaint = errorStateComplaint(cluster, vmid);
      if (complaint) commandFails(log, complaint, `set ${sidOf(cluster, vmid)} --state started`, 255);
      const vm = vmOf(context);
      if (vm.ha) cluster.ha.setResource(vm, { ...vm.ha, state: "started" });
    },
  };
}

/** With a `timeout` of 0 the plug is pulled. The resource's `state` changes only when the manager acts. */
export function haStopJob({ cluster, vmid }: VmContext, timeout: number): Job {
  return { type: "hastop", id: vmid, finish: () => cluster.ha.queue({ vmid, timeout }) };
}

export function haMigrateJob({ cluster, vmid }: VmContext, target: string): Job {
  const command = `migrate ${sidOf(cluster, vmid)} ${target}`;
  return {
    type: "hamigrate",
    id: vmid,
    finish(log) {
      const complaint = errorStateComplaint(cluster, vmid);
      if (complaint) commandFails(log, complaint, command, 255);
      cluster.ha.queue({ vmid, target });
      const blockers = blockersOn(cluster, vmid, target).map(({ sid }) => sid);
      if (blockers.length === 0) return;
      const reason = `cannot migrate resource '${sidOf(cluster, vmid)}' to node '${target}': in negative affinity with ${blockers.join(", ")}`;
      commandFails(log, reason, command, 2);
    },
  };
}

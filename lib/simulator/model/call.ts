import type { Params } from "../schema/params";
import type { Caller } from "./caller";
import type { Cluster } from "./cluster";
import type { ReceivedFile } from "./received-file";
import type { Vm } from "./state";
import type { Job, TaskFault } from "./tasks";

/** Who acts, and where. */
export interface Context {
  readonly cluster: Cluster;
  readonly caller: Caller;
  /** The node in the path, or else the one contacted. */
  readonly node: string;
  /** For the task that the call starts. */
  readonly fault?: TaskFault;
}

export interface VmContext extends Context {
  readonly vmid: number;
}

/** An API call whose parameters have passed their checks. */
export interface Call extends Context {
  readonly params: Params;
  /** The file of a multipart request. */
  readonly upload?: ReceivedFile;
}

export type VmCall = Call & VmContext;

export function startTask({ cluster, caller, node, fault }: Context, job: Job): string {
  return cluster.tasks.start({ node, user: caller.id, fault }, job);
}

/** The context in which Proxmox's own daemons, and the controls, act on a VM. */
export function asRoot(cluster: Cluster, { node, vmid }: { node: string; vmid: number }): VmContext {
  return { cluster, caller: cluster.root, node, vmid };
}

export const vmOf = ({ cluster, node, vmid }: VmContext): Vm => cluster.vm(node, vmid);

/** A job that holds the VM's file lock. */
export function vmJob({ vmid }: VmContext, type: string, finish: Job["finish"]): Job {
  return { type, id: vmid, locks: [{ vmid }], finish };
}

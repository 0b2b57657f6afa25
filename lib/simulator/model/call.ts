import type { Params } from "../schema/params";
import type { Caller } from "./caller";
import type { Cluster } from "./cluster";
import type { LockRequest } from "./locks";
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
  /** Of the guest that is meant. */
  readonly type?: Vm["type"];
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
export function asRoot(
  cluster: Cluster,
  { node, vmid, type }: Pick<Vm, "node" | "vmid" | "type">,
): VmContext {
  return { cluster, caller: cluster.root, node, vmid, type };
}

export const vmOf = ({ cluster, node, vmid, type }: VmContext): Vm =>
  type === "lxc" ? cluster.container(node, vmid) : cluster.vm(node, vmid);

export const fileLockOf = ({ vmid, type }: VmContext): LockRequest =>
  type === "lxc" ? { vmid, file: `/run/lock/lxc/pve-config-${vmid}.lock` } : { vmid };

/** A job that holds the guest's file lock. */
export function vmJob(context: VmContext, type: string, finish: Job["finish"]): Job {
  return { type, id: context.vmid, locks: [fileLockOf(context)], finish };
}

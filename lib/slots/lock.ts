import type { TerraformRoute } from "../spec/cluster";
import type { DeviceName } from "./bus";

export interface LockedDevice extends DeviceName {
  readonly slot: string;
  /** A disk's permanent id. */
  readonly id?: string;
  /** No longer declared. The entry keeps its slot from other names. */
  readonly removed?: boolean;
  /** Only for the native providers, which cannot ask the VM. */
  readonly sizeBytes?: number;
  /** The sizes that it had before, rising. */
  readonly grownFrom?: readonly number[];
  readonly mac?: string;
  /** A disk's storage, or a NIC's network. */
  readonly place?: string;
  readonly format?: string;
}

/** Only for the native providers: what a VM was made with, or must not lose. */
export type Settled = Readonly<Record<string, string | undefined>>;

export interface LockedVm {
  /** Where it was last seen: a hint that tells "could not look" from "is gone". */
  readonly id?: string;
  readonly settled?: Settled;
  readonly devices: readonly LockedDevice[];
}

export interface LockedCluster {
  /** Random, and repeated in the record of each VM. */
  readonly project: string;
  readonly route: TerraformRoute;
  /** By key. */
  readonly vms: ReadonlyMap<string, LockedVm>;
}

/** The lock file, or a stand-in for it in memory. Clusters go by their owner. */
export interface LockStore {
  /** For messages. */
  readonly location: string;
  /** A frozen lock is never written: `write` throws if anything but id hints and gone VMs differs. */
  readonly frozen: boolean;
  read(owner: string): LockedCluster | undefined;
  /** Replaces this owner's entry, and leaves the others as the file has them now. */
  write(owner: string, cluster: LockedCluster): void;
}

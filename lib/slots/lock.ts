import type { DeviceName } from "./bus";

/** What a lock knows of one name. */
export interface Incarnated {
  /** Rising. There are several after a merge, and until the record has the latest. */
  readonly incarnations?: readonly string[];
  /** No longer declared. */
  readonly removed?: boolean;
}

/** A removed device keeps its slot from other names. Only disks have incarnations. */
export interface LockedDevice extends DeviceName, Incarnated {
  readonly slot: string;
  /** A disk's permanent id. */
  readonly id?: string;
  /** A disk that may not carry that id, since it was there before its name. */
  readonly unstamped?: boolean;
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
export type MadeWith = Readonly<Record<string, string | undefined>>;

/** What runs have found out about one resource on one real cluster. */
export interface Sighting {
  /** Where it was last seen: a hint that tells "could not look" from "is gone". */
  readonly id?: string;
  /** `id` is only where it is to be made: it has not been seen yet. */
  readonly unmade?: boolean;
  /** Its record protects it or a disk of it, which nothing else would tell once it has vanished. */
  readonly protected?: boolean;
  /** For what has no field for a stamp: this entry alone says that it is ours. What it is to be made as. */
  readonly claim?: string;
  /** The last Terraform run that changed it, where no record keeps that. */
  readonly revision?: string;
  /** It is not there, and its entry stays for another site. */
  readonly gone?: boolean;
}

export interface LockedResource extends Incarnated, Omit<Sighting, "gone"> {
  /** Unset for the first kind, which needed no word for it. */
  readonly kind?: string;
  /** The key of its fleet, which the stack no longer tells once the VM has left it. */
  readonly fleet?: string;
  /** Its name may not be the one that its key gives. */
  readonly ownName?: boolean;
  /** The slots of disks that came with it, and that a pin would take over. */
  readonly inherited?: readonly string[];
  /** What the stack said is to become of it once it has left, unless that is a destroy. */
  readonly whenRemoved?: "stop" | "release";
  /** The hook that is to run then. */
  readonly hooks?: { readonly beforeStop: readonly string[]; readonly timeoutSeconds: number };
  readonly madeWith?: MadeWith;
  /** By site. They take the place of its own sighting once the owner has several. */
  readonly sightings?: ReadonlyMap<string, Sighting>;
  readonly devices: readonly LockedDevice[];
}

/** A real cluster that an owner has been applied to. The lock holds only digests of what it is known by. */
export interface Site {
  readonly id: string;
  readonly endpoint: string;
  readonly marks: readonly string[];
}

export interface LockedCluster {
  /** Random, and repeated in the record of each resource. */
  readonly project: string;
  /** The ids that merged branches gave it, until a run has seen which one the records carry. */
  readonly rivals?: readonly string[];
  readonly route: string;
  readonly sites?: readonly Site[];
  /** By key. */
  readonly resources: ReadonlyMap<string, LockedResource>;
}

export const FIRST_KIND = "vm";

export function lockedOfKind(lock: LockedCluster | undefined, kind: string): Map<string, LockedResource> {
  return new Map([...(lock?.resources ?? [])].filter(([, locked]) => (locked.kind ?? FIRST_KIND) === kind));
}

/** The old key wins: a synth before `formerly` was added may have given the new one an entry of its own. */
export function lockedEntry(
  entries: ReadonlyMap<string, LockedResource> | undefined,
  { key, formerly = key }: { readonly key: string; readonly formerly?: string },
): LockedResource | undefined {
  return entries?.get(formerly) ?? entries?.get(key);
}

/** The lock file, or a stand-in for it in memory. Clusters go by their owner. */
export interface LockStore {
  /** For messages. */
  readonly location: string;
  /** A frozen lock is never written: `write` throws if it differs in more than what a run has learned. */
  readonly frozen: boolean;
  read(owner: string): LockedCluster | undefined;
  /** Replaces this owner's entry, and leaves the others as the file has them now. */
  write(owner: string, cluster: LockedCluster): void;
}

import type { Stamp } from "../../engine/observed";
import type { DeviceName } from "../../slots/bus";

/** Flat, canonical key-value pairs, in a platform's own words. */
export type Values = Readonly<Record<string, string>>;

export interface Extensible {
  /** Fields that a platform or a later release has added. They are written back. */
  readonly others?: Readonly<Record<string, unknown>>;
}

/** A device of ours. The entry outlives its removal, so that the name can come back to the same slot. */
export interface RecordedDevice extends DeviceName, Extensible {
  readonly slot: string;
  /** The option keys that the stack has stated, and that go when it stops stating them. */
  readonly managed: readonly string[];
  /** Options that others had set, held while the device is off the VM. */
  readonly held?: Values;
  readonly mac?: string;
  /** Known to be off the VM, so whatever is in its slot is something else, or was put there by hand. */
  readonly off?: boolean;
}

/** What a disk is known by. Volumes are renamed, and their names and slots are given out again. */
export interface DiskEvidence {
  /** Ours, which it carries as its serial unless it is `unstamped`. */
  readonly id?: string;
  /** A volume, or the path of a host disk. */
  readonly volume?: string;
  readonly sizeBytes?: number;
  /** A serial of its own, which it had when it was last seen. */
  readonly serial?: string;
  /** Where a container had it mounted. It has no serial, and its name is given out again. */
  readonly path?: string;
  /** Adopted: a serial that changed under a guest that has run could break its mounts. */
  readonly unstamped?: boolean;
}

export interface RecordedDisk extends RecordedDevice, DiskEvidence {
  readonly kind: "disk";
  readonly id: string;
  readonly incarnation?: string;
  readonly hostDisk?: boolean;
  /** Its volume may not exist yet, and has never held data. */
  readonly isNew?: boolean;
  readonly preventDestroy?: boolean;
}

/** A device that came with the template or the defaults: not managed, but no stranger either. */
export interface InheritedDevice extends Pick<DiskEvidence, "volume" | "sizeBytes" | "serial">, Extensible {
  readonly slot: string;
}

/** A boot disk that a rebuild has yet to erase. */
export interface ReplacedDisk extends DiskEvidence, Extensible {
  readonly volume: string;
  /** The VM's origin with this disk, should the rebuild be called off. */
  readonly origin?: string;
  /** The guest answered on it, so it is not back until it answers again. */
  readonly answered?: boolean;
  /** Only a prune erases it. */
  readonly kept?: boolean;
  /** It is kept, and its guest has yet to come back without it. */
  readonly awaited?: boolean;
  /** A rollback has put it aside. */
  readonly failed?: boolean;
  /** Options that others had set on it, for a rollback. */
  readonly held?: Values;
}

/** What slotwise stores on each VM. It is the only state that a run needs. */
export interface VmRecord extends Stamp, Extensible {
  readonly disks: readonly RecordedDisk[];
  /** Everything but disks. */
  readonly devices: readonly RecordedDevice[];
  readonly inherited: readonly InheritedDevice[];
  /** The setting keys that the stack has stated. */
  readonly managed: readonly string[];
  /** For settings that cannot be read back, such as a password: the mark of what was last written. */
  readonly marks: Values;
  /** The template or image that the boot disk came from. */
  readonly origin?: string;
  readonly adopted?: boolean;
  readonly preventDestroy?: boolean;
  /** Digests of what the stack stated at the last apply, by which a plan tells a change made outside. */
  readonly seen?: string;
  readonly whenRemoved?: "stop" | "release";
  /** The last Terraform run that changed the VM. */
  readonly revision?: string;

  // The rest is intent, written before the work so that the next run can finish it.

  /** The node that a new VM is bound for. Defaults apply until this is cleared. */
  readonly creatingOn?: string;
  /** The slots of the disks that it was made with, with commas. Set only until its first plan. */
  readonly clonedSlots?: string;
  /** We shut it down, and owe it a start. */
  readonly resume?: boolean;
  /** We stopped or started it, and owe it the hooks that follow a start. */
  readonly hooksDue?: boolean;
  /** Its `beforeStop` has begun, and is not known to have passed. */
  readonly drainDue?: boolean;
  /** Its guest answered before we restarted it, and has yet to answer again. */
  readonly answerDue?: boolean;
  /** It has left the stack, and is kept. */
  readonly parked?: "stopping" | "stopped";
  /** The settings that were changed to keep it stopped, as they were. */
  readonly parkedWith?: Values;
  /** The boot disk's entry names the old disk again, and `replaced` is still in its slot. */
  readonly rollingBack?: boolean;
  /** Slots whose volumes a move, migration or conversion to a template of ours may rename. */
  readonly moving?: readonly string[];
  readonly replaced?: ReplacedDisk;
  /** Those before it, from rebuilds whose guest did not come back. */
  readonly replacedEarlier?: readonly ReplacedDisk[];
  /** The last `--rebuild` that reached this VM. It is open until a run has ended with nothing left to do. */
  readonly rebuild?: { readonly run: string; readonly open?: boolean } & Extensible;
  /** Files of ours that the VM has used and is done with, or soon will be. */
  readonly oldFiles?: readonly string[];
  /** A run has set out to erase some of them. */
  readonly erasingFiles?: boolean;
  /** A drive that the platform adds to the boot order when it is written, and that is to come out again. */
  readonly unbootable?: string;
}

export const entriesOf = (record: VmRecord): readonly RecordedDevice[] => [
  ...record.disks,
  ...record.devices,
];

export const replacedDisks = ({ replaced, replacedEarlier = [] }: VmRecord): readonly ReplacedDisk[] =>
  replaced ? [replaced, ...replacedEarlier] : replacedEarlier;

/** Whether an old boot disk waits for its guest to come back. Any other waits for a prune. */
export const awaitsGuest = ({ kept, awaited }: ReplacedDisk): boolean => !kept || awaited === true;

/** Whether a running guest has yet to be seen back at work. */
export const isOwedReturn = ({ hooksDue, answerDue }: VmRecord): boolean => Boolean(hooksDue || answerDue);

export const hasRebuildToFinish = (record: VmRecord): boolean => replacedDisks(record).some(awaitsGuest);

import type { Inventory, Located, Observed } from "../../engine/observed";
import type { DeviceKind } from "../../slots/bus";
import type { Finding } from "../../spec/diagnostic";
import type { Values, VmRecord } from "./record";

/*
 * What a driver saw, in one model for all platforms. Values are the ones that the VM will have after
 * its next start: whatever is staged is merged in, and also listed in `staged`.
 */

export interface ObservedVolume {
  /** A volume id, a file, or the path of a host disk. */
  readonly volume: string;
  readonly storage?: string;
  /** Names for a group that its storage is in, within which the platform may move it. The first is the usual one. */
  readonly storageGroups?: readonly string[];
  readonly sizeBytes?: number;
  /** It belongs to this VM, so destroying the VM would erase it. We never erase any other. */
  readonly owned: boolean;
  /** Why the storage has not said whose it is. It is then not `owned`, and not known to be spared either. */
  readonly ownerUnknown?: string;
}

/** A file that we made for a VM, such as a seed image. */
export interface OwnFile extends Located {
  readonly needed: boolean;
  /** All nodes see this one copy. */
  readonly isShared: boolean;
}

export interface ObservedDevice {
  readonly kind: DeviceKind;
  readonly slot: string;
  readonly options: Values;
  readonly mac?: string;
  /** For the slot table. */
  readonly network?: string;
  /** A NIC whose link is down. */
  readonly isDisconnected?: boolean;
  /** It holds its slot, but only joins or leaves the VM at the next start. */
  readonly staged?: "add" | "remove";
  /** Set on a device that the platform itself brings in `ownDevices`: the name that it has there. */
  readonly role?: string;
}

export interface ObservedDisk extends ObservedDevice, ObservedVolume {
  readonly kind: "disk";
  /** Our id if it carries that, else whatever number of its own the guest knows it by. */
  readonly serial?: string;
  readonly hostDisk?: boolean;
  /** Where a Linux guest finds it. */
  readonly devicePath?: string;
}

/** A volume in no slot, that the VM's config or its record still names and that does exist. */
export interface SpareVolume extends ObservedVolume {
  /** How the VM's config refers to it, if it does, such as `unused0`. */
  readonly reference?: string;
}

export interface StagedChange {
  /** A setting's key, or a device's slot. */
  readonly key: string;
  readonly before?: string;
  readonly after?: string;
  /** Applying it erases a volume. */
  readonly erases?: boolean;
}

export interface ObservedVm extends Observed {
  readonly isContainer?: boolean;
  readonly node: string;
  readonly running: boolean;
  readonly isTemplate: boolean;
  /** Set where a rebuild can go ahead all the same, by keeping the old boot disk. */
  readonly hasSnapshots?: boolean;
  /** It is set up so that its guest cannot answer. */
  readonly isMute?: boolean;
  /** The platform sets its guest up at the first start, and no run has yet seen that succeed. */
  readonly isBeingSetUp?: boolean;
  readonly record?: VmRecord;
  readonly settings: Values;
  readonly disks: readonly ObservedDisk[];
  /** Everything but disks. */
  readonly devices: readonly ObservedDevice[];
  readonly spareVolumes: readonly SpareVolume[];
  /** What goes with it and has no name: firmware and TPM state, or a root disk that a rebuild is preparing. */
  readonly systemVolumes: readonly ObservedVolume[];
  /** The slot of its system disk. */
  readonly bootSlot?: string;
  readonly staged: readonly StagedChange[];
  /** Its own volumes that only its node has. A migration copies them, and frees them there. */
  readonly localVolumes?: readonly string[];
  readonly files: readonly OwnFile[];
  /** What a driver has left behind on the way, and will clear away. It holds nothing of the user's. */
  readonly leftovers: readonly string[];
  /** The id of a VM that a driver has made for this one's sake, and has yet to remove. */
  readonly temporaryVm?: string;
  /** Facts for the platform's own code. The planner never reads them. */
  readonly traits: Values;
}

export interface VmInventory extends Inventory<ObservedVm> {
  /** The nodes that are up. */
  readonly nodes: readonly string[];
  /** Those that exist, and are not. */
  readonly downNodes?: readonly string[];
  /** By key: the nodes that suit a VM which names none, where the platform's own props narrow the choice. */
  readonly suitableNodes?: ReadonlyMap<string, readonly string[]>;
  /** By key: the nodes that the platform itself would move a VM to, and so the first choice of those that it may be on. */
  readonly preferredNodes?: ReadonlyMap<string, readonly string[]>;
  /** By the name or id that the stack gave: those that a new or rebuilt VM needs, or why there is none. */
  readonly templates: ReadonlyMap<string, readonly ObservedVm[] | Finding>;
  /** Ids for new VMs, best first: one for each VM that may need it, unless the range runs out. */
  readonly freeIds: readonly string[];
}

/** A VM with nothing in it. */
export function emptyVm(identity: Pick<ObservedVm, "id" | "name" | "node" | "isContainer">): ObservedVm {
  return {
    ...identity,
    running: false,
    isTemplate: false,
    settings: {},
    disks: [],
    devices: [],
    spareVolumes: [],
    systemVolumes: [],
    staged: [],
    files: [],
    leftovers: [],
    version: "",
    traits: {},
  };
}

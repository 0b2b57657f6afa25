import { isBootDisk } from "./declared";
import {
  isSameSize,
  isSmaller,
  looksDifferent,
  pathDisagrees,
  serialAgrees,
  serialDisagrees,
} from "./evidence";
import type { ObservedDevice, ObservedDisk, ObservedVm, SpareVolume } from "./observed";
import {
  type DiskEvidence,
  type RecordedDevice,
  type RecordedDisk,
  type ReplacedDisk,
  replacedDisks,
  type VmRecord,
} from "./record";

export interface DiskMatch {
  readonly entry: RecordedDisk;
  readonly attached?: ObservedDisk;
  readonly spare?: SpareVolume;
  /** Its volume's name points at one disk and its slot at another, so it is matched to neither. */
  readonly isInDoubt?: boolean;
}

export interface DeviceMatch {
  readonly entry: RecordedDevice;
  readonly attached?: ObservedDevice;
}

/** What on a VM is ours, by its record. */
export interface Matches {
  readonly disks: readonly DiskMatch[];
  readonly devices: readonly DeviceMatch[];
  readonly inherited: readonly ObservedDevice[];
  /** The old boot disk, until a rebuild has pushed it out of its slot. */
  readonly replaced?: ObservedDisk;
  /** The old boot disks that are out of it. */
  readonly pushedOut: readonly { readonly entry: ReplacedDisk; readonly spare: SpareVolume }[];
  readonly foreign: readonly ObservedDevice[];
}

/** A recorded disk of any sort: named, inherited or replaced. */
interface Known extends DiskEvidence {
  readonly slot?: string;
  readonly off?: boolean;
  readonly hostDisk?: boolean;
  readonly isNew?: boolean;
}

export const isDisk = (device: ObservedDevice): device is ObservedDisk => device.kind === "disk";

export function matchRecord(record: VmRecord, live: ObservedVm): Matches {
  const pairing = new Pairing(live);
  const named = record.disks.map((entry) => ({ entry, known: evidenceOf(entry, record) }));
  const inherited = record.inherited.flatMap((entry) => (entry.volume ? { ...entry, unstamped: true } : []));
  const replaced = record.replaced && {
    ...record.replaced,
    slot: record.disks.find(isBootDisk)?.slot,
    unstamped: record.replaced.unstamped || record.replaced.id === undefined,
  };
  const all: Known[] = [...named.map(({ known }) => known), ...(replaced ? [replaced] : []), ...inherited];

  const hasSerialAlone = (known: Known, disk: ObservedDisk): boolean =>
    serialAgrees(known, disk) && !all.some((other) => other !== known && serialAgrees(other, disk));
  const couldBe = (known: Known, disk: ObservedDisk): boolean =>
    disk.owned && !serialDisagrees(known, disk) && !isSmaller(disk, known);
  /** Moving and restoring renumber volumes and keep slots, so then a name alone leads to the wrong disk. */
  const isContested = (known: Known, slot: string | undefined): boolean => {
    if (known.hostDisk) return false;
    const wasAnothers = all.some((each) => each.slot === slot && !each.off && !pairing.has(each));
    const hasStandIn = live.disks.some(
      (disk) =>
        disk.slot === known.slot &&
        pairing.isFree(disk) &&
        couldBe(known, disk) &&
        !looksDifferent(known, disk),
    );
    return wasAnothers || (hasStandIn && Boolean(known.unstamped) && !known.off && !known.isNew);
  };
  const fitsByName = (known: Known, disk: ObservedDisk): boolean => {
    if (disk.volume !== known.volume) return false;
    const hasStayed = disk.slot === known.slot && !known.off;
    // A host's folder may be mounted twice.
    if (known.hostDisk || disk.hostDisk)
      return (Boolean(disk.hostDisk) || !disk.owned) && (hasStayed || !pathDisagrees(known, disk));
    return couldBe(known, disk) && (hasStayed || !looksDifferent(known, disk));
  };
  /** A move that keeps its source leaves the disk in its slot. Any other with its serial may be from a clone. */
  const isCopy = (known: Known, disk: ObservedDisk): boolean =>
    findSpare(live, known) !== undefined && (Boolean(known.off) || disk.slot !== known.slot);
  const wasMovedByUs = (known: Known, disk: ObservedDisk): boolean =>
    !known.isNew && disk.slot === known.slot && (record.moving?.includes(disk.slot) ?? false);

  // Never by slot alone: volumes are renamed, and their names and slots are given out again.
  const disks = pairing.pair(all, live.disks, [
    (known, disk) => hasSerialAlone(known, disk) && disk.volume === known.volume,
    (known, disk) => hasSerialAlone(known, disk) && !isSmaller(disk, known) && !isCopy(known, disk),
    (known, disk) => wasRenamed(known, disk, all, live),
    (known, disk) => fitsByName(known, disk) && disk.slot === known.slot,
    (known, disk) => wasMovedByUs(known, disk) && couldBe(known, disk) && !findSpare(live, known),
    (known, disk) => fitsByName(known, disk) && !isContested(known, disk.slot),
  ]);
  const devices = pairing.pair(record.devices, live.devices, [
    (entry, device) => entry.mac !== undefined && device.mac === entry.mac && device.slot === entry.slot,
    (entry, device) => entry.mac !== undefined && device.mac === entry.mac,
    (entry, device) => !entry.off && device.kind === entry.kind && device.slot === entry.slot,
  ]);
  const inheritedDevices = pairing.pair(record.inherited, live.devices, [
    (entry, device) => !entry.volume && device.slot === entry.slot,
  ]);
  const inheritedDisks = inherited.flatMap((known) => {
    const disk = disks.get(known);
    if (disk && looksDifferent(known, disk)) pairing.release(disk);
    return disk && !pairing.isFree(disk) ? disk : [];
  });

  return {
    disks: named.map(({ entry, known }): DiskMatch => {
      const attached = disks.get(known);
      if (attached) return { entry, attached };
      const spare = findSpare(live, entry);
      const isInDoubt = spare
        ? isContested(known, undefined) ||
          (!entry.off && live.disks.some((disk) => serialAgrees(known, disk)))
        : !entry.off && live.disks.some((disk) => pairing.isFree(disk) && fitsByName(known, disk));
      return isInDoubt ? { entry, isInDoubt } : { entry, spare };
    }),
    devices: record.devices.map((entry) => ({ entry, attached: devices.get(entry) })),
    inherited: [...inheritedDisks, ...inheritedDevices.values()],
    replaced: replaced && disks.get(replaced),
    pushedOut: replacedDisks(record).flatMap((entry) => {
      const spare = record.disks.some(({ volume }) => volume === entry.volume)
        ? undefined
        : findSpare(live, entry);
      return spare ? { entry, spare } : [];
    }),
    foreign: [...live.disks, ...live.devices].filter((device) => pairing.isFree(device)),
  };
}

/**
 * A move, a clone or a restore renames a mount's volume, and keeps its slot, path and size. Its old name must be gone,
 * or have passed to another of ours whose own is. Names that have only gone round could as well be a swap by hand.
 */
function wasRenamed(known: Known, disk: ObservedDisk, others: readonly Known[], live: ObservedVm): boolean {
  const isInPlace =
    known.path !== undefined && known.path === disk.options.path && known.slot === disk.slot && !known.off;
  if (!isInPlace || known.hostDisk || !disk.owned || !isSameSize(disk.sizeBytes, known.sizeBytes))
    return false;
  if (live.spareVolumes.some(({ volume }) => volume === known.volume)) return false;
  const heir = live.disks.find(({ volume }) => volume === known.volume);
  const rest = others.filter((other) => other !== known);
  return !heir || rest.some((other) => wasRenamed(other, heir, rest, live));
}

/** A disk does not carry our id while it is being made, nor if the stack states a serial for it. */
export function evidenceOf(entry: RecordedDisk, record: VmRecord): RecordedDisk {
  const lacksStamp = entry.isNew || record.creatingOn !== undefined || entry.managed.includes("serial");
  return lacksStamp ? { ...entry, unstamped: true } : entry;
}

/** A spare volume has no serial, so its name and size must both fit. A record cannot claim another VM's. */
function findSpare(live: ObservedVm, { volume, sizeBytes }: DiskEvidence): SpareVolume | undefined {
  return live.spareVolumes.find(
    (spare) => spare.owned && spare.volume === volume && isSameSize(spare.sizeBytes, sizeBytes),
  );
}

/** Gives each of a VM's devices to one entry at most. */
class Pairing {
  private readonly free: Set<ObservedDevice>;
  private readonly paired = new Set<unknown>();

  constructor({ disks, devices }: ObservedVm) {
    this.free = new Set([...disks, ...devices]);
  }

  has(entry: unknown): boolean {
    return this.paired.has(entry);
  }

  isFree(device: ObservedDevice): boolean {
    return this.free.has(device);
  }

  release(device: ObservedDevice): void {
    this.free.add(device);
  }

  /** Tries each rule on every entry before the next rule, so that a weak sign never beats a strong one. */
  pair<Entry, Device extends ObservedDevice>(
    entries: readonly Entry[],
    devices: readonly Device[],
    rules: readonly ((entry: Entry, device: Device) => boolean)[],
  ): Map<Entry, Device> {
    const pairs = new Map<Entry, Device>();
    for (const rule of rules) {
      for (const entry of entries) {
        if (pairs.has(entry)) continue;
        const [found, another] = devices.filter((device) => this.free.has(device) && rule(entry, device));
        if (found === undefined || another !== undefined) continue;
        pairs.set(entry, found);
        this.paired.add(entry);
        this.free.delete(found);
      }
    }
    return pairs;
  }
}

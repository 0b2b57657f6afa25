import { MiB } from "../spec/size";
import type { ObservedDevice, ObservedDisk, ObservedVm, SpareVolume } from "./observed";
import type { RecordedDevice, RecordedDisk, VmRecord } from "./record";

export interface DiskMatch {
  readonly entry: RecordedDisk;
  readonly attached?: ObservedDisk;
  readonly spare?: SpareVolume;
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
  readonly foreign: readonly ObservedDevice[];
}

/** Storage rounds a volume up, by at most one LVM extent. */
const ROUNDING = 4 * MiB;

export const isSameSize = (a?: number, b?: number): boolean =>
  a === undefined || b === undefined || Math.abs(a - b) < ROUNDING;

export const isDisk = (device: ObservedDevice): device is ObservedDisk => device.kind === "disk";

export function matchRecord(record: VmRecord, live: ObservedVm): Matches {
  const free = new Set<ObservedDevice>([...live.disks, ...live.devices]);
  const claim = <Device extends ObservedDevice>(
    devices: readonly Device[],
    test: (device: Device) => boolean,
  ): Device | undefined => {
    const [found, another] = devices.filter((device) => free.has(device) && test(device));
    if (found === undefined || another !== undefined) return undefined;
    free.delete(found);
    return found;
  };
  /** Tries each rule on every entry before the next rule, so that a weak sign never beats a strong one. */
  const pair = <Entry, Device extends ObservedDevice>(
    entries: readonly Entry[],
    devices: readonly Device[],
    rules: readonly ((entry: Entry, device: Device) => boolean)[],
  ): Map<Entry, Device> => {
    const pairs = new Map<Entry, Device>();
    for (const rule of rules) {
      for (const entry of entries) {
        const device = pairs.has(entry) ? undefined : claim(devices, (each) => rule(entry, each));
        if (device) pairs.set(entry, device);
      }
    }
    return pairs;
  };
  const wasMoved = ({ slot }: { slot: string }, disk: ObservedDisk): boolean =>
    disk.owned && disk.slot === slot && (record.moving?.includes(slot) ?? false);

  // Never by slot alone: volumes are renamed, and their names and slots are given out again.
  const disks = pair(record.disks, live.disks, [
    (entry, disk) => disk.serial === entry.id && disk.volume === entry.volume,
    (entry, disk) => disk.serial === entry.id,
    (entry, disk) =>
      disk.volume === entry.volume && (entry.hostDisk ? disk.hostDisk === true : couldBe(entry, disk)),
    (entry, disk) => wasMoved(entry, disk) && couldBe(entry, disk),
  ]);
  const replaced = claim(live.disks, (disk) => disk.volume === record.replaced?.volume);
  const devices = pair(record.devices, live.devices, [
    (entry, device) => entry.mac !== undefined && device.mac === entry.mac && device.slot === entry.slot,
    (entry, device) => entry.mac !== undefined && device.mac === entry.mac,
    (entry, device) => !entry.off && device.kind === entry.kind && device.slot === entry.slot,
  ]);
  const inherited = pair(
    record.inherited,
    [...free],
    [
      (entry, device) =>
        isDisk(device) ? device.volume === entry.volume : !entry.volume && device.slot === entry.slot,
      (entry, device) => isDisk(device) && wasMoved(entry, device),
    ],
  );

  return {
    disks: record.disks.map((entry) => {
      const attached = disks.get(entry);
      return attached ? { entry, attached } : { entry, spare: findSpare(live, entry) };
    }),
    devices: record.devices.map((entry) => ({ entry, attached: devices.get(entry) })),
    inherited: [...inherited.values()],
    replaced,
    foreign: [...free],
  };
}

/** Disks grow but never shrink, so a smaller volume of the same name is another one. */
function couldBe(entry: RecordedDisk, disk: ObservedDisk): boolean {
  return (
    disk.owned &&
    (isSameSize(disk.sizeBytes, entry.sizeBytes) || (disk.sizeBytes ?? 0) > (entry.sizeBytes ?? 0))
  );
}

/** A spare volume has no serial, so its name and size must both fit. A record cannot claim another VM's. */
export function findSpare(
  live: ObservedVm,
  wanted: { volume?: string; sizeBytes?: number },
): SpareVolume | undefined {
  return live.spareVolumes.find(
    (spare) => spare.owned && spare.volume === wanted.volume && isSameSize(spare.sizeBytes, wanted.sizeBytes),
  );
}

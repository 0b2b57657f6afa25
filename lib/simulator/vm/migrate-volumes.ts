import { fail, withContext } from "../errors";
import type { Cluster } from "../model/cluster";
import type { Vm, Volume } from "../model/state";
import type { Found } from "../model/storages";
import { contentsOf, type Store } from "../model/store";
import { volidOf } from "../model/volume-name";
import { splitList } from "../schema/field";
import { backedBy, carryDisk, makeBase } from "./allocate";
import { isRunning, sectionsOf } from "./config";
import { isCdrom, isUnusedSlot, printDrive, volumesOf, type Drive } from "./drive";
import { localVolumesOf, type LocalVolume } from "./local-volumes";
import { isReplicatedTo, replicate } from "./replication";

/** `targetStorage` is one storage for all disks, `from:to` pairs, or `1` for the same ones. */
export function mapStorage(targetStorage: string | undefined, storage: string): string {
  const entries = splitList(targetStorage ?? "").filter((entry) => entry !== "1");
  const pair = entries.find((entry) => entry.startsWith(`${storage}:`));
  return pair?.slice(storage.length + 1) ?? entries.find((entry) => !entry.includes(":")) ?? storage;
}

/** QEMU mirrors the attached disks of a running VM. All else goes as a stream, as it does offline. */
export const isMirrored = (vm: Vm, { isAttached, slot, drive }: LocalVolume): boolean =>
  isRunning(vm) && isAttached && !isCdrom(drive) && slot !== "tpmstate0";

function checkStream({ snapshots }: LocalVolume, from: Found, to: Store): void {
  const { format, store } = from;
  const [source, target] = [store.storage.type, to.storage.type];
  if (source !== target && !to.holds(format))
    fail(`unsupported format '${format}' for storage type ${target}`);
  // An image file may hold snapshots that no config knows.
  const withSnapshots = snapshots.length > 0 || format !== "raw";
  const stream = store.plugin.stream(format, withSnapshots);
  if (!stream || stream !== to.plugin.stream(format, withSnapshots))
    fail(`cannot migrate from storage type '${source}' to '${target}'`);
}

/** Keeps the format, and the name if that is free. */
export function stream(local: LocalVolume, from: Found, to: Store, owner: number): Volume {
  checkStream(local, from, to);
  const { format, volume } = from;
  const stem = from.name.replace(/^\d+\//, "").replace(new RegExp(`\\.${format}$`), "");
  const isTaken = to.find(to.diskName({ owner, stem, format }));
  const copy = to.allocate({
    owner,
    stem: isTaken ? undefined : stem,
    format,
    size: volume.size,
    ...contentsOf(volume),
  });
  return from.isBase ? makeBase(to, copy) : copy;
}

interface Copy {
  readonly from: Found;
  readonly to: Store;
  readonly volume: Volume;
  readonly isMirror: boolean;
}

function printCopy(slot: string, drive: Drive, { to, volume, isMirror }: Copy): string {
  if (isUnusedSlot(slot)) return volidOf(volume);
  if (!isMirror) return printDrive({ ...drive, file: volidOf(volume) });
  return printDrive({ ...backedBy(drive, volume), format: to.parse(volume.name).format });
}

/** Copies every local volume, or none, and rewrites the config. A replicated volume stays behind as the replica. */
export function moveVolumes(cluster: Cluster, vm: Vm, target: string, targetStorage?: string): void {
  const replicated = isReplicatedTo(vm, target) ? replicate(cluster, vm, target) : undefined;
  const copies = new Map<string, Copy>();
  try {
    for (const local of localVolumesOf(cluster, vm)) {
      const { drive, location } = local;
      if (!location?.volume || replicated?.has(drive.file)) continue;
      const from = { ...location, volume: location.volume };
      const id = mapStorage(targetStorage, from.store.storage.id);
      withContext(`storage migration for '${drive.file}' to storage '${id}' failed - `, () => {
        const to = cluster.storages.forDisks(target, id);
        const isMirror = isMirrored(vm, local);
        const volume = isMirror
          ? carryDisk(drive, from, to, { owner: vm.vmid })
          : stream(local, from, to, vm.vmid);
        copies.set(drive.file, { from, to, volume, isMirror });
      });
    }
  } catch (error) {
    for (const { to, volume } of copies.values()) to.remove(volume);
    throw error;
  }

  for (const section of sectionsOf(vm)) {
    for (const [slot, drive] of volumesOf(section)) {
      const copy = copies.get(drive.file);
      if (copy) section[slot] = printCopy(slot, drive, copy);
    }
  }
  for (const { from } of copies.values()) from.store.remove(from.volume);
}

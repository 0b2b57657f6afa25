import { randomUUID } from "node:crypto";
import { fail } from "../errors";
import { roundUp } from "../schema/size";
import { secondsOn, type Clock } from "./clock";
import type { Contents, Storage, Volume } from "./state";
import type { StorageLocks } from "./storage-locks";
import { pluginOf, type StoragePlugin } from "./storage-plugins";
import type { VolumeName } from "./volume-name";

/** A volume to be made. Without a `mark`, its contents are new. */
export type NewVolume = Omit<Volume, "storage" | "node" | "ctime" | "mark"> & { mark?: string };

export interface NewDisk extends Omit<NewVolume, "name"> {
  readonly owner: number;
  /** Without an extension; the lowest free `vm-<owner>-disk-<n>`, or the plugin's own name, unless stated. */
  readonly stem?: string;
  readonly format?: string;
}

export const spaceOf = (volume: Volume): number => volume.fileSize ?? volume.size;

export function contentsOf({ mark, origin, hasFileSystem, ostype }: Volume): Contents {
  return { mark, origin, hasFileSystem, ostype };
}

/** The volumes of one storage on one node, or on all nodes if it is shared. */
export class Store {
  private readonly byName = new Map<string, Volume>();
  private readonly byOwner = new Map<number | undefined, Set<Volume>>();
  private usedBytes = 0;

  constructor(
    readonly storage: Storage,
    readonly node: string | undefined,
    private readonly clock: Clock,
    private readonly locks: StorageLocks,
  ) {}

  /** A sparse pool reserves nothing, and no disk here holds data. */
  get used(): number {
    return this.storage.sparse ? 0 : this.usedBytes;
  }

  get capacity(): number {
    return this.storage.capacityOn?.[this.node ?? ""] ?? this.storage.capacity;
  }

  get plugin(): StoragePlugin {
    return pluginOf(this.storage);
  }

  parse(volname: string): VolumeName {
    return this.plugin.parse(volname);
  }

  find(name: string): Volume | undefined {
    return this.byName.get(name);
  }

  all(): Volume[] {
    return [...this.byName.values()];
  }

  /** Files such as ISOs have no owner. */
  ownedBy(vmid: number | undefined): Volume[] {
    return [...(this.byOwner.get(vmid) ?? [])];
  }

  pathOf(name: string): string {
    return this.plugin.path(this.storage.id, name);
  }

  get defaultFormat(): string {
    return this.storage.format ?? this.plugin.formats[0];
  }

  /** Whether it can have a volume of that format. `subvol` is for containers only. */
  holds(format: string): boolean {
    return format === "subvol" ? this.plugin.subvolumes === true : this.plugin.formats.includes(format);
  }

  /** The format that a copy gets: the one wished for, if this storage can hold it. */
  formatFor(wish: string): string {
    return this.plugin.formats.includes(wish) ? wish : this.defaultFormat;
  }

  diskName({ owner, stem, format }: Omit<NewDisk, "size">): string {
    const chosen = stem ?? this.plugin.newStem?.(owner) ?? this.freeStem(owner, format);
    return this.plugin.nameOf(owner, chosen, this.checkedFormat(format));
  }

  allocate(disk: NewDisk): Volume {
    const { size, base, mark, origin, hasFileSystem, ostype } = disk;
    return this.make({ name: this.diskName(disk), size, base, mark, origin, hasFileSystem, ostype });
  }

  /** Makes a disk under the name that a caller chose. */
  allocateNamed(filename: string, { owner, format, size }: NewDisk): Volume {
    return this.make({ name: this.plugin.requested(filename, owner, this.checkedFormat(format)), size });
  }

  create(wanted: NewVolume): Volume {
    this.assertNameFree(wanted.name);
    const volume: Volume = {
      ...wanted,
      storage: this.storage.id,
      node: this.node,
      ctime: secondsOn(this.clock),
      mark: wanted.mark ?? randomUUID(),
    };
    this.assertRoomFor(spaceOf(volume));
    return this.insert(volume);
  }

  insert(volume: Volume): Volume {
    const { owner } = this.parse(volume.name);
    this.byName.set(volume.name, volume);
    this.byOwner.set(owner, (this.byOwner.get(owner) ?? new Set<Volume>()).add(volume));
    this.usedBytes += spaceOf(volume);
    return volume;
  }

  remove(volume: Volume): void {
    if (this.byName.get(volume.name) !== volume) return;
    this.byName.delete(volume.name);
    this.byOwner.get(this.parse(volume.name).owner)?.delete(volume);
    this.usedBytes -= spaceOf(volume);
  }

  rename(volume: Volume, name: string): Volume {
    this.assertNameFree(name);
    this.remove(volume);
    return this.insert({ ...volume, name });
  }

  /** Gives a disk to another VM, by renaming it. */
  reassign(volume: Volume, owner: number): Volume {
    const { name, format } = this.parse(volume.name);
    return this.rename(volume, this.plugin.reassignedName?.(name, owner) ?? this.diskName({ owner, format }));
  }

  resize(volume: Volume, bytes: number): void {
    const growth = this.realSize(bytes) - volume.size;
    if (growth > 0) this.assertRoomFor(growth);
    volume.size += growth;
    this.usedBytes += growth;
  }

  hasLinkedClones(volume: Volume): boolean {
    return this.parse(volume.name).isBase && this.all().some(({ base }) => base === volume.name);
  }

  /** Rounds the size up as this kind of storage does. */
  private make(disk: NewVolume): Volume {
    this.locks.take(this.storage, this.node);
    return this.create({ ...disk, size: this.realSize(disk.size) });
  }

  private checkedFormat(format = this.defaultFormat): string {
    if (this.holds(format)) return format;
    if (this.plugin.ignoresFormat) return this.defaultFormat;
    return this.storage.type === "lvm" && format === "qcow2"
      ? fail("snapshot-as-volume-chain option need to be enabled to use qcow2 format")
      : fail(`unsupported format '${format}'`);
  }

  private realSize(bytes: number): number {
    return roundUp(bytes, this.plugin.allocationUnit);
  }

  private freeStem(owner: number, format: string | undefined): string {
    const taken = new Set(this.ownedBy(owner).map(({ name }) => /-disk-(\d+)/.exec(name)?.[1]));
    let number = 0;
    while (taken.has(String(number))) number++;
    return `${format === "subvol" ? "subvol" : "vm"}-${owner}-disk-${number}`;
  }

  private assertRoomFor(bytes: number): void {
    if (!this.storage.sparse && this.usedBytes + bytes > this.capacity) {
      fail(`unable to allocate on storage '${this.storage.id}': No space left on device`);
    }
  }

  private assertNameFree(name: string): void {
    if (this.byName.has(name)) fail(this.plugin.alreadyExists(this.storage.id, name));
  }
}

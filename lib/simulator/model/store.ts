import { randomUUID } from "node:crypto";
import { fail } from "../errors";
import { KIB, MIB, roundUp } from "../schema/size";
import { secondsOn, type Clock } from "./clock";
import type { Storage, Volume } from "./state";
import { parseVolumeName, type VolumeName } from "./volume-name";

const ALLOCATION_UNITS = { dir: KIB, lvmthin: 4 * MIB, rbd: MIB, zfspool: MIB, drbd: 4 * MIB };

/** A volume to be made. Without a `mark`, its contents are new. */
export type NewVolume = Omit<Volume, "storage" | "node" | "ctime" | "mark"> & { mark?: string };

export interface NewDisk extends Omit<NewVolume, "name"> {
  readonly owner: number;
  /** Without an extension; the lowest free `vm-<owner>-disk-<n>`, or LINSTOR's random name, unless stated. */
  readonly stem?: string;
  readonly format?: string;
}

export const directoryOf = ({ id }: Storage): string => (id === "local" ? "/var/lib/vz" : `/mnt/${id}`);

export const spaceOf = (volume: Volume): number => volume.fileSize ?? volume.size;

/** LINSTOR keeps the owner beside a resource, and adds it to the name only for Proxmox. */
const linstorResourceOf = (name: string): string => name.replace(/^(pm-\w{8})_\d+$/, "$1");

/** The volumes of one storage on one node, or on all nodes if it is shared. */
export class Store {
  private readonly byName = new Map<string, Volume>();
  private readonly byOwner = new Map<number | undefined, Set<Volume>>();
  private usedBytes = 0;

  constructor(
    readonly storage: Storage,
    readonly node: string | undefined,
    private readonly clock: Clock,
  ) {}

  get used(): number {
    return this.usedBytes;
  }

  get holdsFiles(): boolean {
    return this.storage.type === "dir";
  }

  parse(volname: string): VolumeName {
    return parseVolumeName(this.storage.type, volname);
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
    const { id, type } = this.storage;
    if (type === "lvmthin") return `/dev/pve/${name}`;
    if (type === "rbd") return `rbd:${id}/${name}`;
    if (type === "zfspool") return `/dev/zvol/${id}/${name}`;
    if (type === "drbd") return `/dev/drbd/by-res/${linstorResourceOf(name)}/0`;
    const inFolder = name.replace(/^(?=\d)/, "images/").replace(/^iso\//, "template/iso/");
    return `${directoryOf(this.storage)}/${inFolder}`;
  }

  /** The format that a copy gets: the one wished for, if this storage can hold it. */
  formatFor(wish: string): string {
    return this.holdsFiles && ["qcow2", "vmdk"].includes(wish) ? wish : "raw";
  }

  diskName({ owner, stem, format = "raw" }: Omit<NewDisk, "size">): string {
    if (this.formatFor(format) !== format) fail(`unsupported format '${format}'`);
    const chosen = stem ?? this.freeStem(owner);
    return this.holdsFiles ? `${owner}/${chosen}.${format}` : chosen;
  }

  /** Makes a disk, rounding its size up as this kind of storage does. */
  allocate(disk: NewDisk): Volume {
    const { base, mark, origin } = disk;
    return this.create({ name: this.diskName(disk), size: this.realSize(disk.size), base, mark, origin });
  }

  create(wanted: NewVolume): Volume {
    if (this.byName.has(wanted.name)) fail(this.alreadyExists(wanted.name));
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
    if (this.byName.has(name)) fail(this.alreadyExists(name));
    this.remove(volume);
    return this.insert({ ...volume, name });
  }

  /** Gives a disk to another VM, by renaming it. */
  reassign(volume: Volume, owner: number): Volume {
    const { name } = volume;
    if (this.storage.type !== "drbd")
      return this.rename(volume, this.diskName({ owner, format: this.parse(name).format }));
    if (!name.startsWith("pm-")) fail("rename_volume only possible for uuid disk names");
    return this.rename(volume, `${linstorResourceOf(name)}_${owner}`);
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

  private realSize(bytes: number): number {
    return roundUp(bytes, ALLOCATION_UNITS[this.storage.type]);
  }

  private freeStem(owner: number): string {
    if (this.storage.type === "drbd") return `pm-${randomUUID().slice(0, 8)}_${owner}`;
    const taken = new Set(this.ownedBy(owner).map(({ name }) => /-disk-(\d+)/.exec(name)?.[1]));
    let number = 0;
    while (taken.has(String(number))) number++;
    return `vm-${owner}-disk-${number}`;
  }

  private assertRoomFor(bytes: number): void {
    if (this.usedBytes + bytes > this.storage.capacity) {
      fail(`unable to allocate on storage '${this.storage.id}': No space left on device`);
    }
  }

  private alreadyExists(name: string): string {
    return {
      dir: `disk image '${this.pathOf(name)}' already exists`,
      lvmthin: `lvcreate 'pve/${name}' error:   Logical Volume "${name}" already exists in volume group "pve"`,
      rbd: `rbd create '${name}' error: rbd: create error: (17) File exists`,
      zfspool: `zfs error: cannot create '${this.storage.id}/${name}': dataset already exists`,
      drbd: `volume '${linstorResourceOf(name)}' already exists`,
    }[this.storage.type];
  }
}

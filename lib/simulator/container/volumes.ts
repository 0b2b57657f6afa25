import { fail } from "../errors";
import type { Cluster } from "../model/cluster";
import type { Container, Contents, Volume } from "../model/state";
import type { Found, Location } from "../model/storages";
import { contentsOf, type Store } from "../model/store";
import type { Log } from "../model/tasks";
import { GIB, MIB, TIB } from "../schema/size";
import { newDiskRequest } from "../vm/drive";
import { mountedFrom, typeOfMount, type Mount } from "./mount";

/** The largest file on ext4, which a directory is taken to be on. */
const MAX_FILE_BYTES = 16 * TIB;

export type Feature = "snapshot" | "clone" | "copy" | "template" | "rename";

/** A subvolume on ZFS, and where a storage of files is asked for size 0. Otherwise a raw image with ext4 in it. */
function formatOn({ storage, plugin }: Store, bytes: number): string {
  if (storage.type === "zfspool") return "subvol";
  if (!storage.content.includes("rootdir"))
    fail(`content type 'rootdir' is not available or configured on storage '${storage.id}'`);
  return plugin.holdsFiles && bytes === 0 ? "subvol" : "raw";
}

/** Makes the volumes of one call, and remembers them. */
export class MountAllocation {
  private readonly made: [Store, Volume][] = [];

  constructor(
    private readonly cluster: Cluster,
    private readonly owner: Pick<Container, "node" | "vmid">,
    private readonly log: Log,
  ) {}

  /** Allocates if the mount asks for it with `storage:size`. The size is rounded down to whole MiB. */
  resolve(mount: Mount): Mount {
    const request = newDiskRequest(mount);
    if (!request) return mount;
    const bytes = Math.floor((request.gibibytes * GIB) / MIB) * MIB;
    return mountedFrom(mount, this.allocate(request.storage, bytes), bytes);
  }

  allocate(storage: string, size: number, contents: Partial<Contents> = {}): Volume {
    const store = this.cluster.storages.active(this.owner.node, storage);
    const disk = { owner: this.owner.vmid, format: formatOn(store, size) };
    const isImageFile = store.storage.type !== "btrfs" && store.plugin.holdsFiles && disk.format === "raw";
    if (store.storage.type === "dir" && size > MAX_FILE_BYTES) {
      const path = store.pathOf(store.diskName(disk));
      fail(`unable to create image: qemu-img: ${path}: The image size is too large for file format 'raw'`);
    }
    if (size === 0 && disk.format === "raw")
      fail(`unable to allocate on storage '${storage}': size may not be zero`);
    const volume = store.allocate({ ...disk, ...contents, size, hasFileSystem: true });
    if (isImageFile)
      this.log(`Formatting '${store.pathOf(volume.name)}', fmt=raw size=${size} preallocation=off`);
    this.made.push([store, volume]);
    return volume;
  }

  /** File by file, so the source must be mountable and the two storages may be of any kind. */
  copy(from: Found, storage: string, contents: Partial<Contents>): Volume {
    assertMountable(from, `/var/lib/lxc/${this.owner.vmid}/.copy-volume-2`);
    return this.allocate(storage, from.volume.size, contents);
  }

  link({ store, volume, name, format, isBase }: Found): Volume {
    const base =
      isBase && store.plugin.linkedClones === "dependent" && !store.plugin.holdsFiles ? name : undefined;
    const clone = store.allocate({
      ...clonedContents(volume),
      owner: this.owner.vmid,
      format,
      base,
      size: volume.size,
    });
    this.made.push([store, clone]);
    return clone;
  }

  undo(): void {
    for (const [store, volume] of this.made.splice(0)) store.remove(volume);
  }
}

export const clonedContents = (volume: Volume): Partial<Contents> => ({
  ...contentsOf(volume),
  mark: undefined,
  origin: volume.mark,
});

/** Only what Proxmox allocates for a container gets a file system. */
export const isMountable = ({ format, volume }: Found): boolean =>
  format === "subvol" || volume.hasFileSystem === true;

export function assertMountable(found: Found, directory: string): void {
  const device = found.store.plugin.holdsFiles ? "/dev/loop0" : found.store.pathOf(found.name);
  if (!isMountable(found)) fail(`command 'mount ${device} ${directory}' failed: exit code 32`);
}

function offers({ store, format, isBase }: Location, feature: Feature, ofSnapshot: boolean): boolean {
  const { plugin, storage } = store;
  const isPlainDirectory = format === "subvol" && plugin.holdsFiles === true;
  switch (feature) {
    case "snapshot":
      return !isBase && plugin.snapshots.includes(format === "subvol" ? "raw" : format);
    case "clone":
      // Other storages of files would make a qcow2, which a container cannot use.
      if (plugin.holdsFiles) return plugin.clonesRawDisks === true && format === "raw";
      return ofSnapshot ? ["lvmthin", "rbd"].includes(storage.type) : isBase;
    case "copy":
      return ofSnapshot
        ? ["lvmthin", "rbd", "btrfs"].includes(storage.type)
        : !isPlainDirectory || storage.type === "btrfs";
    case "template":
      return !isBase && plugin.linkedClones !== "none";
    case "rename":
      return !isBase && !isPlainDirectory;
  }
}

/** A bind mount or a device has none. */
export function hasFeature(
  cluster: Cluster,
  node: string,
  mount: Mount,
  feature: Feature,
  ofSnapshot = false,
): boolean {
  const location = cluster.storages.locate(node, mount.file);
  return location !== undefined && offers(location, feature, ofSnapshot);
}

/** Erases the volume if it bears the container's id, whoever else uses it. */
export function eraseOwn(
  cluster: Cluster,
  { node, vmid }: Container,
  mount: Mount,
  log: Log,
  withGuest = false,
): void {
  if (typeOfMount(mount) !== "volume") return;
  if (cluster.storages.locate(node, mount.file)?.owner === vmid)
    cluster.storages.free(node, mount.file, withGuest);
  else log(`ignore deletion of '${mount.file}', CT ${vmid} isn't the owner!`);
}

import { randomUUID } from "node:crypto";
import { mountsAndUnusedOf } from "../container/mount";
import { complaintOf } from "../errors";
import type { Config, Storage, Vm, Volume } from "../model/state";
import { pluginOf } from "../model/storage-plugins";
import { spaceOf } from "../model/store";
import { splitVolid } from "../model/volume-name";
import { GIB, parseSize } from "../schema/size";
import { sectionsOf } from "../vm/config";
import { type Drive, isHostPath, volumesOf } from "../vm/drive";
import { pathOf, type Reader, row, rows } from "./reader";
import type { CopiedStorage } from "./storages";

/** A volume that a guest's config names. */
interface Named {
  readonly guest: Vm;
  readonly slot: string;
  readonly drive: Drive;
}

export function namedVolumes(reader: Reader, guests: readonly Vm[]): Named[] {
  return guests.flatMap((guest) => {
    const named: Named[] = [];
    const complaint = complaintOf(() => {
      for (const section of sectionsOf(guest))
        for (const [slot, drive] of guest.type === "lxc" ? mountsAndUnusedOf(section) : volumesOf(section))
          named.push({ guest, slot, drive });
    });
    if (complaint) reader.lacks(`some disks of guest ${guest.vmid}`, "the simulator cannot parse them");
    return named;
  });
}

export function hostDisksOf(named: readonly Named[]): Record<string, number> {
  const sizes = named.flatMap(({ drive }): [string, number][] => {
    const size = parseSize(drive.size);
    return isHostPath(drive) && size !== undefined ? [[drive.file, size]] : [];
  });
  return Object.fromEntries(sizes);
}

/** The simulator knows a backup only by the name that it has in a directory. */
const asArchive = (volname: string): string =>
  volname
    .replace(/^backup\/vm\/(\d+)\/(.+)$/, "backup/vzdump-qemu-$1-$2.vma")
    .replace(/^backup\/ct\/(\d+)\/(.+)$/, "backup/vzdump-lxc-$1-$2.tar");

/** The volumes of one storage on one node, or on all if it is shared. */
class Place {
  readonly volumes = new Map<string, Volume>();

  constructor(
    private readonly reader: Reader,
    private readonly storage: Storage,
    private readonly node: string,
  ) {}

  /** False if the storage does not answer. */
  async list(): Promise<boolean> {
    const { reader, storage, node } = this;
    const what = `the volumes of ${storage.id}${storage.shared ? "" : ` on ${node}`}`;
    const path = pathOf("nodes", node, "storage", storage.id, "content");
    const listed = await reader.read(what, path, rows);
    for (const fields of listed ?? []) {
      const volume = this.add(fields);
      if (!volume || fields.content !== "import" || !/\.(qcow2|vmdk)$/.test(volume.name)) continue;
      // The listing has the file's size, and not that of the disk in it.
      const inside = await reader.read(`the size of ${fields.volid}`, path + pathOf(fields.volid ?? ""), row);
      Object.assign(volume, { fileSize: volume.size, size: Number(inside?.size) || volume.size });
    }
    return listed !== undefined;
  }

  /** Notes what a config tells of a volume. Where the listing may have hidden it, it is taken to exist. */
  learn({ guest, slot, drive }: Named, mayBeHidden: boolean): void {
    const { storage, node } = this;
    if (splitVolid(drive.file)?.storage !== storage.id || !(storage.shared || guest.node === node)) return;
    const known = this.volumes.get(this.parse(drive.file)?.name ?? "");
    const size = String(parseSize(drive.size) ?? GIB);
    const volume = known ?? (mayBeHidden ? this.add({ volid: drive.file, size }) : undefined);
    if (!volume || guest.type !== "lxc") return;
    volume.hasFileSystem = true;
    if (slot === "rootfs") volume.ostype = guest.config.ostype ?? "debian";
  }

  private parse(volid: string): Pick<Volume, "name" | "base"> | undefined {
    const volname = asArchive(splitVolid(volid)?.volname ?? "");
    const plugin = pluginOf(this.storage);
    if (complaintOf(() => plugin.parse(volname))) return undefined;
    const { name, base } = plugin.parse(volname);
    return { name, base };
  }

  private add({ volid = "", content, ctime, size, "approximate-size": roughly }: Config): Volume | undefined {
    const parsed = this.parse(volid);
    if (!parsed) {
      this.reader.lacks(volid, "the simulator's storage cannot hold such a name");
      return undefined;
    }
    const volume: Volume = {
      ...parsed,
      storage: this.storage.id,
      node: this.storage.shared ? undefined : this.node,
      size: Number(size ?? roughly) || 0,
      ctime: Number(ctime) || 0,
      mark: randomUUID(),
      hasFileSystem: content === "rootdir" || undefined,
    };
    this.volumes.set(volume.name, volume);
    return volume;
  }
}

/** Names and sizes, and never contents. It sets the storage's capacity so that as much is free as on the real one. */
export async function copyVolumes(
  reader: Reader,
  { storage, free }: CopiedStorage,
  named: readonly Named[],
  seesAllDisks: boolean,
): Promise<Volume[]> {
  if (storage.type === "esxi") return [];
  const seesAll = seesAllDisks || (await reader.may(`/storage/${storage.id}`, "Datastore.Allocate"));
  if (!seesAll)
    reader.lacks(`any unused volumes of ${storage.id}`, "this login lacks Datastore.Allocate there");
  const viewpoints = [...free].slice(0, storage.shared ? 1 : undefined);
  const listings = viewpoints.map(async ([node, freeBytes]) => {
    const place = new Place(reader, storage, node);
    const isListed = await place.list();
    for (const each of named) place.learn(each, !isListed || !seesAll);
    const volumes = [...place.volumes.values()];
    const used = storage.sparse ? 0 : volumes.reduce((sum, volume) => sum + spaceOf(volume), 0);
    if (storage.shared) storage.capacity = freeBytes + used;
    else storage.capacityOn = { ...storage.capacityOn, [node]: freeBytes + used };
    return volumes;
  });
  return (await Promise.all(listings)).flat();
}

import { fail } from "../errors";
import type { Cluster } from "../model/cluster";
import type { Config, Vm, Volume } from "../model/state";
import type { Found } from "../model/storages";
import type { NewDisk, Store } from "../model/store";
import type { Log } from "../model/tasks";
import { volidOf } from "../model/volume-name";
import { formatSize, GIB, KIB, MIB, roundUp, TIB } from "../schema/size";
import { isTemplate } from "./config";
import {
  driveAt,
  drivesOf,
  isCloudInit,
  isHostPath,
  isUnusedSlot,
  newCloudInitStorage,
  newDiskRequest,
  parseDrive,
  printDrive,
  without,
  type Drive,
} from "./drive";

const CLOUD_INIT_BYTES = 4 * MIB;
const TPM_STATE_BYTES = 4 * MIB;
const EFI_VARS_BYTES = { "2m": 128 * KIB, "4m": 528 * KIB };
const UNKNOWN_HOST_DISK_BYTES = TIB;

export type Disk = Found & { readonly drive: Drive };

export function diskAt(cluster: Cluster, vm: Vm, slot: string): Disk {
  const drive = driveAt(vm.config, slot) ?? fail(`disk '${slot}' does not exist`);
  return { ...cluster.storages.existing(vm.node, drive.file), drive };
}

/** The drive, now backed by `volume`. */
export function backedBy(drive: Drive, volume: Volume, bytes = volume.size): Drive {
  return { ...without(drive, "format", "import-from"), file: volidOf(volume), size: formatSize(bytes) };
}

/** The value that `slot` holds for a drive whose volume has moved. */
export const printMoved = (slot: string, drive: Drive, volume: Volume): string =>
  isUnusedSlot(slot) ? volidOf(volume) : printDrive(backedBy(drive, volume));

export function allocateCloudInit(store: Store, owner: number, wish = "qcow2"): Volume {
  const format = store.plugin.holdsFiles ? store.formatFor(wish) : "raw";
  return store.allocate({ owner, stem: `vm-${owner}-cloudinit`, format, size: CLOUD_INIT_BYTES });
}

/** A new disk for `owner` that starts out with the source's contents. */
export function copyDisk(source: Found, store: Store, owner: number, format = source.format): Volume {
  const { size, mark } = source.volume;
  return store.allocate({ owner, format: store.formatFor(format), size, origin: mark });
}

/** The new volume of a drive that is moved or restored. Unlike a copy, it keeps the source's mark. */
export function carryDisk(
  drive: Drive,
  source: Found,
  store: Store,
  disk: Pick<NewDisk, "owner" | "stem" | "format">,
): Volume {
  const format = store.formatFor(disk.format ?? source.format);
  if (isCloudInit(drive)) return allocateCloudInit(store, disk.owner, format);
  const { size, mark, origin } = source.volume;
  return store.allocate({ ...disk, format, size, mark, origin });
}

/** Renames a disk to `base-…`, as a template's are. It stays as it is where there are no linked clones. */
export function makeBase(store: Store, volume: Volume): Volume {
  const name = volume.name.replace(/(^|\/)vm-/, "$1base-").replace(/^subvol-/, "basevol-");
  return name === volume.name || store.plugin.linkedClones === "none" ? volume : store.rename(volume, name);
}

function hostDiskSize(cluster: Cluster, path: string): number {
  if (!path.startsWith("/dev/")) fail(`volume '${path}' does not exist`);
  return cluster.hostDisks[path] ?? UNKNOWN_HOST_DISK_BYTES;
}

/** Turns the drives of one create or update into real volumes, and remembers those that it made. */
export class Allocation {
  private readonly made: [Store, Volume][] = [];

  constructor(
    private readonly cluster: Cluster,
    private readonly vm: Vm,
    private readonly log: Log,
  ) {}

  /** The value to store for a drive as it was sent. `config` holds the VM's other options. */
  resolve(slot: string, value: string, config: Config): string {
    const drive = parseDrive(slot, value);
    if (drive.file === "none" || drive.file === "cdrom") return printDrive(without(drive, "size"));

    const cloudInitStorage = newCloudInitStorage(drive);
    if (cloudInitStorage) return printDrive(this.newCloudInit(slot, drive, cloudInitStorage, config));

    const request = newDiskRequest(drive);
    if (!request) return printDrive(this.existing(slot, drive));

    const store = this.cluster.storages.forDisks(this.vm.node, request.storage);
    const asked = roundUp(request.gibibytes * GIB, KIB);
    const allocated = this.newDisk(slot, drive, store, asked);
    const volume = isTemplate(config) ? makeBase(store, allocated) : allocated;
    this.made.push([store, volume]);

    // A plain disk is recorded at the size asked for, whatever the storage rounded it to.
    const isPlain = !drive["import-from"] && slot !== "efidisk0" && slot !== "tpmstate0";
    const created = backedBy(drive, volume, isPlain ? asked : volume.size);
    if (this.cluster.release === 9 && drive.efitype === "4m" && drive["pre-enrolled-keys"] === "1") {
      created["ms-cert"] ??= "2023k";
    }
    this.log(`${slot}: successfully created disk '${printDrive(created)}'`);
    return printDrive(created);
  }

  undo(): void {
    for (const [store, volume] of this.made) store.remove(volume);
  }

  private newDisk(slot: string, drive: Drive, store: Store, asked: number): Volume {
    const owner = this.vm.vmid;
    const source = drive["import-from"];
    if (source) return copyDisk(this.importSource(source), store, owner, drive.format);

    let size = asked;
    if (slot === "efidisk0") size = EFI_VARS_BYTES[drive.efitype === "4m" ? "4m" : "2m"];
    if (slot === "tpmstate0") size = TPM_STATE_BYTES;
    const volume = store.allocate({
      owner,
      format: drive.format ?? (slot === "tpmstate0" ? "raw" : undefined),
      size,
    });
    if (store.plugin.holdsFiles) {
      const { format } = store.parse(volume.name);
      this.log(
        `Formatting '${store.pathOf(volume.name)}', fmt=${format} size=${volume.size} preallocation=off`,
      );
    }
    return volume;
  }

  private importSource(source: string): Found {
    const location = this.cluster.storages.locate(this.vm.node, source);
    if (!location?.volume) fail(`failed to stat '${location?.store.pathOf(location.name) ?? source}'`);
    const owner = location.owner === undefined ? undefined : this.cluster.vms.get(location.owner);
    if (owner && owner.node !== this.vm.node)
      fail(`cannot import from '${source}' - owner VM ${owner.vmid} not on local node`);
    return { ...location, volume: location.volume };
  }

  private newCloudInit(slot: string, drive: Drive, storage: string, config: Config): Drive {
    const other = drivesOf(config).find(([key, candidate]) => key !== slot && isCloudInit(candidate));
    if (other) fail(`${slot} - cloud-init drive is already attached at '${other[0]}'`);
    const store = this.cluster.storages.forDisks(this.vm.node, storage);
    const volume = allocateCloudInit(store, this.vm.vmid, drive.format);
    this.made.push([store, volume]);
    return { ...without(backedBy(drive, volume), "size"), media: "cdrom" };
  }

  private existing(slot: string, drive: Drive): Drive {
    if (isHostPath(drive)) return { ...drive, size: formatSize(hostDiskSize(this.cluster, drive.file)) };
    const { volume, format, content } = this.cluster.storages.existing(this.vm.node, drive.file);
    if (drive.format && content === "images" && drive.format !== format) {
      const complaint = `'format=${drive.format}' option different from storage format '${format}'`;
      fail(`drive '${slot}' - volume '${drive.file}' - ${complaint}`);
    }
    return { ...drive, size: formatSize(volume.size) };
  }
}

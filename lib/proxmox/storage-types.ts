import type { Storage } from "./cluster/replies";

/* What each type of storage can do. Its formats are the storage's own to say. */

export interface StorageType {
  /** Its volumes are files, in a folder for each VM, with their format as the extension. */
  readonly hasFiles?: boolean;
  /** For a new disk, in place of a default of raw. The web UI does the same, since only qcow2 has snapshots there. */
  readonly betterFormat?: string;
  /** It takes a volume's whole size at once. The others take it as it is written. */
  readonly isThick?: boolean;
  /** What an offline migration can copy a volume from and to it as. Unset: none leaves it. */
  readonly stream?: "raw" | "zfs";
  /** An offline migration takes the snapshots of a volume in this format along. */
  readonly migratesSnapshotsOf?: string;
  readonly lacksLinkedClones?: boolean;
  /** A running VM's disk cannot move there while it uses io_uring. */
  readonly lacksIoUring?: boolean;
  /** Listing one VM's volumes costs as much as listing all. */
  readonly listsAll?: boolean;
  readonly takesNoUpload?: boolean;
  /** It may give a volume another name than the one that it was asked for. */
  readonly isPlugin?: boolean;
}

const DIRECTORY: StorageType = {
  hasFiles: true,
  betterFormat: "qcow2",
  stream: "raw",
  migratesSnapshotsOf: "qcow2",
};

const TYPES: Readonly<Record<string, StorageType>> = {
  dir: DIRECTORY,
  nfs: DIRECTORY,
  glusterfs: DIRECTORY,
  cifs: { ...DIRECTORY, lacksIoUring: true },
  btrfs: { hasFiles: true, stream: "raw", migratesSnapshotsOf: "raw" },
  lvm: { isThick: true, stream: "raw", lacksLinkedClones: true, lacksIoUring: true, listsAll: true },
  lvmthin: { stream: "raw", listsAll: true },
  zfspool: { stream: "zfs", migratesSnapshotsOf: "raw", listsAll: true },
  zfs: { listsAll: true },
  rbd: { stream: "raw", listsAll: true },
  iscsi: { isThick: true, lacksLinkedClones: true },
  iscsidirect: { isThick: true, lacksLinkedClones: true },
  esxi: { takesNoUpload: true },
};

/** Only a storage of files offers vmdk, which is all that tells how a plugin names its volumes. */
export function typeOf({ type, formats }: Storage): StorageType {
  return Object.hasOwn(TYPES, type)
    ? (TYPES[type] ?? {})
    : { isPlugin: true, hasFiles: formats.supported.includes("vmdk") };
}

export function newDiskFormat(storage: Storage): string {
  const { supported, default: format } = storage.formats;
  const { betterFormat = format } = typeOf(storage);
  return format === "raw" && supported.includes(betterFormat) ? betterFormat : format;
}

export const formatOfVolume = (volume: string): string => /\.(qcow2|vmdk)$/.exec(volume)?.[1] ?? "raw";

/** Why an offline migration cannot copy a volume in this format from the one to the other. */
export function copyObstacle(format: string, from: Storage, to: Storage): string | undefined {
  const [source, target] = [typeOf(from), typeOf(to)];
  if (source.stream === undefined) return `Proxmox migrates no volume from a storage of type ${from.type}`;
  if (source.stream !== (target.stream ?? "raw")) return "Proxmox copies ZFS volumes only from and to ZFS";
  if (format === "raw" || (source.hasFiles && target.hasFiles && to.formats.supported.includes(format)))
    return undefined;
  return `Proxmox copies ${format} only between storages of files`;
}

export const listsAll = (type: string): boolean =>
  Object.hasOwn(TYPES, type) && TYPES[type]?.listsAll === true;

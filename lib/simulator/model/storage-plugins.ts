import { randomUUID } from "node:crypto";
import { fail } from "../errors";
import { KIB, MIB, roundUp } from "../schema/size";
import type { Storage, Volume } from "./state";
import {
  parseBlockName,
  parseDirectoryName,
  parseLinstorName,
  parseThickLvmName,
  type VolumeName,
} from "./volume-name";

/** What sets one of Proxmox's storage plugins apart. `id` is the storage's, and `name` a volume's. */
export interface StoragePlugin {
  readonly holdsFiles?: boolean;
  readonly sharedByDefault?: boolean;
  /** The default comes first. */
  readonly formats: readonly [string, ...string[]];
  /** Whether a container's volume can be a directory or a dataset, of the format `subvol`. */
  readonly subvolumes?: boolean;
  /** Whether it makes a raw disk when asked for another format, where others refuse. */
  readonly ignoresFormat?: boolean;
  /** Sizes are rounded up to this many bytes. */
  readonly allocationUnit: number;
  /** Whether a linked clone depends on the template's volume, and has it in its name. */
  readonly linkedClones: "dependent" | "independent" | "none";
  /** Whether any raw disk, a template's or not, clones to an independent raw one. */
  readonly clonesRawDisks?: boolean;
  /** The formats that can have snapshots, and those that keep them in an offline migration. */
  readonly snapshots: readonly string[];
  readonly migratesSnapshots?: readonly string[];
  /** Whether a migration takes its volumes along when it is not shared. */
  readonly migratesVolumes?: boolean;
  readonly replicates?: boolean;
  readonly avoidsIoUring?: boolean;
  /** The stream that it sends and takes in an offline copy, which both ends must know. */
  stream(format: string, withSnapshots: boolean): string | undefined;

  parse(volname: string): VolumeName;
  nameOf(owner: number, stem: string, format: string): string;
  /** Checks the name that a caller asks for, and returns the volume's. */
  requested(filename: string, owner: number, format: string): string;
  /** In place of the lowest free `vm-<owner>-disk-<n>`, for a new disk and for one given to another VM. */
  newStem?(owner: number): string;
  reassignedName?(name: string, owner: number): string;
  path(id: string, name: string): string;

  /** Its words for a name that is taken, for a volume that is not there, and for being absent from a node. */
  alreadyExists(id: string, name: string): string;
  missing?(name: string): string;
  inactive(id: string): string;
  /** How a listing of its disks fails when someone else's volume vanishes under it. */
  vanished?(id: string): string;
  /** Its own fields in the storage's definition, and in a disk's row of the content list. */
  definition(id: string): object;
  diskRow?(volume: Volume, isInUse: boolean): object;
}

const STRANGER = 999_999;
const STRANGERS_DISK = `vm-${STRANGER}-disk-0`;

const lvsFailed = (): string =>
  "command '/sbin/lvs --separator : --noheadings --units b --unbuffered --nosuffix' failed: exit code 5";

const offline = (id: string): string => `storage '${id}' is not online`;

const rawStream: StoragePlugin["stream"] = (_, withSnapshots) => (withSnapshots ? undefined : "raw+size");

const FOLDERS: Readonly<Record<string, string>> = {
  iso: "template/iso",
  vztmpl: "template/cache",
  backup: "dump",
};

function files(directoryOf: (id: string) => string): StoragePlugin {
  const path = (id: string, name: string): string =>
    `${directoryOf(id)}/${name.replace(/^(?=\d)/, "images/").replace(/^\w+(?=\/)/, (content) => FOLDERS[content] ?? content)}`;
  return {
    holdsFiles: true,
    subvolumes: true,
    formats: ["raw", "qcow2", "vmdk"],
    allocationUnit: KIB,
    linkedClones: "dependent",
    snapshots: ["qcow2"],
    migratesSnapshots: ["qcow2"],
    stream: (format, withSnapshots) =>
      format === "raw" ? rawStream(format, withSnapshots) : `${format}+size`,
    parse: parseDirectoryName,
    nameOf: (owner, stem, format) => `${owner}/${stem}.${format}`,
    requested: (filename, owner) => parseDirectoryName(`${owner}/${filename}`).name,
    path,
    alreadyExists: (id, name) => `disk image '${path(id, name)}' already exists`,
    vanished(id) {
      const file = path(id, `${STRANGER}/${STRANGERS_DISK}.raw`);
      return `qemu-img: Could not open '${file}': Could not open '${file}': No such file or directory`;
    },
    inactive: (id) =>
      `unable to activate storage '${id}' - directory '${directoryOf(id)}' does not exist or is unreachable`,
    definition: (id) => ({ path: directoryOf(id) }),
    diskRow: ({ base }) => ({ used: 0, parent: base ? `../${base}` : null }),
  };
}

const dir: StoragePlugin = {
  ...files((id) => (id === "local" ? "/var/lib/vz" : `/mnt/${id}`)),
  migratesVolumes: true,
};

const btrfs: StoragePlugin = {
  ...dir,
  clonesRawDisks: true,
  snapshots: ["raw", "qcow2"],
  migratesSnapshots: ["raw", "qcow2"],
  stream: (format, withSnapshots) =>
    format === "raw" && withSnapshots ? "btrfs" : dir.stream(format, withSnapshots),
};

const mountOf = (id: string): string => `/mnt/pve/${id}`;
const FILE_SERVER = "192.0.2.28";

const nfs: StoragePlugin = {
  ...files(mountOf),
  sharedByDefault: true,
  inactive: offline,
  definition: (id) => ({ path: mountOf(id), server: FILE_SERVER, export: `/export/${id}` }),
};

const cifs: StoragePlugin = {
  ...nfs,
  avoidsIoUring: true,
  definition: (id) => ({ path: mountOf(id), server: FILE_SERVER, share: id }),
};

const blocks = {
  formats: ["raw"],
  snapshots: ["raw"],
  stream: rawStream,
  nameOf: (_, stem) => stem,
} satisfies Partial<StoragePlugin>;

/** `plugin` is the word for it in error texts. */
const blockNames = (plugin: string): Pick<StoragePlugin, "parse" | "requested"> => ({
  parse: (volname) => parseBlockName(plugin, volname),
  requested(filename, owner, format) {
    const prefix = `${format === "subvol" ? "subvol" : "vm"}-${owner}-`;
    if (!filename.startsWith(prefix)) fail(`illegal name '${filename}' - should be '${prefix}*'`);
    return parseBlockName(plugin, filename).name;
  },
});

const EXTENT = 4 * MIB;

const lvmthin: StoragePlugin = {
  ...blocks,
  ...blockNames("lvm"),
  allocationUnit: EXTENT,
  linkedClones: "independent",
  migratesVolumes: true,
  path: (_, name) => `/dev/pve/${name}`,
  alreadyExists: (_, name) =>
    `lvcreate 'pve/${name}' error:   Logical Volume "${name}" already exists in volume group "pve"`,
  vanished: lvsFailed,
  inactive: () => "no such logical volume pve/data",
  definition: () => ({ vgname: "pve", thinpool: "data" }),
};

const lvm: StoragePlugin = {
  ...blocks,
  allocationUnit: EXTENT,
  linkedClones: "none",
  snapshots: [],
  migratesVolumes: true,
  avoidsIoUring: true,
  parse: parseThickLvmName,
  nameOf: (_, stem, format) => (format === "raw" ? stem : `${stem}.${format}`),
  requested(filename, owner, format) {
    if (parseThickLvmName(filename).format === format) return filename;
    const meant = lvm.nameOf(owner, filename.replace(/\.[^.]+$/, ""), format);
    return fail(
      `volume name '${filename}' does not match requested format '${format}' (did you mean '${meant}'?)`,
    );
  },
  path: (id, name) => `/dev/${id}/${name}`,
  alreadyExists: (id, name) =>
    `lvcreate '${id}/${name}' error:   Logical Volume "${name}" already exists in volume group "${id}"`,
  vanished: lvsFailed,
  inactive: (id) => `no such volume group '${id}'`,
  definition: (id) => ({ vgname: id }),
  // Only an active volume can be opened for its size. The logical volume is larger, by qcow2's tables.
  diskRow: ({ name, size }, isInUse) =>
    name.endsWith(".qcow2") && !isInUse
      ? { size: undefined, "approximate-size": roundUp(size + 1, EXTENT) }
      : {},
};

const lvmWithChains: StoragePlugin = { ...lvm, formats: ["qcow2", "raw"], snapshots: ["qcow2"] };

const pooled = {
  ...blocks,
  allocationUnit: MIB,
  linkedClones: "dependent",
  diskRow: ({ name, base }) => ({ ctime: undefined, name, parent: base ? `${base}@__base__` : null }),
} satisfies Partial<StoragePlugin>;

const CEPH_MONITOR = "192.0.2.29";

const rbd: StoragePlugin = {
  ...pooled,
  ...blockNames("rbd"),
  sharedByDefault: true,
  ignoresFormat: true,
  path: (_, name) => `rbd:rbd/${name}:mon_host=${CEPH_MONITOR}:auth_supported=none`,
  alreadyExists: (_, name) => `rbd create '${name}' error: rbd: create error: (17) File exists`,
  missing: (name) => `rbd error: rbd: error opening image ${name}: (2) No such file or directory`,
  vanished: () => "rbd error: rbd: listing images failed: (2) No such file or directory",
  inactive: () => "rbd error: rbd: couldn't connect to the cluster!",
  definition: () => ({ pool: "rbd", krbd: 0, monhost: CEPH_MONITOR, username: "admin" }),
};

const zfspool: StoragePlugin = {
  ...pooled,
  ...blockNames("zfs"),
  subvolumes: true,
  migratesSnapshots: ["raw"],
  migratesVolumes: true,
  replicates: true,
  stream: () => "zfs",
  path: (id, name) => `${/^(sub|base)vol-/.test(name) ? "" : "/dev/zvol"}/${id}/${name}`,
  alreadyExists: (id, name) => `zfs error: cannot create '${id}/${name}': dataset already exists`,
  vanished: (id) => `zfs error: cannot open '${id}/${STRANGERS_DISK}': dataset does not exist`,
  inactive: (id) =>
    `could not activate storage '${id}', zfs error: cannot import '${id}': no such pool available`,
  definition: (id) => ({ pool: id }),
};

/** LINSTOR keeps a requested name if it has one of these forms, and refuses any other. */
const LINSTOR_NAMES = /^(pm-[\da-f]{8}_\d+|vm-\d+-(disk-\d+|cloudinit|(state|pvc|fleece)-.+))$/;

/** LINSTOR keeps the owner beside a resource, and adds it to the name only for Proxmox. */
const linstorResourceOf = (name: string): string => name.replace(/^(pm-\w{8})_\d+$/, "$1");

const drbd: StoragePlugin = {
  ...blocks,
  sharedByDefault: true,
  allocationUnit: EXTENT,
  linkedClones: "none",
  parse: parseLinstorName,
  requested(filename) {
    if (LINSTOR_NAMES.test(filename)) return filename;
    return fail(`allocated name ('${filename}') has to be a valid UUID, legacy, state, or cloud-init name`);
  },
  newStem: (owner) => `pm-${randomUUID().slice(0, 8)}_${owner}`,
  reassignedName(name, owner) {
    if (!name.startsWith("pm-")) fail("rename_volume only possible for uuid disk names");
    return `${linstorResourceOf(name)}_${owner}`;
  },
  path: (_, name) => `/dev/drbd/by-res/${linstorResourceOf(name)}/0`,
  alreadyExists: (_, name) => `volume '${linstorResourceOf(name)}' already exists`,
  inactive: offline,
  definition: (id) => ({ resourcegroup: id }),
  diskRow: () => ({ ctime: undefined }),
};

/** A view of another hypervisor's VMs. It has the content type `import`, and nothing can be put there. */
const esxi: StoragePlugin = {
  ...files((id) => `/run/pve/import/esxi/${id}/mnt`),
  holdsFiles: false,
  stream: () => undefined,
  requested: () => fail("creating images is not supported for PVE::Storage::ESXiPlugin"),
  inactive: offline,
  definition: () => ({ server: "192.0.2.27", username: "root" }),
};

/** A Proxmox Backup Server. It has the content type `backup`, and takes no disk and no upload. */
const pbs: StoragePlugin = {
  ...files((id) => `pbs://${id}`),
  holdsFiles: false,
  sharedByDefault: true,
  stream: () => undefined,
  requested: () => fail("can't allocate space in pbs storage"),
  inactive: offline,
  definition: (id) => ({ server: "192.0.2.28", datastore: id, username: "root@pam" }),
};

const PLUGINS: Readonly<Record<Storage["type"], StoragePlugin>> = {
  dir,
  nfs,
  cifs,
  btrfs,
  lvm,
  lvmthin,
  zfspool,
  rbd,
  drbd,
  esxi,
  pbs,
};

export function pluginOf({
  type,
  snapshotAsVolumeChain,
}: Pick<Storage, "type" | "snapshotAsVolumeChain">): StoragePlugin {
  return type === "lvm" && snapshotAsVolumeChain ? lvmWithChains : PLUGINS[type];
}

import { randomUUID } from "node:crypto";
import { fail, reject } from "../errors";
import { KIB, MIB } from "../schema/size";
import type { Storage, Volume } from "./state";
import { parseBlockName, parseDirectoryName, parseLinstorName, type VolumeName } from "./volume-name";

/** What sets one of Proxmox's storage plugins apart. `id` is the storage's, and `name` a volume's. */
export interface StoragePlugin {
  readonly holdsFiles?: boolean;
  readonly sharedByDefault?: boolean;
  /** Whether a raw disk keeps its snapshots in a migration. */
  readonly migratesSnapshots?: boolean;
  /** Sizes are rounded up to this many bytes. */
  readonly allocationUnit: number;
  /** Whether a linked clone depends on the template's volume, and has it in its name. */
  readonly linkedClones: "dependent" | "independent" | "none";
  parse(volname: string): VolumeName;
  /** Checks the name that a caller asks for. */
  requested(filename: string, owner: number, format?: string): { stem: string; format?: string };
  /** In place of the lowest free `vm-<owner>-disk-<n>`, for a new disk and for one given to another VM. */
  newStem?(owner: number): string;
  reassignedName?(name: string, owner: number): string;
  path(id: string, name: string): string;
  alreadyExists(id: string, name: string): string;
  /** Its own fields in the storage's definition, and in a disk's row of the content list. */
  definition(id: string): object;
  diskRow?(volume: Volume): object;
}

const directoryOf = (id: string): string => (id === "local" ? "/var/lib/vz" : `/mnt/${id}`);

const dir: StoragePlugin = {
  holdsFiles: true,
  allocationUnit: KIB,
  linkedClones: "dependent",
  parse: parseDirectoryName,
  requested(filename, owner, wanted) {
    const { format } = parseDirectoryName(`${owner}/${filename}`);
    if (wanted && wanted !== format) reject("format", `different storage formats (${wanted} != ${format})`);
    return { stem: filename.slice(0, -format.length - 1), format };
  },
  path: (id, name) =>
    `${directoryOf(id)}/${name.replace(/^(?=\d)/, "images/").replace(/^iso\//, "template/iso/")}`,
  alreadyExists: (id, name) => `disk image '${dir.path(id, name)}' already exists`,
  definition: (id) => ({ path: directoryOf(id) }),
  diskRow: ({ base }) => ({ used: 0, parent: base ? `../${base}` : null }),
};

/** `plugin` is the word for it in error texts. */
const blockNames = (plugin: string): Pick<StoragePlugin, "parse" | "requested"> => ({
  parse: (volname) => parseBlockName(plugin, volname),
  requested(filename, owner, format) {
    if (!filename.startsWith(`vm-${owner}-`)) fail(`illegal name '${filename}' - should be 'vm-${owner}-*'`);
    return { stem: parseBlockName(plugin, filename).name, format };
  },
});

const lvmthin: StoragePlugin = {
  ...blockNames("lvm"),
  allocationUnit: 4 * MIB,
  linkedClones: "independent",
  path: (_, name) => `/dev/pve/${name}`,
  alreadyExists: (_, name) =>
    `lvcreate 'pve/${name}' error:   Logical Volume "${name}" already exists in volume group "pve"`,
  definition: () => ({ vgname: "pve", thinpool: "data" }),
};

const pooled = {
  allocationUnit: MIB,
  linkedClones: "dependent",
  definition: (id) => ({ pool: id }),
  diskRow: ({ name, base }) => ({ ctime: undefined, name, parent: base ? `${base}@__base__` : null }),
} satisfies Partial<StoragePlugin>;

const rbd: StoragePlugin = {
  ...blockNames("rbd"),
  ...pooled,
  sharedByDefault: true,
  path: (id, name) => `rbd:${id}/${name}`,
  alreadyExists: (_, name) => `rbd create '${name}' error: rbd: create error: (17) File exists`,
};

const zfspool: StoragePlugin = {
  ...blockNames("zfs"),
  ...pooled,
  migratesSnapshots: true,
  path: (id, name) => `/dev/zvol/${id}/${name}`,
  alreadyExists: (id, name) => `zfs error: cannot create '${id}/${name}': dataset already exists`,
};

/** LINSTOR keeps a requested name if it has one of these forms, and refuses any other. */
const LINSTOR_NAMES = /^(pm-[\da-f]{8}_\d+|vm-\d+-(disk-\d+|cloudinit|(state|pvc|fleece)-.+))$/;

/** LINSTOR keeps the owner beside a resource, and adds it to the name only for Proxmox. */
const linstorResourceOf = (name: string): string => name.replace(/^(pm-\w{8})_\d+$/, "$1");

const drbd: StoragePlugin = {
  sharedByDefault: true,
  allocationUnit: 4 * MIB,
  linkedClones: "none",
  parse: parseLinstorName,
  requested(filename, _, format) {
    if (LINSTOR_NAMES.test(filename)) return { stem: filename, format };
    return fail(`allocated name ('${filename}') has to be a valid UUID, legacy, state, or cloud-init name`);
  },
  newStem: (owner) => `pm-${randomUUID().slice(0, 8)}_${owner}`,
  reassignedName(name, owner) {
    if (!name.startsWith("pm-")) fail("rename_volume only possible for uuid disk names");
    return `${linstorResourceOf(name)}_${owner}`;
  },
  path: (_, name) => `/dev/drbd/by-res/${linstorResourceOf(name)}/0`,
  alreadyExists: (_, name) => `volume '${linstorResourceOf(name)}' already exists`,
  definition: (id) => ({ resourcegroup: id }),
  diskRow: () => ({ ctime: undefined }),
};

export const PLUGINS: Readonly<Record<Storage["type"], StoragePlugin>> = { dir, lvmthin, rbd, zfspool, drbd };

import { randomUUID } from "node:crypto";
import { defaultHardware } from "../hardware/devices";
import type { Hardware } from "../hardware/state";
import { DEFAULT_APPLIANCES } from "../model/appliances";
import type { Cluster } from "../model/cluster";
import type { Bridge, State, Storage } from "../model/state";
import { pluginOf } from "../model/storage-plugins";
import { each } from "../records";
import { GIB, KIB, MIB, TIB } from "../schema/size";
import { addReplication } from "../vm/replication";
import { bytesOf, seedFile, seedVm, type VmOptions } from "./seed";
import { seedContainer } from "./seed-container";

export interface StorageDescription {
  readonly id: string;
  readonly type: Storage["type"];
  /** `images` unless stated, `import` on `esxi` and `backup` on `pbs`. */
  readonly content?: readonly string[];
  /** Unless stated, only `nfs`, `cifs`, `rbd`, `drbd` and `pbs` are. */
  readonly shared?: boolean;
  /** Bytes, or a size such as `500G`. `100T` unless stated. */
  readonly capacity?: string | number;
  /** All of them unless stated. */
  readonly nodes?: readonly string[];
  /** The nodes where it is enabled and not active. */
  readonly inactiveOn?: readonly string[];
  /** The default format, on a storage that holds files. */
  readonly format?: Storage["format"];
  /** For `zfspool`: volumes reserve no space. */
  readonly sparse?: boolean;
  /** For `lvm`: disks are qcow2 by default, and those can have snapshots. */
  readonly snapshotAsVolumeChain?: boolean;
}

export interface BridgeDescription extends Bridge {
  /** All of them unless stated. */
  readonly nodes?: readonly string[];
}

export interface VmDescription {
  /** The first unless stated. */
  readonly node?: string;
  readonly vmid: number;
  readonly config: VmOptions;
  /** The nodes that it has a replication job for. */
  readonly replicatedTo?: readonly string[];
}

/** An ISO, a file for import or a container template. */
export interface FileDescription {
  readonly volid: string;
  /** Of the disk inside, if it holds one. */
  readonly size: number;
  /** On every node unless stated. */
  readonly node?: string;
  /** Of a template. Unless stated: the one in its name, or `debian`. */
  readonly ostype?: string;
  /** A template that cannot be unpacked. */
  readonly isDamaged?: boolean;
}

/** What is left out is as in the default world, except that other `storages` start without its files and VMs. */
export interface WorldDescription {
  readonly nodes?: readonly string[];
  /** The cluster's. */
  readonly name?: string;
  /** By node. From 192.0.2.11 up unless stated. */
  readonly addresses?: Readonly<Record<string, string>>;
  /** On each node. */
  readonly cpus?: number;
  readonly storages?: readonly StorageDescription[];
  readonly bridges?: readonly (string | BridgeDescription)[];
  readonly files?: readonly FileDescription[];
  readonly vms?: readonly VmDescription[];
  readonly containers?: readonly VmDescription[];
  /** The rows of `GET aplinfo`, each with at least `template`, `location` and `sha512sum`. */
  readonly appliances?: readonly Readonly<Record<string, string>>[];
  readonly pools?: readonly string[];
  /** The devices and directories of every node. A kind that is left out is as in the default world. */
  readonly hardware?: Partial<Hardware>;
  /** Each is given a device on every node: the first that no mapping has, or else a new one. */
  readonly pciMappings?: readonly string[];
  readonly usbMappings?: readonly string[];
  /** For version 8. Each has every node. */
  readonly haGroups?: readonly string[];
  /** The names of custom CPU models, without `custom-`. */
  readonly cpuModels?: readonly string[];
  /** The datacenter's, spelled as `PUT /cluster/options` takes them. */
  readonly options?: Readonly<Record<string, string>>;
  /** Of the Administrator's token: `user@realm!name`. */
  readonly tokenId?: string;
}

const DEFAULT_WORLD: Required<WorldDescription> = {
  nodes: ["pve1", "pve2", "pve3"],
  name: "simulator",
  addresses: {},
  cpus: 128,
  storages: [
    { id: "local", type: "dir", content: ["iso", "import", "images", "rootdir", "vztmpl", "backup"] },
    { id: "local-lvm", type: "lvmthin", content: ["images", "rootdir"] },
    { id: "ceph", type: "rbd", content: ["images", "rootdir"] },
  ],
  bridges: ["vmbr0", { name: "vmbr1", vlanAware: true }],
  files: [
    { volid: "local:iso/debian-12.iso", size: 630 * MIB },
    { volid: "local:iso/win11.iso", size: 5 * GIB },
    { volid: "local:iso/virtio-win.iso", size: 692 * MIB },
    { volid: "local:iso/unattend.iso", size: 374 * KIB },
    { volid: "local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst", size: 120 * MIB },
  ],
  vms: [
    {
      vmid: 9000,
      config: {
        name: "debian-12",
        template: 1,
        ostype: "l26",
        cores: 1,
        memory: 1024,
        cpu: "x86-64-v2-AES",
        agent: 1,
        serial0: "socket",
        scsihw: "virtio-scsi-single",
        scsi0: "local-lvm:3",
        ide2: "local-lvm:cloudinit",
        net0: "virtio,bridge=vmbr0",
        boot: "order=scsi0",
      },
    },
  ],
  containers: [],
  appliances: DEFAULT_APPLIANCES,
  pools: [],
  hardware: {},
  pciMappings: ["gpu", "hba"],
  usbMappings: ["zigbee"],
  haGroups: [],
  cpuModels: [],
  options: {},
  tokenId: "slotwise@pve!simulator",
};

export function completeWorld(world: WorldDescription = {}): Required<WorldDescription> {
  return { ...DEFAULT_WORLD, ...(world.storages && { files: [], vms: [] }), ...world };
}

const ONLY_CONTENT: Partial<Record<Storage["type"], string>> = { esxi: "import", pbs: "backup" };

export function storageOf(description: StorageDescription): Storage {
  const { type, content, shared, capacity, nodes, inactiveOn } = description;
  return {
    ...description,
    content: [...(content ?? [ONLY_CONTENT[type] ?? "images"])],
    shared: shared ?? pluginOf(description).sharedByDefault ?? false,
    capacity: bytesOf(capacity ?? 100 * TIB),
    nodes: nodes && [...nodes],
    inactiveOn: inactiveOn && [...inactiveOn],
  };
}

function bridgesOn(node: string, bridges: Required<WorldDescription>["bridges"]): Bridge[] {
  return bridges.flatMap((described) => {
    const { nodes, ...bridge }: BridgeDescription =
      typeof described === "string" ? { name: described } : described;
    return (nodes?.includes(node) ?? true) ? [bridge] : [];
  });
}

/** The cluster before it has any volume or VM. */
export function emptyState(world: Required<WorldDescription>): State {
  const nodes = [...world.nodes];
  return {
    identity: randomUUID(),
    name: world.name,
    nodes: nodes.map((name) => ({
      name,
      cpus: world.cpus,
      online: true,
      address: world.addresses[name],
      bridges: bridgesOn(name, world.bridges),
      hardware: { ...defaultHardware(), ...structuredClone(world.hardware) },
    })),
    storages: world.storages.map(storageOf),
    pools: world.pools.map((id) => ({ id, storages: [] })),
    mappings: [
      ...world.pciMappings.map((id) => ({ kind: "pci" as const, id, nodes })),
      ...world.usbMappings.map((id) => ({ kind: "usb" as const, id, nodes })),
    ],
    credentials: { password: randomUUID(), tokens: [{ id: world.tokenId, secret: randomUUID() }] },
    volumes: [],
    vms: [],
    containers: [],
    appliances: world.appliances.map((row) => ({ ...row })),
    tasks: [],
    ha: {
      services: [],
      commands: [],
      rules: [],
      groups: each(world.haGroups, { nodes: nodes.toSorted().join(",") }),
    },
    hostDisks: {},
    cpuModels: [...world.cpuModels],
    options: { ...world.options },
    quorate: true,
  };
}

/** Adds the world's files and guests. A loaded guest keeps its id. */
export function populate(cluster: Cluster, world: Required<WorldDescription>): void {
  for (const { volid, size, node: only, ...traits } of world.files) {
    for (const node of only ? [only] : cluster.nodes.keys()) seedFile(cluster, node, volid, size, traits);
  }
  for (const [guests, seed] of [
    [world.vms, seedVm],
    [world.containers, seedContainer],
  ] as const) {
    for (const { node = cluster.contactNode, vmid, config, replicatedTo = [] } of guests) {
      if (cluster.isTaken(vmid)) continue;
      const guest = seed(cluster, node, vmid, config);
      for (const target of replicatedTo) addReplication(cluster, guest, target);
    }
  }
}

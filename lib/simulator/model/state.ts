import { z } from "zod";
import { accessSchema } from "../access/state";
import { backupJobSchema } from "../backup/jobs";
import { firewallSchema } from "../firewall/state";
import { hardwareSchema, mappingSchema } from "../hardware/state";

const count = z.number().nonnegative();
const config = z.record(z.string(), z.string());

const vm = z.object({
  /** Absent on a VM. A container is kept in the same way. */
  type: z.literal("lxc").optional(),
  vmid: count,
  node: z.string(),
  config,
  /** Values that are staged and not yet applied. */
  pending: config,
  /** Keys whose removal is staged, and whether it also erases the volume. */
  deletions: z.record(z.string(), z.boolean()),
  snapshots: z.array(z.object({ name: z.string(), config })),
  power: z.enum(["stopped", "running", "paused"]),
  startCount: count,
  pool: z.string().optional(),
  /** The cloud-init settings that the running guest was given. */
  cloudInitImage: config.optional(),
  /** Present on an HA resource: its `state` and other options. */
  ha: config.optional(),
  /** The target of each replication job. */
  replicatedTo: z.array(z.string()).optional(),
});

/** In the oldest state files, a container has nothing but its config. */
const container = vm.extend({
  type: z.literal("lxc").default("lxc").optional(),
  pending: vm.shape.pending.default(() => ({})),
  deletions: vm.shape.deletions.default(() => ({})),
  snapshots: vm.shape.snapshots.default(() => []),
  power: vm.shape.power.default("stopped"),
  startCount: count.default(0),
});

/** What goes with a volume's data when that is moved or restored. */
const contents = z.object({
  mark: z.string(),
  origin: z.string().optional(),
  /** One that a container can mount. */
  hasFileSystem: z.boolean().optional(),
  /** Of the system in a container's root, or in a template. */
  ostype: z.string().optional(),
});

/** A guest's config, and by slot the data that was included. */
const backup = z.object({
  config,
  contents: z.record(z.string(), contents),
  notes: z.string().optional(),
  isProtected: z.boolean().optional(),
});

const volume = z.object({
  storage: z.string(),
  /** Absent on shared storage. */
  node: z.string().optional(),
  /** `vm-100-disk-0`, `100/vm-100-disk-0.raw` or `iso/debian.iso`. */
  name: z.string(),
  /** The name of the template's volume that a linked clone rests on. */
  base: z.string().optional(),
  /** In bytes, as a guest would see it. */
  size: count,
  /** In bytes, where the file is smaller than the disk that it holds. */
  fileSize: count.optional(),
  ctime: count,
  ...contents.shape,
  backup: backup.optional(),
  /** A template that cannot be unpacked. */
  isDamaged: z.boolean().optional(),
  /** Of an uploaded or downloaded file, by algorithm. */
  checksums: config.optional(),
  /** The contents of a small ISO file. */
  base64: z.string().optional(),
});

const storage = z.object({
  id: z.string(),
  /** Each has an entry in `PLUGINS`, which holds all that is particular to it. */
  type: z.enum(["dir", "nfs", "cifs", "btrfs", "lvm", "lvmthin", "zfspool", "rbd", "drbd", "esxi", "pbs"]),
  content: z.array(z.string()),
  shared: z.boolean(),
  /** In bytes, on each node unless shared. */
  capacity: count,
  /** In place of `capacity`, by node. */
  capacityOn: z.record(z.string(), count).optional(),
  /** Absent where every node has it. */
  nodes: z.array(z.string()).optional(),
  /** The nodes where it is enabled, and its pool, volume group or mount is missing. */
  inactiveOn: z.array(z.string()).optional(),
  /** In place of the plugin's default. */
  format: z.enum(["raw", "qcow2", "vmdk"]).optional(),
  sparse: z.boolean().optional(),
  snapshotAsVolumeChain: z.boolean().optional(),
});

const bridge = z.object({
  name: z.string(),
  cidr: z.string().optional(),
  vlanAware: z.boolean().optional(),
  /** 1500 unless stated. */
  mtu: count.optional(),
  /** An Open vSwitch bridge, which always takes tags and trunks. */
  ovs: z.boolean().optional(),
  /** Makes it a VNet of this SDN zone. */
  zone: z.string().optional(),
  /** Defined in `interfaces.d`: it works, and the API does not list it. */
  unlisted: z.boolean().optional(),
});

const node = z.object({
  name: z.string(),
  cpus: count,
  /** In bytes. 1T unless stated. */
  memory: count.optional(),
  /** Whether the others count it as a member. */
  online: z.boolean(),
  /** It has lost power. It stays `online` until the others notice. */
  crashed: z.boolean().optional(),
  address: z.string().optional(),
  bridges: z.array(bridge),
  /** The default devices unless stated. */
  hardware: hardwareSchema.optional(),
});

const token = z.object({
  id: z.string(),
  secret: z.string(),
  /** In seconds since 1970. */
  expire: count.optional(),
  /** Privileges by path. A token without any list has all those of its user, an Administrator. */
  acl: z.record(z.string(), z.array(z.string())).optional(),
});

const credentials = z.object({
  /** With `tokens`, what the accounts start from where `access` is absent. */
  password: z.string(),
  tokens: z.tuple([token], token),
  /** The code that each user with a second factor must give. */
  totp: config.optional(),
});

const task = z.object({
  upid: z.string(),
  node: z.string(),
  type: z.string(),
  id: z.string(),
  user: z.string(),
  pid: count,
  starttime: count,
  endtime: count.optional(),
  /** Absent while it runs. */
  exitstatus: z.string().optional(),
  log: z.array(z.string()),
});

const pool = z.object({ id: z.string(), comment: z.string().optional(), storages: z.array(z.string()) });

/** A request to the HA manager: to migrate to `target`, or else to stop within `timeout` seconds. */
const haCommand = z.object({ vmid: count, target: z.string().optional(), timeout: count.optional() });

/** The HA manager's view of one resource. */
const haService = z.object({
  vmid: count,
  node: z.string(),
  state: z.enum([
    "request_start",
    "started",
    "request_stop",
    "stopped",
    "migrate",
    "fence",
    "recovery",
    "error",
  ]),
  target: z.string().optional(),
  timeout: count.optional(),
  /** Read from the queue, and not yet acted on. */
  command: haCommand.optional(),
  /** The node's result for this state, until the manager has read it. */
  succeeded: z.boolean().optional(),
  running: z.boolean().optional(),
  restarts: count.optional(),
  failedNodes: z.array(z.string()).optional(),
  /** A node to which a migration has failed. Proxmox would try for ever. Here it waits for some change. */
  unreachable: z.string().optional(),
  /** Rounds spent in this state on a node that is lost. */
  waited: count.optional(),
});

const haRule = z.object({ id: z.string(), vmids: z.array(count), options: config });

const ha = z.object({
  services: z.array(haService),
  commands: z.array(haCommand),
  rules: z.array(haRule),
  /** Of version 8: the options of each, by name. */
  groups: z.record(z.string(), config).optional(),
});

/** Everything that outlives the process. */
export const stateSchema = z.object({
  /** Random, and what the nodes' fingerprints derive from. Absent in the oldest state files. */
  identity: z.string().optional(),
  name: z.string().default("simulator"),
  /** In a copy of a cluster: what that answered to `GET /version`. */
  proxmox: z.object({ release: z.string(), version: z.string(), repoid: z.string() }).optional(),
  /** Those beside `pam` and `pve`, at which nobody can log in. */
  realms: z.array(z.string()).optional(),
  nodes: z.array(node).min(1),
  storages: z.array(storage),
  volumes: z.array(volume),
  vms: z.array(vm),
  containers: z.array(container).default([]),
  /** The index of container templates. Absent where it is the default one. */
  appliances: z.array(config).optional(),
  pools: z.array(pool),
  mappings: z.array(mappingSchema),
  /** The names of custom CPU models, without `custom-`. Absent in older state files. */
  cpuModels: z.array(z.string()).optional(),
  ha: ha.default(() => ({ services: [], commands: [], rules: [] })),
  /** Sizes in bytes, by `/dev` path. */
  hostDisks: z.record(z.string(), count),
  /** The datacenter's options. */
  options: config,
  quorate: z.boolean(),
  credentials,
  access: accessSchema.optional(),
  firewall: firewallSchema.optional(),
  backupJobs: z.array(backupJobSchema).optional(),
  tasks: z.array(task),
});

export type State = z.infer<typeof stateSchema>;
export type Config = z.infer<typeof config>;
export type Vm = z.infer<typeof vm>;
export type Container = Vm;
export type Contents = z.infer<typeof contents>;
export type Backup = z.infer<typeof backup>;
export type Volume = z.infer<typeof volume>;
export type Storage = z.infer<typeof storage>;
export type Bridge = z.infer<typeof bridge>;
export type ClusterNode = z.infer<typeof node>;
export type Credentials = z.infer<typeof credentials>;
export type TaskRecord = z.infer<typeof task>;
export type Pool = z.infer<typeof pool>;
export type HaCommand = z.infer<typeof haCommand>;
export type HaService = z.infer<typeof haService>;
export type HaRule = z.infer<typeof haRule>;

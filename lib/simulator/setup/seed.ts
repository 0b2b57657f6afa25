import { fail } from "../errors";
import type { Cluster } from "../model/cluster";
import type { Config, Vm, Volume } from "../model/state";
import { isOnNode } from "../model/storages";
import { noLog } from "../model/tasks";
import { splitVolid } from "../model/volume-name";
import type { Shape } from "../schema/field";
import { Params } from "../schema/params";
import { GIB, KIB, MIB, parseSize } from "../schema/size";
import { STORED_OPTIONS } from "../schema/vm-options";
import { Allocation } from "../vm/allocate";
import { customModelOf } from "../vm/cpu";
import { buildConfig } from "../vm/create";
import {
  isCloudInit,
  isHostPath,
  newCloudInitStorage,
  newDiskRequest,
  volumesOf,
  type Drive,
} from "../vm/drive";
import { normalizeOptions } from "../vm/normalize";

/** A VM's options, in Proxmox's own words. */
export type VmOptions = Readonly<Record<string, string | number | boolean>>;

export function bytesOf(size: string | number): number {
  return typeof size === "number" ? size : (parseSize(size) ?? fail(`'${size}' is not a size such as 10G`));
}

export function checkOptions(cluster: Cluster, shape: Shape, options: VmOptions): Config {
  return new Params(shape, new Map(Object.entries(options)), cluster.release).pick(shape);
}

/** Three clusters of 64 KiB, and a table entry of 8 bytes for each 512 MiB. */
const emptyQcow2Bytes = (size: number): number => 3 * 64 * KIB + 8 * Math.ceil(size / (512 * MIB));

/** Makes a volume exist, unless it already does or its storage is not on that node. */
export function seedFile(
  cluster: Cluster,
  node: string,
  volid: string,
  size: number,
  traits: Pick<Volume, "ostype" | "isDamaged"> = {},
): void {
  const parts = splitVolid(volid);
  if (!parts || !isOnNode(cluster.storages.get(parts.storage), node)) return;
  const store = cluster.storages.on(node, parts.storage);
  const { name, base, content, format } = store.parse(parts.volname);
  const fileSize = content === "import" && format === "qcow2" ? emptyQcow2Bytes(size) : undefined;
  if (!store.find(name)) store.create({ ...traits, name, base, size, fileSize });
}

/** Makes what a drive names exist, at the size that it states. */
export function seedDrive(cluster: Cluster, node: string, drive: Drive): void {
  const size = parseSize(drive.size);
  if (!isHostPath(drive)) seedFile(cluster, node, drive.file, size ?? (isCloudInit(drive) ? 4 * MIB : GIB));
  else if (size !== undefined) cluster.hostDisks[drive.file] = size;
}

export function seedCpuModel(cluster: Cluster, config: Config): void {
  const model = customModelOf(config);
  if (model) cluster.cpuModels.add(model);
}

/** As create would, but at once, as root, and making any volume that the options name. */
export function seedVm(cluster: Cluster, node: string, vmid: number, given: VmOptions): Vm {
  const options = normalizeOptions(cluster, checkOptions(cluster, STORED_OPTIONS, given));
  const vm = cluster.addVm(cluster.node(node).name, vmid, {});
  const allocation = new Allocation(cluster, vm, noLog);
  try {
    for (const [, drive] of volumesOf(options)) {
      if (!newDiskRequest(drive) && !newCloudInitStorage(drive)) seedDrive(cluster, node, drive);
    }
    vm.config = cluster.storages.locks.bypassing(() => buildConfig(cluster, options, allocation));
    seedCpuModel(cluster, options);
    return vm;
  } catch (error) {
    allocation.undo();
    cluster.vms.delete(vmid);
    throw error;
  }
}

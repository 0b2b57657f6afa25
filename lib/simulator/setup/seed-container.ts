import { writeConfig } from "../container/config";
import { mountsAndUnusedOf, printMount, type Mount } from "../container/mount";
import { nicsOf, printNic } from "../container/nic";
import { MountAllocation } from "../container/volumes";
import type { Cluster } from "../model/cluster";
import type { Config, Container } from "../model/state";
import { isOnNode } from "../model/storages";
import { noLog } from "../model/tasks";
import { mapValues } from "../records";
import { textOf } from "../schema/params";
import { isHostPath, newDiskRequest } from "../vm/drive";
import { seedDrive, type VmOptions } from "./seed";

/** Makes what a mount names exist, with a file system, and with a system if it is the root. */
export function seedMount(
  cluster: Cluster,
  node: string,
  slot: string,
  mount: Mount,
  { ostype }: Config,
): void {
  if (isHostPath(mount)) return;
  seedDrive(cluster, node, mount);
  const storage = cluster.storages.get(mount.file.replace(/:.*/, ""));
  const volume = isOnNode(storage, node) ? cluster.storages.locate(node, mount.file)?.volume : undefined;
  if (!volume) return;
  volume.hasFileSystem = true;
  if (slot === "rootfs") volume.ostype ??= ostype ?? "debian";
}

/** At once and unchecked, so it need not even have a root. `storage:size` allocates, and a named volume is made. */
export function seedContainer(cluster: Cluster, node: string, vmid: number, given: VmOptions): Container {
  const config: Config = { arch: "amd64", ostype: "debian", ...mapValues(given, textOf) };
  const container = cluster.addContainer(cluster.node(node).name, vmid, config);
  const allocation = new MountAllocation(cluster, container, noLog);
  try {
    for (const [slot, asked] of mountsAndUnusedOf(config)) {
      const mount = cluster.storages.locks.bypassing(() => allocation.resolve(asked));
      if (newDiskRequest(asked)) config[slot] = printMount(slot, mount);
      seedMount(cluster, node, slot, mount, config);
    }
    for (const [slot, nic] of nicsOf(config)) config[slot] = printNic(cluster, nic);
    writeConfig(container);
    return container;
  } catch (error) {
    allocation.undo();
    cluster.containers.delete(vmid);
    throw error;
  }
}

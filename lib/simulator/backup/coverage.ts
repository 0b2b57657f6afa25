import { mountsOf } from "../container/mount";
import { fail } from "../errors";
import type { Cluster } from "../model/cluster";
import type { Config } from "../model/state";
import { splitList } from "../schema/field";
import { drivesOf, isCdrom, isCloudInit } from "../vm/drive";
import type { BackupJob } from "./jobs";

interface CoveredVolume {
  readonly key: string;
  readonly name: string;
  readonly included: boolean;
  readonly reason: string;
}

/** The ids that a job names, with those that no guest has. */
export function guestsOf(cluster: Cluster, { options }: Pick<BackupJob, "options">): number[] {
  const { pool, vmid, all, exclude = "", node } = options;
  const guests = new Map([...cluster.vms, ...cluster.containers]);
  if (pool && !cluster.pools.has(pool)) fail(`pool '${pool}' does not exist`);
  const isSelected = (id: number): boolean =>
    pool ? guests.get(id)?.pool === pool : all === "1" && !splitList(exclude).includes(String(id));
  const ids = vmid && !pool ? splitList(vmid).map(Number) : [...guests.keys()].filter(isSelected);
  return ids.filter((id) => !node || (guests.get(id)?.node ?? node) === node).toSorted((a, b) => a - b);
}

function disksOfVm(config: Config): CoveredVolume[] {
  return drivesOf(config)
    .filter(([, drive]) => !isCdrom(drive) && !isCloudInit(drive))
    .map(([key, { file: name, backup }]) =>
      key === "efidisk0" && config.bios !== "ovmf"
        ? { key, name, included: false, reason: "efidisk but no OVMF BIOS" }
        : { key, name, included: backup !== "0", reason: backup === "0" ? "backup=no" : "backup=yes" },
    );
}

function mountsOfContainer(config: Config): CoveredVolume[] {
  return mountsOf(config).map(([key, { file: name, backup }]) => {
    if (key === "rootfs") return { key, name, included: true, reason: "rootfs" };
    if (name.startsWith("/")) return { key, name, included: false, reason: "not a volume" };
    return { key, name, included: backup === "1", reason: backup === "1" ? "enabled" : "disabled" };
  });
}

/** A guest and which of its volumes a backup takes, as a node of the web interface's tree. */
export function coverageOf(cluster: Cluster, vmid: number): object {
  const vm = cluster.vms.get(vmid);
  const config = (vm ?? cluster.containers.get(vmid))?.config;
  if (!config) return { id: vmid, type: "unknown", leaf: 1 };
  const children = (vm ? disksOfVm(config) : mountsOfContainer(config)).map(
    ({ key, name, included, reason }) => ({
      id: `${vmid}:${key}`,
      name,
      included: Number(included),
      reason,
      leaf: 1,
    }),
  );
  const name = (vm ? config.name : config.hostname) ?? null;
  return { id: vmid, type: vm ? "qemu" : "lxc", name, children, leaf: Number(children.length === 0) };
}

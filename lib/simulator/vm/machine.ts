import { VERSIONS, type Cluster } from "../model/cluster";
import type { Config } from "../model/state";
import { printProperties, readProperties } from "../schema/property-string";
import { MACHINE } from "../schema/vm-options";

/** The versioned machine type that QEMU would run. */
export function machineTypeOf(cluster: Cluster, config: Config): string {
  const { type = "pc" } = readProperties(MACHINE, config.machine);
  const newest = VERSIONS[cluster.release].qemu.replace(/\.\d+$/, "");
  if (type === "pc") return `pc-i440fx-${newest}`;
  return type === "q35" ? `pc-q35-${newest}` : type;
}

/** Whether the machine version is `major.minor` or later. */
export function isMachineAtLeast(cluster: Cluster, config: Config, major: number, minor = 0): boolean {
  const [, hasMajor, hasMinor] = /-(\d+)\.(\d+)/.exec(machineTypeOf(cluster, config)) ?? [];
  return Number(hasMajor) === major ? Number(hasMinor) >= minor : Number(hasMajor) > major;
}

/** Windows takes a new machine version for new hardware, so Proxmox pins the current one. */
export function pinnedMachine(cluster: Cluster, config: Config): string {
  const { type: _unpinned, ...options } = readProperties(MACHINE, config.machine);
  return printProperties(machineTypeOf(cluster, config), options);
}

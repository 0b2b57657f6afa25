import { fail } from "../errors";
import { VERSIONS, type Cluster } from "../model/cluster";
import type { Config } from "../model/state";
import type { Architecture } from "../schema/cpu-models";
import { words, type Release } from "../schema/field";
import { printProperties, readProperties } from "../schema/property-string";
import { MACHINE, VGA } from "../schema/vm-options";

const COMMON_VERSIONS = "9.2 9.1 9.0 8.2 8.1 8.0 7.2 7.1 7.0 6.2 6.1 6.0 5.2 5.1 5.0";

/** The machine versions that each release's QEMU can run, newest first. */
export const MACHINE_VERSIONS: Readonly<Record<Release, readonly string[]>> = {
  8: words(`${COMMON_VERSIONS} 4.2 4.1 4.0 3.1 3.0 2.12 2.11 2.10 2.9 2.8 2.7 2.6 2.5 2.4`),
  9: words(`11.1 11.0 10.2 10.1 10.0 ${COMMON_VERSIONS}`),
};

/** The highest `+pveN` of the versions that have one. */
const REVISIONS: Readonly<Record<string, number>> = { "4.1": 2, "9.2": 1, "10.0": 1, "11.0": 2 };

export const highestRevisionOf = (version: string): number => REVISIONS[version] ?? 0;

export const architectureOf = ({ arch }: Config): Architecture => (arch === "aarch64" ? arch : "x86_64");

/** The versioned machine type that QEMU would run. */
export function machineTypeOf(cluster: Cluster, config: Config): string {
  const { type = config.arch === "aarch64" ? "virt" : "pc" } = readProperties(MACHINE, config.machine);
  const newest = VERSIONS[cluster.release].qemu.replace(/\.\d+$/, "");
  if (type === "pc") return `pc-i440fx-${newest}`;
  if (type === "virt") return `virt-${newest}`;
  return type === "q35" ? `pc-q35-${newest}` : type;
}

export const machineWithRevision = (cluster: Cluster, config: Config): string =>
  machineTypeOf(cluster, config).replace(/(?<!\+pve\d+|\.pxe)$/, "+pve0");

export const isQ35 = (config: Config): boolean =>
  readProperties(MACHINE, config.machine).type?.includes("q35") ?? false;

export const machineVersionOf = (cluster: Cluster, config: Config): string =>
  /-(\d+\.\d+)/.exec(machineTypeOf(cluster, config))?.[1] ?? "";

export function isVersionAtLeast(version: string, least: string): boolean {
  return version.localeCompare(least, "en", { numeric: true }) >= 0;
}

export const isMachineAtLeast = (cluster: Cluster, config: Config, least: string): boolean =>
  isVersionAtLeast(machineVersionOf(cluster, config), least);

/** Windows takes a new machine version for new hardware, so Proxmox pins the current one. */
export function pinnedMachine(cluster: Cluster, config: Config): string {
  const { type: _unpinned, ...options } = readProperties(MACHINE, config.machine);
  return printProperties(machineTypeOf(cluster, config), options);
}

/** Checked by create, update and start alike, as is the clipboard. */
export function checkIommu(config: Config): void {
  const { viommu, "aw-bits": bits } = readProperties(MACHINE, config.machine);
  if (viommu === "intel" && !isQ35(config)) fail("to use Intel vIOMMU please set the machine type to q35");
  if (viommu === "intel" && bits && bits !== "39" && bits !== "48")
    fail("Intel vIOMMU supports only 39 or 48 bits as address width");
  if (bits && !viommu) fail("cannot set aw-bits if no vIOMMU is configured");
}

export function checkClipboard(config: Config): void {
  const { type = "std", clipboard } = readProperties(VGA, config.vga);
  if (clipboard && /^(none|serial)/.test(type)) fail(`vga type ${type} is not compatible with VNC clipboard`);
}

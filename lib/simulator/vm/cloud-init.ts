import { createHash } from "node:crypto";
import ipaddr from "ipaddr.js";
import type { Cluster } from "../model/cluster";
import type { Config, Vm } from "../model/state";
import { omit } from "../records";
import { splitList, words } from "../schema/field";
import { percentDecode } from "../schema/formats";
import { readProperties, type Properties } from "../schema/property-string";
import { CICUSTOM, IPCONFIG } from "../schema/vm-options";
import { allocateCloudInit } from "./allocate";
import { entriesOf, isRunning, PASSWORD_MASK, type PendingRow } from "./config";
import { drivesOf, isCloudInit, type Drive } from "./drive";
import { parseNic } from "./nic";

export const CLOUD_INIT_KEYS = words(
  "cicustom cipassword citype ciupgrade ciuser nameserver searchdomain sshkeys",
);

export const cloudInitDriveOf = (config: Config): Drive | undefined =>
  drivesOf(config).find(([, drive]) => isCloudInit(drive))?.[1];

export const ipconfigOf = (config: Config, nicSlot: string): Properties =>
  readProperties(IPCONFIG, config[nicSlot.replace("net", "ipconfig")]);

/** The cloud-init volume holds nothing of its own, so Proxmox makes it again wherever it is missing. */
export function restoreCloudInitVolume(cluster: Cluster, vm: Vm): void {
  const drive = cloudInitDriveOf(vm.config);
  const location = drive && cluster.storages.locate(vm.node, drive.file);
  if (location?.owner === vm.vmid && !location.volume)
    allocateCloudInit(location.store, vm.vmid, location.format);
}

export function buildCloudInitImage(cluster: Cluster, vm: Vm): void {
  if (!cloudInitDriveOf(vm.config)) return;
  for (const snippet of Object.values(readProperties(CICUSTOM, vm.config.cicustom))) {
    cluster.storages.existing(vm.node, snippet);
  }
  restoreCloudInitVolume(cluster, vm);
  vm.cloudInitImage = omit(vm.config, (key) => !CLOUD_INIT_KEYS.includes(key));
}

/** Each setting, and how it differs from the image that the guest has. A new password is not tracked. */
export function cloudInitRows(vm: Vm): PendingRow[] {
  const image = (isRunning(vm) && vm.cloudInitImage) || vm.config;
  return CLOUD_INIT_KEYS.flatMap((key): PendingRow[] => {
    const wanted = vm.config[key];
    const value = image[key];
    if (key === "cipassword") return wanted ? [{ key, value: PASSWORD_MASK }] : [];
    if (wanted === value) return value && value !== "0" ? [{ key, value }] : [];
    return [wanted === undefined ? { key, value, delete: 1 } : { key, value, pending: wanted }];
  });
}

const asText = (lines: readonly string[]): string => lines.map((line) => `${line}\n`).join("");

function userData({ vmid, config }: Vm): string {
  const name = config.name ?? `VM${vmid}`;
  const [domain] = splitList(config.searchdomain ?? "");
  const keys = percentDecode(config.sshkeys ?? "")
    .split("\n")
    .map((key) => key.trim())
    .filter(Boolean);
  return asText([
    "#cloud-config",
    `hostname: ${name.replace(/\..*/, "")}`,
    "manage_etc_hosts: true",
    `fqdn: ${domain && !name.includes(".") ? `${name}.${domain}` : name}`,
    ...(config.ciuser ? [`user: ${config.ciuser}`] : []),
    ...(config.cipassword ? [`password: ${config.cipassword}`] : []),
    ...(keys.length > 0 ? ["ssh_authorized_keys:", ...keys.map((key) => `  - ${key}`)] : []),
    "chpasswd:",
    "  expire: False",
    ...(config.ciuser === "root" ? [] : ["users:", "  - default"]),
    ...(config.ciupgrade === "0" ? [] : ["package_upgrade: true"]),
  ]);
}

function subnetLines({ ip, gw, ip6, gw6 }: Properties): string[] {
  const lines: string[] = [];
  if (ip === "dhcp") lines.push("- type: dhcp4");
  if (ip?.includes("/")) {
    const [address, prefix] = ipaddr.IPv4.parseCIDR(ip);
    const netmask = ipaddr.IPv4.subnetMaskFromPrefixLength(prefix);
    lines.push("- type: static", `  address: '${address.toString()}'`, `  netmask: '${netmask.toString()}'`);
    if (gw) lines.push(`  gateway: '${gw}'`);
  }
  if (ip6 === "dhcp") lines.push("- type: dhcp6");
  if (ip6 === "auto") lines.push("- type: ipv6_slaac");
  if (ip6?.includes("/")) {
    lines.push("- type: static6", `  address: '${ip6}'`);
    if (gw6) lines.push(`  gateway: '${gw6}'`);
  }
  return lines;
}

const yamlEntry = (type: string, lines: readonly string[]): string[] =>
  lines.length > 0 ? [`    - type: ${type}`, ...lines.map((line) => `      ${line}`)] : [];

const yamlList = (title: string, values = ""): string[] =>
  values ? [`${title}:`, ...splitList(values).map((value) => `- '${value}'`)] : [];

function networkData({ config }: Vm): string {
  const interfaces = entriesOf(config, "net").flatMap(([slot, value]) => {
    const subnets = subnetLines(ipconfigOf(config, slot));
    if (subnets.length === 0) return [];
    const mac = parseNic(value).macaddr?.toLowerCase();
    return yamlEntry("physical", [
      `name: ${slot.replace("net", "eth")}`,
      `mac_address: '${mac}'`,
      "subnets:",
      ...subnets,
    ]);
  });
  const dns = [...yamlList("address", config.nameserver), ...yamlList("search", config.searchdomain)];
  return asText(["version: 1", "config:", ...interfaces, ...yamlEntry("nameserver", dns)]);
}

export function dumpCloudInit(vm: Vm, type: string): string {
  if (type === "user") return userData(vm);
  if (type === "network") return networkData(vm);
  return `instance-id: ${createHash("sha1").update(userData(vm)).update(networkData(vm)).digest("hex")}\n`;
}

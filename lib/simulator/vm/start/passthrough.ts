import { fail, withContext } from "../../errors";
import { hardwareOf } from "../../hardware/devices";
import { checkEntry } from "../../hardware/mapping-checks";
import { entriesOn } from "../../hardware/mappings";
import type { Cluster } from "../../model/cluster";
import type { ClusterNode, Config, Vm } from "../../model/state";
import { readProperties, type Properties } from "../../schema/property-string";
import { HOSTPCI } from "../../schema/vm-options";
import { entriesOf, isRunning } from "../config";
import { mappedDevicesOf } from "../mapped-devices";

type Starter = Pick<Vm, "node" | "vmid" | "config">;

/** Only a start compares a mapping with the node's hardware. */
export function checkMappings(cluster: Cluster, host: ClusterNode, config: Config): void {
  for (const { kind, id } of mappedDevicesOf(config)) {
    const mapping = cluster.mappings.find(kind, id);
    const entries = entriesOn(mapping, host.name);
    if (!mapping || entries.length === 0) fail(`${kind.toUpperCase()} device mapping not found for '${id}'`);
    if (kind === "usb" && entries.length > 1) fail("More than one USB mapping per host not supported");
    const subject = kind === "pci" ? "PCI device mapping" : "USB Mapping";
    for (const entry of entries)
      withContext(`${subject} invalid (hardware probably changed): `, () => checkEntry(host, mapping, entry));
  }
}

/** The sets of functions that could serve one `hostpci` entry. A path without a function stands for all of them. */
function alternativesOf(cluster: Cluster, node: string, { host, mapping = "" }: Properties): string[][] {
  const lists = host
    ? [host]
    : entriesOn(cluster.mappings.find("pci", mapping), node).map(({ path }) => path ?? "");
  const present = hardwareOf(cluster.node(node)).pci.map(({ path }) => path);
  return lists.map((list) =>
    list.split(";").flatMap((given) => {
      const path = given.replace(/^(?=\w\w:\w\w(\.|$))/, "0000:");
      const functions = present.filter((candidate) => candidate.startsWith(path));
      return functions.length > 0 ? functions : [path];
    }),
  );
}

/** For each entry, the first alternative that is free. A mediated device can be shared, and so takes nothing. */
export function choosePciDevices(cluster: Cluster, { node, vmid, config }: Starter): string[] {
  const chosen: string[] = [];
  const obstacleTo = (path: string): string[] => {
    if (chosen.includes(path)) return [`device '${path}' assigned more than once`];
    const holder = cluster.findVm(node, cluster.pciUsers.get(`${node}/${path}`) ?? vmid);
    const isHeld =
      holder && holder.vmid !== vmid && isRunning(holder) && entriesOf(holder.config, "hostpci").length > 0;
    return isHeld ? [`PCI device '${path}' already in use by VMID '${holder.vmid}'`] : [];
  };
  for (const [key, value] of entriesOf(config, "hostpci")) {
    const device = readProperties(HOSTPCI, value);
    if (device.mdev) continue;
    const alternatives = alternativesOf(cluster, node, device);
    const free = alternatives.find((paths) => paths.flatMap(obstacleTo).length === 0);
    const [obstacle] = alternatives.length === 1 ? alternatives.flat().flatMap(obstacleTo) : [];
    chosen.push(...(free ?? fail(obstacle ?? `could not find a free device for '${key}'`)));
  }
  return chosen;
}

export function reservePciDevices(cluster: Cluster, vm: Starter): void {
  const chosen = choosePciDevices(cluster, vm);
  for (const [device, vmid] of cluster.pciUsers) if (vmid === vm.vmid) cluster.pciUsers.delete(device);
  for (const path of chosen) cluster.pciUsers.set(`${vm.node}/${path}`, vm.vmid);
}

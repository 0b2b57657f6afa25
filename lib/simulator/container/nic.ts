import { fail } from "../errors";
import type { Cluster } from "../model/cluster";
import type { ClusterNode, Config } from "../model/state";
import { CONTAINER_NET } from "../schema/container-options";
import { printProperties, readProperties, type Properties } from "../schema/property-string";
import { entriesOf } from "../vm/config";
import { bridgeOn, DEFAULT_MTU, randomMac } from "../vm/nic";

export const parseNic = (value: string): Properties => readProperties(CONTAINER_NET, value);

export const nicsOf = (config: Config): [string, Properties][] =>
  entriesOf(config, "net").map(([slot, value]) => [slot, parseNic(value)]);

/** A NIC without a MAC gets a new one, on updates too. */
export function printNic(cluster: Cluster, { name, ...options }: Properties): string {
  const hwaddr = options.hwaddr ?? randomMac(cluster);
  return printProperties(`name=${name}`, { ...options, hwaddr, type: "veth" });
}

export function renewMacs(cluster: Cluster, config: Config): void {
  for (const [slot, nic] of nicsOf(config))
    config[slot] = printNic(cluster, { ...nic, hwaddr: randomMac(cluster) });
}

/** Fails for a missing bridge too, since Proxmox reads its MTU. */
export function checkMtu(host: ClusterNode, slot: string, { bridge = "", mtu }: Properties): void {
  const { mtu: most = DEFAULT_MTU } = bridgeOn(host, bridge) ?? fail(`bridge '${bridge}' does not exist`);
  if (Number(mtu) > most) fail(`${slot}: MTU size '${mtu}' is bigger than bridge MTU '${most}'`);
}

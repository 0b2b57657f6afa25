import { randomBytes } from "node:crypto";
import type { Cluster } from "../model/cluster";
import type { Bridge, ClusterNode } from "../model/state";
import { printProperties, readProperties, type Properties } from "../schema/property-string";
import { NET } from "../schema/vm-options";

export const DEFAULT_MAC_PREFIX = "BC:24:11";

export const isNicSlot = (key: string): boolean => /^net\d+$/.test(key);
export const parseNic = (value: string): Properties => readProperties(NET, value);

export function randomMac(cluster: Cluster): string {
  const prefix = (cluster.options.mac_prefix ?? DEFAULT_MAC_PREFIX).split(":").filter(Boolean);
  const rest = [...randomBytes(6 - prefix.length)].map((byte) => byte.toString(16).padStart(2, "0"));
  return [...prefix, ...rest].join(":").toUpperCase();
}

/** A NIC without a MAC gets a new one, on updates too. */
export function printNic(cluster: Cluster, { model, macaddr, ...options }: Properties): string {
  return printProperties(`${model}=${macaddr ?? randomMac(cluster)}`, options);
}

export const DEFAULT_MTU = 1500;
const LEAST_MTU = 576;
const HIGHEST_VLAN = 4095;

export const bridgeOn = ({ bridges }: ClusterNode, name: string | undefined): Bridge | undefined =>
  bridges.find((bridge) => bridge.name === name);

/** Where its privileges are granted. */
export const bridgePath = ({ name, zone = "localnetwork" }: Bridge): string => `/sdn/zones/${zone}/${name}`;

/** Each VLAN that a NIC is tagged with or trunks. */
export function vlansOf({ tag, trunks }: Properties): number[] {
  const ranges = [...(tag ? [tag] : []), ...(trunks?.split(";") ?? [])];
  return ranges.flatMap((range) => {
    const [first = 0, last = first] = range.split("-").map(Number);
    return Array.from({ length: Math.min(last, HIGHEST_VLAN) - first + 1 }, (_, index) => first + index);
  });
}

/** What Proxmox finds before it asks QEMU. It looks at the bridge only for a VirtIO NIC. */
export function mtuProblem(host: ClusterNode, slot: string, nic: Properties): string | undefined {
  if (nic.model !== "virtio" || !nic.bridge) return undefined;
  const bridge = bridgeOn(host, nic.bridge);
  if (!bridge) return `bridge '${nic.bridge}' does not exist`;
  const { mtu: most = DEFAULT_MTU } = bridge;
  const mtu = Number(nic.mtu ?? 1);
  if (mtu > most) {
    const advice =
      "adjust the MTU for the network device in the VM configuration, while ensuring that the bridge is configured as desired.";
    return `netdev ${slot}: MTU '${mtu}' is bigger than the bridge MTU '${most}' - ${advice}`;
  }
  // 1 stands for the bridge's own.
  if (mtu === 1 || mtu >= LEAST_MTU) return undefined;
  return `netdev ${slot}: MTU '${mtu}' is smaller than the IP minimum MTU '${LEAST_MTU}'`;
}

/** What goes wrong when the NIC is plugged into its bridge. */
export function plugProblem(host: ClusterNode, nic: Properties): string | undefined {
  if (!nic.bridge) return undefined;
  const bridge = bridgeOn(host, nic.bridge);
  if (!bridge) return `bridge '${nic.bridge}' does not exist`;
  if (bridge.vlanAware || bridge.ovs) return undefined;
  if (bridge.zone && (nic.tag || nic.trunks)) return `vm vlans are not allowed on vnet ${bridge.name}`;
  return nic.trunks && "vlan aware feature need to be enabled to use trunks";
}

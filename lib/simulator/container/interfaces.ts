import ipaddr from "ipaddr.js";
import type { Cluster } from "../model/cluster";
import type { Container } from "../model/state";
import type { Properties } from "../schema/property-string";
import { leases } from "../vm/agent";
import { isRunning } from "../vm/config";
import { nicsOf } from "./nic";

function linkLocal(mac: string): string {
  const [first = 0, ...rest] = mac.split(":").map((byte) => Number.parseInt(byte, 16));
  const bytes = [0xfe, 0x80, 0, 0, 0, 0, 0, 0, first ^ 2, ...rest.toSpliced(2, 0, 0xff, 0xfe)];
  return `${ipaddr.fromByteArray(bytes).toString()}/64`;
}

/** `inet` and `inet6` hold only the last address of their family, which for IPv6 is the link-local one. */
function describe(name: string | undefined, mac: string | undefined, cidrs: readonly string[]): object {
  const familyOf = (cidr: string): string => (cidr.includes(":") ? "inet6" : "inet");
  const addresses = cidrs.map((cidr) => {
    const [address, prefix] = cidr.split("/");
    return { "ip-address": address, "ip-address-type": familyOf(cidr), prefix };
  });
  return {
    name,
    hwaddr: mac,
    "hardware-address": mac,
    "ip-addresses": addresses,
    ...Object.fromEntries(cidrs.map((cidr) => [familyOf(cidr), cidr])),
  };
}

/** A NIC stays down if it has no settings, or if Proxmox does not set the system up. */
function addressesOf({ vmid, config }: Container, slot: string, nic: Properties): string[] {
  const { ip, ip6, hwaddr } = nic;
  if ((!ip && !ip6) || (config.ostype === "unmanaged" && nic["host-managed"] !== "1")) return [];
  const isPlugged = nic.link_down !== "1";
  const lease = isPlugged ? leases(vmid, Number(slot.replace("net", ""))) : undefined;
  const cidrs = [
    ip === "dhcp" ? lease?.ipv4 : ip,
    ip6 === "dhcp" || ip6 === "auto" ? lease?.ipv6 : ip6,
    isPlugged && hwaddr ? linkLocal(hwaddr) : undefined,
  ];
  return cidrs.flatMap((cidr) => (cidr?.includes("/") ? [cidr] : []));
}

/** Nothing for a container that does not run, or does not exist. */
export function interfacesOf(cluster: Cluster, node: string, vmid: number): object[] | undefined {
  const container = cluster.containers.get(vmid);
  if (container?.node !== node || !isRunning(container)) return undefined;
  const stated = cluster.guests
    .of(vmid)
    .interfaces?.filter(({ name }) => name !== "lo")
    .map(({ name, "hardware-address": mac, "ip-addresses": addresses = [] }) =>
      describe(
        name,
        mac,
        addresses.map((address) => `${address["ip-address"]}/${address.prefix}`),
      ),
    );
  const configured = nicsOf(container.config).map(([slot, nic]) =>
    describe(nic.name, nic.hwaddr?.toLowerCase(), addressesOf(container, slot, nic)),
  );
  return [describe("lo", "00:00:00:00:00:00", ["127.0.0.1/8", "::1/128"]), ...(stated ?? configured)];
}

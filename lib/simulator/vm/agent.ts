import { fail } from "../errors";
import type { Cluster } from "../model/cluster";
import type { GuestAddress, GuestInterface } from "../model/guests";
import type { Vm } from "../model/state";
import { cloudInitDriveOf, ipconfigOf } from "./cloud-init";
import { entriesOf, hasAgent, isRunning } from "./config";
import { disksOf } from "./drive";
import { parseNic } from "./nic";

function address(cidr: string): GuestAddress {
  const [ip = "", prefix] = cidr.split("/");
  return { "ip-address": ip, "ip-address-type": ip.includes(":") ? "ipv6" : "ipv4", prefix: Number(prefix) };
}

const LOOPBACK: GuestInterface = {
  name: "lo",
  "hardware-address": "00:00:00:00:00:00",
  "ip-addresses": [address("127.0.0.1/8")],
};

/** Leases come from documentation ranges, and stay the same for a NIC. */
export function leases(vmid: number, index: number): { ipv4: string; ipv6: string } {
  const network = index % 2 === 0 ? "198.51.100" : "203.0.113";
  const host = ((vmid + 100 * Math.floor(index / 2)) % 253) + 2;
  return {
    ipv4: `${network}.${host}/24`,
    ipv6: `2001:db8:${index + 1}::${(vmid % 0x10000).toString(16)}/64`,
  };
}

function configuredInterfaces({ vmid, config }: Vm): GuestInterface[] {
  // Under cloud-init, a NIC without an `ipconfig` gets no address at all.
  const unconfigured = cloudInitDriveOf(config) ? undefined : "dhcp";
  return entriesOf(config, "net").map(([slot, value]) => {
    const index = Number(slot.replace("net", ""));
    const { ip = unconfigured, gw, ip6 } = ipconfigOf(config, slot);
    const lease = leases(vmid, index);
    const cidrs = [
      ip === "dhcp" && !gw ? lease.ipv4 : ip,
      ip6 === "dhcp" || ip6 === "auto" ? lease.ipv6 : ip6,
    ];
    const addresses = cidrs.flatMap((cidr) => (cidr?.includes("/") ? [address(cidr)] : []));
    return {
      name: `eth${index}`,
      "hardware-address": parseNic(value).macaddr?.toLowerCase(),
      ...(addresses.length > 0 && { "ip-addresses": addresses }),
    };
  });
}

function hasBooted(cluster: Cluster, vm: Vm): boolean {
  const { bootsOnlyFrom } = cluster.guests.of(vm.vmid);
  return (
    bootsOnlyFrom === undefined ||
    disksOf(vm.config).some(
      ([, { file }]) => cluster.storages.locate(vm.node, file)?.volume?.mark === bootsOnlyFrom,
    )
  );
}

export function agentAnswers(cluster: Cluster, vm: Vm): boolean {
  return (
    hasAgent(vm.config) &&
    vm.power === "running" &&
    cluster.guests.of(vm.vmid).agent &&
    hasBooted(cluster, vm)
  );
}

export function assertAgentAnswers(cluster: Cluster, vm: Vm): void {
  if (vm.config.agent === undefined) fail("No QEMU guest agent configured");
  if (!isRunning(vm)) fail(`VM ${vm.vmid} is not running`);
  if (!agentAnswers(cluster, vm)) fail("QEMU guest agent is not running");
}

export function guestInterfaces(cluster: Cluster, vm: Vm): GuestInterface[] {
  const interfaces = cluster.guests.of(vm.vmid).interfaces ?? configuredInterfaces(vm);
  return [LOOPBACK, ...interfaces.filter(({ name }) => name !== LOOPBACK.name)];
}

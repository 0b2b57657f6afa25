import { fail } from "../errors";
import type { Cluster } from "../model/cluster";
import { flag } from "../schema/field";
import { readProperties, type Properties } from "../schema/property-string";
import { parseNic } from "../vm/nic";
import { linkLocalOf } from "./addresses";
import { parseMatches } from "./macros";
import { completePacket, coversTraffic, isInSet, matches, type Packet, type WholePacket } from "./matching";
import { findSet, type Scope } from "./references";
import { inspectRule, type RulePlace } from "./rule-checks";
import type { Rule } from "./state";

export interface Verdict {
  readonly accepted: boolean;
  /** `ACCEPT`, `DROP` or `REJECT`. */
  readonly action: string;
  /** What decided, such as `rule 2`, `rule 0 of group web` or `policy`. */
  readonly reason: string;
}

const verdict = (action: string, reason: string): Verdict => ({
  accepted: action === "ACCEPT",
  action,
  reason,
});

const DHCP = { 4: { in: "udp/68/67", out: "udp/67/68" }, 6: { in: "udp/546/547", out: "udp/547/546" } };
const ADVERTISEMENT = "icmpv6/router-advertisement";
const DISCOVERY = `${ADVERTISEMENT} icmpv6/router-solicitation icmpv6/neighbor-solicitation icmpv6/neighbor-advertisement`;
/** What even a policy of DROP or REJECT lets through. */
const VITAL_ICMP = `icmp/fragmentation-needed icmp/time-exceeded
  icmpv6/destination-unreachable icmpv6/time-exceeded icmpv6/packet-too-big`;

const isOneOf = (traffic: string, packet: WholePacket): boolean =>
  parseMatches(traffic).some((match) => coversTraffic(match, packet));

function nicOf({ vms, containers }: Cluster, vmid: number, slot: string): Properties {
  const { config } = vms.get(vmid) ?? containers.get(vmid) ?? fail(`the simulator has no guest ${vmid}`);
  const value = config[slot] ?? fail(`guest ${vmid} has no ${slot}`);
  return vms.has(vmid) ? parseNic(value) : readProperties({ firewall: flag }, value);
}

/** A NIC with an IP filter may send from its set, its link-local address and a container's static addresses. */
function isSpoofed(scope: Scope, nic: Properties, packet: WholePacket): boolean {
  const listed = findSet(scope, { prefix: "guest", name: `ipfilter-${packet.nic}` })?.set.entries;
  if (!listed && scope.guest?.options.ipfilter !== "1") return false;
  const mac = nic.macaddr ?? nic.hwaddr;
  const own = [
    mac && linkLocalOf(mac),
    ...[nic.ip, nic.ip6].map((cidr) => /^(.+)\/\d+$/.exec(cidr ?? "")?.[1]),
  ];
  const implied = own.flatMap((cidr) => (cidr ? [{ cidr, nomatch: false }] : []));
  return !isInSet(
    [...(listed ?? []), ...implied, { cidr: "fe80::/10", nomatch: true }],
    scope,
    packet.source,
  );
}

/** What the guest's options decide before any rule is looked at. */
function byOptions(scope: Scope, nic: Properties, packet: WholePacket): Verdict | undefined {
  const { dhcp, radv, ndp } = scope.guest?.options ?? {};
  if (dhcp !== "0" && isOneOf(DHCP[packet.version][packet.direction], packet))
    return verdict("ACCEPT", "dhcp");
  if (packet.direction === "out") {
    if (radv !== "1" && isOneOf(ADVERTISEMENT, packet)) return verdict("DROP", "radv");
    if (isSpoofed(scope, nic, packet)) return verdict("DROP", "ipfilter");
  }
  return ndp !== "0" && isOneOf(DISCOVERY, packet) ? verdict("ACCEPT", "ndp") : undefined;
}

/** The first rule that matches decides. A group that is missing is as an empty one. */
function byRules(
  rules: readonly Rule[],
  place: RulePlace,
  scope: Scope,
  packet: WholePacket,
): Verdict | undefined {
  for (const [pos, rule] of rules.entries()) {
    const { errors, ipversion = packet.version } = inspectRule(rule, place, scope);
    const isForThisNic = (rule.iface ?? packet.nic) === packet.nic;
    if (rule.enable !== "1" || errors.size > 0 || ipversion !== packet.version || !isForThisNic) continue;
    if (rule.type === "group") {
      const group = scope.cluster.groups.find(({ name }) => name === rule.action);
      const found = byRules(group?.rules ?? [], "group", { cluster: scope.cluster }, packet);
      if (found) return { ...found, reason: `${found.reason} of group ${rule.action}` };
    } else if (matches(rule, scope, packet)) return verdict(rule.action ?? "", `rule ${pos}`);
  }
  return undefined;
}

function byPolicy(scope: Scope, packet: WholePacket): Verdict {
  if (isOneOf(VITAL_ICMP, packet)) return verdict("ACCEPT", "vital ICMP");
  const { policy_in: inward = "DROP", policy_out: outward = "ACCEPT" } = scope.guest?.options ?? {};
  return verdict(packet.direction === "in" ? inward : outward, "policy");
}

/** As pve-firewall's iptables rules would decide. The cluster's rules and policies guard nodes, and not guests. */
export function verdictOn(cluster: Cluster, vmid: number, given: Packet): Verdict {
  const packet = completePacket(given);
  const nic = nicOf(cluster, vmid, packet.nic);
  const scope = cluster.firewall.read(vmid);
  if (!Number(scope.cluster.options.enable)) return verdict("ACCEPT", "off for the cluster");
  if (nic.firewall !== "1") return verdict("ACCEPT", "off for the NIC");

  // The blacklist holds even where the guest's own firewall is off.
  const blacklist = findSet(scope, { prefix: "dc", name: "blacklist" });
  if (
    packet.direction === "in" &&
    blacklist &&
    isInSet(blacklist.set.entries, blacklist.scope, packet.source)
  )
    return verdict("DROP", "blacklist");
  if (scope.guest?.options.enable !== "1") return verdict("ACCEPT", "off for the guest");
  return (
    byOptions(scope, nic, packet) ??
    byRules(scope.guest.rules, "vm", scope, packet) ??
    byPolicy(scope, packet)
  );
}

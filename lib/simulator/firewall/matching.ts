import { fail } from "../errors";
import { contains, networkOf, spanOf, versionOf, type IpVersion } from "./addresses";
import { expandMacro } from "./macros";
import { coversIcmp, coversPort, hasPorts, icmpVersionOf, protocolNumberOf } from "./protocols";
import { aliasReference, findAlias, findSet, resolveEntry, setReference, type Scope } from "./references";
import type { IpSetEntry, Rule } from "./state";

/** The first packet of a connection. */
export interface Packet {
  /** `in` is towards the guest. */
  readonly direction: "in" | "out";
  /** A name such as `tcp` or `icmp`, or a number. */
  readonly protocol: string;
  /** The destination's. Required where the protocol has ports. */
  readonly port?: number;
  /** 49152 unless stated. */
  readonly sourcePort?: number;
  /** `echo-request` unless stated. */
  readonly icmpType?: string;
  /** An address. Unless stated, one from a documentation range, in the IP version of the other. */
  readonly source?: string;
  readonly destination?: string;
  /** `net0` unless stated. */
  readonly nic?: string;
}

export type WholePacket = Required<Packet> & { readonly version: IpVersion };

const STRANGERS = { 4: "203.0.113.254", 6: "2001:db8:ffff::fffe" };

/** Fills in the defaults. It refuses a packet that cannot exist, on which any verdict would mislead. */
export function completePacket(packet: Packet): WholePacket {
  const { direction, protocol, port, sourcePort = 49_152, icmpType = "echo-request", nic = "net0" } = packet;
  const known = packet.source ?? packet.destination;
  const version = known ? versionOf(known) : (icmpVersionOf(protocol) ?? 4);
  const { source = STRANGERS[version], destination = STRANGERS[version] } = packet;
  if (protocolNumberOf(protocol) === undefined) fail(`unknown protocol '${protocol}'`);
  if (hasPorts(protocol) && port === undefined) fail(`a ${protocol} packet needs a port`);
  for (const address of [source, destination]) {
    if (!contains(networkOf(address), address) || versionOf(address) !== (icmpVersionOf(protocol) ?? version))
      fail("the packet mixes IPv4 and IPv6");
  }
  return { direction, protocol, port: port ?? 0, sourcePort, icmpType, source, destination, nic, version };
}

/** The narrowest entry that holds the address decides, so a `nomatch` cuts a hole and can have holes itself. */
export function isInSet(entries: readonly IpSetEntry[], scope: Scope, address: string): boolean {
  const [narrowest] = entries
    .flatMap(({ cidr, nomatch }) => {
      const resolved = resolveEntry(scope, cidr);
      return resolved ? [{ ...networkOf(resolved), nomatch }] : [];
    })
    .filter((span) => contains(span, address))
    .toSorted((a, b) => Number(a.last - a.first - (b.last - b.first)));
  return narrowest !== undefined && !narrowest.nomatch;
}

function coversAddress(wanted: string | undefined, scope: Scope, address: string): boolean {
  if (!wanted) return true;
  const set = setReference(wanted);
  if (set) {
    const found = findSet(scope, set);
    return found !== undefined && isInSet(found.set.entries, found.scope, address);
  }
  const alias = aliasReference(wanted);
  if (!alias) return wanted.split(",").some((item) => contains(spanOf(item), address));
  const cidr = findAlias(scope, alias)?.cidr;
  return cidr !== undefined && contains(networkOf(cidr), address);
}

/** By protocol, ports and ICMP type. Protocol 0 is any. */
export function coversTraffic(
  { proto, dport, sport, "icmp-type": icmpType }: Rule,
  packet: WholePacket,
): boolean {
  if (proto && ![0, protocolNumberOf(packet.protocol)].includes(protocolNumberOf(proto))) return false;
  if (icmpVersionOf(proto)) return coversIcmp(icmpType ?? dport ?? "any", packet.icmpType, packet.version);
  return (!dport || coversPort(dport, packet.port)) && (!sport || coversPort(sport, packet.sourcePort));
}

/** For a rule that has no errors. */
export function matches(rule: Rule, scope: Scope, packet: WholePacket): boolean {
  const parts = rule.macro ? expandMacro(rule.macro, packet.version) : [{}];
  return (
    rule.type === packet.direction &&
    coversAddress(rule.source, scope, packet.source) &&
    coversAddress(rule.dest, scope, packet.destination) &&
    parts.some((part) => coversTraffic({ ...rule, ...part }, packet))
  );
}

import { fail } from "../errors";
import { words } from "../schema/field";
import type { IpVersion } from "./addresses";

function numbersByName(pairs: string): ReadonlyMap<string, number> {
  return new Map(words(pairs).map((pair) => [pair.replace(/=.*/, ""), Number(pair.replace(/.*=/, ""))]));
}

const PROTOCOLS =
  numbersByName(`ip=0 hopopt=0 icmp=1 igmp=2 ggp=3 ipencap=4 st=5 tcp=6 egp=8 igp=9 pup=12 udp=17
  hmp=20 xns-idp=22 rdp=27 iso-tp4=29 dccp=33 xtp=36 ddp=37 idpr-cmtp=38 ipv6=41 ipv6-route=43 ipv6-frag=44 idrp=45
  rsvp=46 gre=47 esp=50 ah=51 skip=57 ipv6-icmp=58 icmpv6=58 ipv6-nonxt=59 ipv6-opts=60 rspf=73 vmtp=81 eigrp=88
  ospf=89 ax.25=93 ipip=94 etherip=97 encap=98 pim=103 ipcomp=108 vrrp=112 l2tp=115 isis=124 sctp=132 fc=133
  mobility-header=135 udplite=136 mpls-in-ip=137 manet=138 hip=139 shim6=140 wesp=141 rohc=142 ethernet=143 mptcp=262`);

/** The common ones of a node's `/etc/services`. Proxmox takes no alias from that file, such as `www`. */
const SERVICES =
  numbersByName(`echo=7 discard=9 daytime=13 ftp-data=20 ftp=21 ssh=22 telnet=23 smtp=25 time=37
  whois=43 tacacs=49 domain=53 bootps=67 bootpc=68 tftp=69 gopher=70 finger=79 http=80 kerberos=88 pop3=110
  sunrpc=111 auth=113 nntp=119 ntp=123 epmap=135 netbios-ns=137 netbios-dgm=138 netbios-ssn=139 imap2=143 snmp=161
  snmp-trap=162 bgp=179 ldap=389 https=443 microsoft-ds=445 kpasswd=464 submissions=465 isakmp=500 syslog=514
  printer=515 dhcpv6-client=546 dhcpv6-server=547 rtsp=554 nntps=563 submission=587 ipp=631 ldaps=636 domain-s=853
  rsync=873 ftps-data=989 ftps=990 telnets=992 imaps=993 pop3s=995 socks=1080 openvpn=1194 ms-sql-s=1433 l2f=1701
  radius=1812 radius-acct=1813 nfs=2049 iscsi-target=3260 mysql=3306 ms-wbt-server=3389 svn=3690 sieve=4190
  ipsec-nat-t=4500 munin=4949 sip=5060 sip-tls=5061 xmpp-client=5222 xmpp-server=5269 mdns=5353 postgresql=5432
  nrpe=5666 amqps=5671 amqp=5672 x11=6000 redis=6379 ircd=6667 http-alt=8080 puppet=8140 git=9418 webmin=10000
  zabbix-agent=10050 zabbix-trapper=10051`);

/** By number. The first name is the whole type's, and the others are its codes. */
const ICMP_TYPES: Readonly<Record<IpVersion, Readonly<Record<number, string>>>> = {
  4: {
    0: "echo-reply",
    3: `destination-unreachable network-unreachable host-unreachable protocol-unreachable port-unreachable
      fragmentation-needed source-route-failed network-unknown host-unknown network-prohibited host-prohibited
      TOS-network-unreachable TOS-host-unreachable communication-prohibited host-precedence-violation precedence-cutoff`,
    4: "source-quench",
    5: "redirect network-redirect host-redirect TOS-network-redirect TOS-host-redirect",
    8: "echo-request",
    9: "router-advertisement",
    10: "router-solicitation",
    11: "time-exceeded ttl-zero-during-transit ttl-zero-during-reassembly",
    12: "parameter-problem ip-header-bad required-option-missing",
    13: "timestamp-request",
    14: "timestamp-reply",
    17: "address-mask-request",
    18: "address-mask-reply",
    255: "any",
  },
  6: {
    1: `destination-unreachable no-route communication-prohibited beyond-scope address-unreachable port-unreachable
      failed-policy reject-route`,
    2: "packet-too-big",
    3: "time-exceeded ttl-zero-during-transit ttl-zero-during-reassembly",
    4: "parameter-problem bad-header unknown-header-type unknown-option",
    128: "echo-request",
    129: "echo-reply",
    133: "router-solicitation",
    134: "router-advertisement",
    135: "neighbor-solicitation",
    136: "neighbor-advertisement",
    137: "redirect",
  },
};

const HIGHEST_PORT = 65_535;
const MOST_PORTS = 15;

/** By name or by number. Nothing for one that the nodes do not list. */
export function protocolNumberOf(protocol: string): number | undefined {
  return PROTOCOLS.get(protocol) ?? [...PROTOCOLS.values()].find((number) => String(number) === protocol);
}

export const hasPorts = (protocol: string): boolean =>
  [6, 17, 33, 132, 136].includes(protocolNumberOf(protocol) ?? 0);

/** Only a name counts as ICMP here, and not its number. */
export function icmpVersionOf(protocol: string | undefined): IpVersion | undefined {
  if (protocol === "icmp") return 4;
  return protocol === "icmpv6" || protocol === "ipv6-icmp" ? 6 : undefined;
}

const americanized = (name: string): string => name.replace("neighbour", "neighbor");

/** The number and the name of the type that a name belongs to. */
function icmpTypeOf(name: string, version: IpVersion): string[] | undefined {
  const found = Object.entries(ICMP_TYPES[version]).find(([, names]) =>
    words(names).includes(americanized(name)),
  );
  return found && [found[0], ...words(found[1]).slice(0, 1)];
}

export function isIcmpName(name: string, versions: readonly IpVersion[] = [4, 6]): boolean {
  return versions.some((version) => icmpTypeOf(name, version));
}

export function coversIcmp(wanted: string, name: string, version: IpVersion): boolean {
  return ["any", americanized(name), ...(icmpTypeOf(name, version) ?? [])].includes(americanized(wanted));
}

export function commaSeparated(list: string): string[] {
  if (list.endsWith(",")) fail("extraneous commas in list");
  return list === "" ? [] : list.split(",");
}

function rangeOf(item: string): [number, number] {
  const service = SERVICES.get(item);
  if (service) return [service, service];
  if (!/^\d+(:\d+)?$/.test(item)) fail(`invalid port '${item}'`);
  const [from = 0, to = from] = item.split(":").map(Number);
  const tooHigh = [from, to].find((port) => port > HIGHEST_PORT);
  if (tooHigh) fail(`invalid port '${tooHigh}'`);
  if (from > to) fail(`backwards range '${from}:${to}' not allowed, did you mean '${to}:${from}'?`);
  return [from, to];
}

/** Ports, ranges as `from:to` and names of services, or else ICMP types where `mayBeIcmp`. */
export function checkPorts(list: string, mayBeIcmp: boolean): void {
  const items = commaSeparated(list);
  const ports = items.filter((item) => !(mayBeIcmp && isIcmpName(item)));
  ports.forEach(rangeOf);
  const numbers = ports.filter((item) => !SERVICES.has(item)).flatMap((item) => item.split(":"));
  if (ports.length < items.length && numbers.length > 0) fail("ICMP ports not allowed in port range");
  if (numbers.length > MOST_PORTS) fail(`too many entries in port list (> ${MOST_PORTS} numbers)`);
}

export function coversPort(list: string, port: number): boolean {
  return list
    .split(",")
    .map(rangeOf)
    .some(([from, to]) => from <= port && port <= to);
}

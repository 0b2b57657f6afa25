import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { fail } from "../errors";

export type IpVersion = 4 | 6;

/** The addresses from `first` to `last`. */
export interface Span {
  readonly version: IpVersion;
  readonly first: bigint;
  readonly last: bigint;
}

const BITS = { 4: 32, 6: 128 } as const;

export const versionOf = (address: string): IpVersion => (address.includes(":") ? 6 : 4);

const isAddress = (text: string): boolean => isIP(text) !== 0 && !text.includes("%");

function numberOf(address: string): bigint {
  if (!isAddress(address)) fail(`Invalid IP address ${address}`);
  return BigInt(`0x${Buffer.from(ipaddr.parse(address).toByteArray()).toString("hex")}`);
}

/** Of an address, or of the network that an address with a prefix lies in. */
export function networkOf(cidr: string): Span {
  const [, address = cidr, prefix] = /^(.*)\/(\d+)$/.exec(cidr) ?? [];
  const version = versionOf(address);
  const hostBits = BigInt(BITS[version] - Number(prefix ?? BITS[version]));
  if (hostBits < 0n) fail(`Invalid prefix length /${prefix}`);
  const first = (numberOf(address) >> hostBits) << hostBits;
  return { version, first, last: first + (1n << hostBits) - 1n };
}

/** One item of a rule's source or destination. There a network may have no host bits set. */
export function spanOf(item: string): Span {
  const [, from, to] = /^(.+)-(.+)$/.exec(item) ?? [];
  if (from && to) {
    const span = { version: versionOf(from), first: numberOf(from), last: numberOf(to) };
    if (versionOf(to) !== span.version) fail(`Invalid IP address ${to}`);
    return span.first <= span.last ? span : fail(`Begin address is greater than End address ${from} > ${to}`);
  }
  const network = networkOf(item);
  const [address = "", prefix] = item.split("/");
  const bits = numberOf(address).toString(2).padStart(BITS[network.version], "0");
  return numberOf(address) === network.first ? network : fail(`Invalid prefix ${bits}/${prefix}`);
}

export function contains({ version, first, last }: Span, address: string): boolean {
  return version === versionOf(address) && first <= numberOf(address) && numberOf(address) <= last;
}

/** For an alias or an entry of a set, which may have host bits set. */
export function checkCidr(cidr: string): void {
  if (!isAddress(cidr.replace(/\/\d+$/, "")))
    fail("value does not look like a valid IP address or CIDR network");
  if (cidr.endsWith("/0")) spanOf(cidr);
  else networkOf(cidr);
}

export const withoutFullPrefix = (cidr: string): string =>
  cidr.replace(versionOf(cidr) === 4 ? /\/32$/ : /\/128$/, "");

/** As a set stores it. Only an address with a prefix is respelled. */
export function asSetEntry(cidr: string): string {
  const [, prefix] = cidr.split("/");
  if (prefix === undefined) return cidr;
  const network = (versionOf(cidr) === 4 ? ipaddr.IPv4 : ipaddr.IPv6).networkAddressFromCIDR(cidr);
  return withoutFullPrefix(`${network.toString()}/${prefix}`);
}

/** The IPv6 address that a NIC gives itself. */
export function linkLocalOf(mac: string): string {
  const [first = 0, ...rest] = mac.split(":").map((byte) => parseInt(byte, 16));
  const prefix = [0xfe, 0x80, 0, 0, 0, 0, 0, 0];
  return ipaddr
    .fromByteArray([...prefix, first ^ 2, ...rest.slice(0, 2), 0xff, 0xfe, ...rest.slice(2)])
    .toString();
}

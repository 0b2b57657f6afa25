import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { Mistake, notA, type Reader } from "../../spec/props/schema";

const ALIAS = /^(?:(?:dc|guest)\/)?[a-z][\w-]{1,57}$/i;
const SET = /^\+(?:(?:dc|guest|sdn)\/)?[a-z][\w-]{1,57}$/i;
const LONGEST_LIST = 512;

export interface Network {
  readonly family: number;
  readonly hostBits: number;
  /** In its shortest spelling, and without a prefix that leaves no host bits. */
  readonly text: string;
  /** The same, with its host bits cleared. */
  readonly base: string;
}

export function parseNetwork(text: string): Network | undefined {
  const [, address = "", length] = /^([^/%]+)(?:\/(0|[1-9]\d{0,2}))?$/.exec(text) ?? [];
  const family = isIP(address);
  const bits = family === 4 ? 32 : 128;
  const prefix = Number(length ?? bits);
  if (family === 0 || prefix > bits) return undefined;
  const suffix = prefix === bits ? "" : `/${prefix}`;
  const parser = family === 4 ? ipaddr.IPv4 : ipaddr.IPv6;
  return {
    family,
    hostBits: bits - prefix,
    text: parser.parse(address).toString() + suffix,
    base: parser.networkAddressFromCIDR(`${address}/${prefix}`).toString() + suffix,
  };
}

/** Of a rule's addresses. Undefined for a name. */
export const familyOf = (addresses: string): number | undefined =>
  parseNetwork(addresses.split(/[,-]/, 1)[0] ?? "")?.family;

const AN_ADDRESS = 'an address, or a network such as "192.0.2.0/24"';

export const anyNetwork: Reader<string> = (value) =>
  (typeof value === "string" ? parseNetwork(value)?.text : undefined) ?? notA(AN_ADDRESS, value);

const wholeNetwork: Reader<string> = (value) => {
  const network = typeof value === "string" ? parseNetwork(value) : undefined;
  if (!network) return notA(AN_ADDRESS, value);
  const fix = `Write "${network.base}" for the network, or "${network.text.split("/")[0]}" for the one host.`;
  return network.text === network.base ? network.text : notA("a network, since it has host bits", value, fix);
};

/** One entry of a set: an address, a network or an alias's name. */
export const setEntry: Reader<string> = (value) => {
  if (typeof value === "string" && ALIAS.test(value) && !/^guest\//i.test(value)) return value.toLowerCase();
  const network = wholeNetwork(value);
  if (network instanceof Mistake || !network.endsWith("/0")) return network;
  return notA("a network that a set can hold", value, "For any address, leave the set out of the rule.");
};

function range(text: string): string | Mistake {
  const ends = text.split("-").map((end) => (end.includes("/") ? undefined : parseNetwork(end)));
  const [from, to] = ends;
  const bytes = (end: Network): Buffer => Buffer.from(ipaddr.parse(end.text).toByteArray());
  return ends.length === 2 && from && from.family === to?.family && bytes(from).compare(bytes(to)) <= 0
    ? `${from.text}-${to.text}`
    : notA('a range from a lower address to a higher one, such as "192.0.2.10-192.0.2.20"', text);
}

/** A rule's source or destination. */
export const ruleAddresses: Reader<string> = (value) => {
  const given: unknown[] = Array.isArray(value) ? value : [value];
  const items = given.flatMap((item) =>
    typeof item === "string" ? item.split(",").map((each) => each.trim()) : [item],
  );
  const [first] = items;
  if (items.length === 0)
    return notA("a list of one address or more", value, "To match any address, leave the prop out.");
  if (items.length === 1 && typeof first === "string") {
    if (ALIAS.test(first) || SET.test(first)) return first.toLowerCase();
    if (first.includes("-")) return range(first);
  }
  const networks = items.map(wholeNetwork);
  const texts = networks.filter((each) => typeof each === "string");
  const mistake = networks.find((each) => each instanceof Mistake);
  if (mistake) return mistake;
  if (new Set(texts.map(familyOf)).size > 1)
    return notA("all IPv4 or all IPv6", value, "Write a rule for each, or use an IpSet.");
  const list = texts.join(",");
  return list.length <= LONGEST_LIST ? list : notA("short enough for one rule", value, "Use an IpSet.");
};

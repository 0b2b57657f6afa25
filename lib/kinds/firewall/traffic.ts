import { Mistake, notA, type Reader } from "../../spec/props/schema";
import { listChoices, suggest } from "../../spec/wording";

/* Protocols, ports and ICMP types. */

const words = (text: string): string[] => text.split(/\s+/);

export const WITH_PORTS = words("tcp udp sctp dccp udplite");

const PROTOCOLS = [
  ...WITH_PORTS,
  ...words(`icmp icmpv6 ipv6-icmp igmp gre esp ah vrrp ospf eigrp isis pim rsvp l2tp ipip ipencap ipv6 etherip
    ipcomp`),
];

const SHARED_ICMP = "any echo-request echo-reply destination-unreachable time-exceeded parameter-problem";
const ROUTING = "redirect router-solicitation router-advertisement port-unreachable";

/** By IP version. */
export const ICMP_TYPES: Readonly<Record<number, readonly string[]>> = {
  4: words(`${SHARED_ICMP} ${ROUTING} fragmentation-needed source-quench timestamp-request timestamp-reply`),
  6: words(`${SHARED_ICMP} ${ROUTING} packet-too-big neighbor-solicitation neighbor-advertisement`).slice(1),
};

export function icmpFamilyOf(name: string | undefined): number | undefined {
  if (name === "icmp") return 4;
  return name === "icmpv6" || name === "ipv6-icmp" ? 6 : undefined;
}

const BY_NAME = `Give its name: ${listChoices(PROTOCOLS)}.`;

export const protocol: Reader<string> = (value) =>
  PROTOCOLS.find((each) => each === value) ??
  notA(
    "a protocol",
    value,
    typeof value === "string" && /[a-z]/i.test(value) ? suggest(value, PROTOCOLS) : BY_NAME,
  );

const HIGHEST_PORT = 65_535;
/** What one rule of the kernel's can hold. A range counts as two. */
const MOST_NUMBERS = 15;

function portRange(value: unknown): string | Mistake {
  const text = typeof value === "number" || typeof value === "string" ? String(value).trim() : "";
  const [from = 0, to = from] = /^\d+(?:[-:]\d+)?$/.test(text) ? text.split(/[-:]/).map(Number) : [];
  if (from >= 1 && from <= to && to <= HIGHEST_PORT) return from === to ? String(from) : `${from}:${to}`;
  return notA(`a port from 1 to ${HIGHEST_PORT}, or a range such as "8000-8100"`, value);
}

export const ports: Reader<string> = (value) => {
  const given: unknown[] = Array.isArray(value) ? value : [value];
  const ranges = given
    .flatMap((item) => (typeof item === "string" ? item.split(",") : [item]))
    .map(portRange);
  if (ranges.length === 0)
    return new Mistake({
      code: "prop-invalid",
      summary: "This names no port.",
      fix: "To match any port, leave the prop out.",
    });
  const list = ranges.filter((each) => typeof each === "string").join(",");
  const mistake = ranges.find((each) => each instanceof Mistake);
  if (mistake || list.split(/[,:]/).length <= MOST_NUMBERS) return mistake ?? list;
  const fix = "Spread them over several rules.";
  return notA(`at most ${MOST_NUMBERS} ports, where a range counts as two`, value, fix);
};

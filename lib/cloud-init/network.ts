import ipaddr from "ipaddr.js";
import { hasAddress, type NicSpec, type VmSpec } from "../kinds/guest/spec";
import { compareNaturally } from "../slots/bus";

export type SeedNic = NicSpec & { readonly mac: string; readonly slot?: string };

interface Route {
  readonly to: string;
  readonly via: string;
  readonly metric?: number;
  readonly "on-link"?: true;
}

interface Ethernet {
  readonly match: { readonly macaddress: string };
  readonly dhcp4?: true;
  readonly dhcp6?: true;
  readonly "accept-ra"?: true;
  readonly addresses?: readonly string[];
  readonly routes?: readonly Route[];
  readonly mtu?: number;
  readonly nameservers?: { readonly addresses?: readonly string[]; readonly search?: readonly string[] };
}

/** cloud-init's network config, version 2. */
interface NetworkConfig {
  readonly version: 2;
  readonly ethernets: Readonly<Record<string, Ethernet>>;
}

export const FAMILIES = [
  { address: "ipv4", gateway: "gateway4", everywhere: "0.0.0.0/0" },
  { address: "ipv6", gateway: "gateway6", everywhere: "::/0" },
] as const;

/** Above the kernel's default metric for IPv6, so that the first gateway wins in both families. */
const SPARE_GATEWAY_METRIC = 2000;

/** On Proxmox an MTU of 1 means "as the bridge", which the guest learns from the device. */
const SMALLEST_MTU = 68;

/** Undefined where there is nothing to say: cloud-init then runs DHCP on the first NIC. */
export function networkConfig(input: {
  readonly nics: readonly SeedNic[];
  readonly dns?: VmSpec["dns"];
}): NetworkConfig | undefined {
  const { servers, search } = input.dns ?? {};
  const nameservers =
    servers?.length || search?.length
      ? { addresses: unlessEmpty(servers), search: unlessEmpty(search) }
      : undefined;
  const nics = inOrder(input.nics.filter(hasAddress));
  const [first] = input.nics;
  // Name servers need an interface to sit on, so spell out what cloud-init would do unasked.
  if (nics.length === 0 && nameservers && first) nics.push({ ...first, ipv4: "dhcp" });
  if (nics.length === 0) return undefined;

  const entries = nics.map((nic, index): [string, Ethernet] => [
    nic.name,
    {
      match: { macaddress: nic.mac.toLowerCase() },
      dhcp4: nic.ipv4 === "dhcp" || undefined,
      dhcp6: nic.ipv6 === "dhcp" || undefined,
      "accept-ra": nic.ipv6 === "auto" || undefined,
      addresses: unlessEmpty([nic.ipv4, nic.ipv6].filter(isCidr)),
      routes: unlessEmpty(defaultRoutes(nic, nics.slice(0, index))),
      mtu: mtuOf(nic),
      nameservers,
    },
  ]);
  return { version: 2, ethernets: Object.fromEntries(entries) };
}

/** The first with a gateway has the default route. Never by the stack's list, which may be reordered freely. */
export const inOrder = (nics: readonly SeedNic[]): SeedNic[] =>
  nics.toSorted((a, b) => compareNaturally(a.slot ?? "", b.slot ?? "") || (a.name < b.name ? -1 : 1));

export const mtuOf = ({ mtu }: SeedNic): number | undefined =>
  mtu !== undefined && mtu >= SMALLEST_MTU ? mtu : undefined;

function defaultRoutes(nic: SeedNic, earlier: readonly SeedNic[]): Route[] {
  return FAMILIES.flatMap(({ address, gateway, everywhere }) => {
    const via = nic[gateway];
    if (via === undefined) return [];
    // netplan refuses two default routes with one metric.
    const earlierRoutes = earlier.filter((other) => other[gateway] !== undefined).length;
    const metric = earlierRoutes > 0 ? SPARE_GATEWAY_METRIC + earlierRoutes : undefined;
    return { to: everywhere, via, metric, "on-link": isOutside(via, nic[address]) || undefined };
  });
}

/** Hosting providers hand out a /32 with a gateway beyond it. */
export function isOutside(gateway: string, subnet: string | undefined): boolean {
  return isCidr(subnet) && !ipaddr.parse(gateway).match(ipaddr.parseCIDR(subnet));
}

export function isCidr(address: string | undefined): address is string {
  return address?.includes("/") ?? false;
}

function unlessEmpty<T>(items: readonly T[] | undefined): readonly T[] | undefined {
  return items?.length ? items : undefined;
}

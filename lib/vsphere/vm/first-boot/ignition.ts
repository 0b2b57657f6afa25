import { z } from "zod";
import { isCidr, type SeedNic } from "../../../cloud-init/network";
import { parseJson } from "../../../http/json";
import { hasAddress, type VmSpec } from "../../../kinds/guest/spec";

/*
 * Ignition has no network section, so addresses go in as files: one for NetworkManager (Fedora CoreOS and its
 * kin) and one for systemd-networkd (Flatcar). Each system ignores the other's.
 */

type Dns = VmSpec["dns"];
type Entry = readonly [key: string, value: string | number | undefined];
type Section = readonly [name: string, ...entries: Entry[]];

/** NetworkManager ignores a file that others can read. */
const OWNER_ONLY = 0o600;
const WORLD_READABLE = 0o644;

const ignitionConfig = z.looseObject({
  storage: z.looseObject({ files: z.array(z.unknown()).nullish() }).nullish(),
});
const version3 = ignitionConfig.extend({ ignition: z.object({ version: z.string().startsWith("3.") }) });

/** Whether `withNetwork` can add its files to this text. */
export const isIgnition3 = (text: string): boolean => version3.safeParse(parseJson(text)).success;

/** With no address to add, the text stays exactly as it was given. */
export function withNetwork(text: string, nics: readonly SeedNic[], dns: Dns): string {
  const addressed = nics.filter(hasAddress);
  const configured =
    addressed.length === 0 && dns ? nics.slice(0, 1).map((nic) => ({ ...nic, ipv4: "dhcp" })) : addressed;
  if (configured.length === 0) return text;

  const files = configured.flatMap((nic) => {
    const name = `slotwise-${nic.mac.replaceAll(":", "").toLowerCase()}`;
    const keyfilePath = `/etc/NetworkManager/system-connections/${name}.nmconnection`;
    return [
      file(keyfilePath, OWNER_ONLY, keyfile(name, nic, dns)),
      file(`/etc/systemd/network/10-${name}.network`, WORLD_READABLE, networkUnit(nic, dns)),
    ];
  });
  const config = ignitionConfig.parse(JSON.parse(text));
  return JSON.stringify({
    ...config,
    storage: { ...config.storage, files: [...(config.storage?.files ?? []), ...files] },
  });
}

function file(path: string, mode: number, sections: readonly Section[]): object {
  const lines = sections.flatMap(([name, ...entries]) => [
    `[${name}]`,
    ...entries.flatMap(([key, value]) => (value ? [`${key}=${value}`] : [])),
    "",
  ]);
  const source = `data:;base64,${Buffer.from(lines.join("\n")).toString("base64")}`;
  return { path, mode, overwrite: true, contents: { source } };
}

function keyfile(name: string, nic: SeedNic, dns: Dns): Section[] {
  const family = (section: "ipv4" | "ipv6", method?: string, gateway?: string): Section => {
    if (method === undefined) return [section, ["method", section === "ipv4" ? "disabled" : "ignore"]];
    const address = isCidr(nic[section]) ? nic[section] : undefined;
    const servers = dns?.servers?.filter((server) => server.includes(":") === (section === "ipv6"));
    return [
      section,
      ["method", address ? "manual" : method],
      ["address1", address],
      ["gateway", gateway],
      ["dns", servers?.join(";")],
      ["dns-search", dns?.search?.join(";")],
    ];
  };
  return [
    ["connection", ["id", name], ["type", "ethernet"]],
    ["ethernet", ["mac-address", nic.mac], ["mtu", nic.mtu]],
    family("ipv4", nic.ipv4 && "auto", nic.gateway4),
    family("ipv6", nic.ipv6, nic.gateway6),
  ];
}

function networkUnit(nic: SeedNic, dns: Dns): Section[] {
  const dhcp = (["ipv4", "ipv6"] as const).filter((family) => nic[family] === "dhcp");
  return [
    ["Match", ["MACAddress", nic.mac.toLowerCase()]],
    ["Link", ["MTUBytes", nic.mtu]],
    [
      "Network",
      ["DHCP", dhcp.length > 1 ? "yes" : dhcp[0]],
      ...[nic.ipv4, nic.ipv6].filter(isCidr).map((address): Entry => ["Address", address]),
      ["Gateway", nic.gateway4],
      ["Gateway", nic.gateway6],
      ["DNS", dns?.servers?.join(" ")],
      ["Domains", dns?.search?.join(" ")],
    ],
  ];
}

import ipaddr from "ipaddr.js";
import { hasAddress } from "../kinds/guest/spec";
import { isObject } from "../spec/declaration";
import { buildImage } from "./iso";
import { parseMetaData } from "./meta-data";
import { FAMILIES, inOrder, isCidr, mtuOf, type SeedNic } from "./network";
import type { SeedInput } from "./seed";
import { toJson } from "./yaml";

/* A config drive of OpenStack's kind: the only drive that Cloudbase-Init looks for unless it is told otherwise. */

/** Windows cannot take a hash, so the password is in clear, as on Proxmox's own drive. */
export function buildConfigDrive(input: SeedInput, password: string | undefined): Buffer {
  const { userData, vendorData } = input.cloudInit;
  const network = networkData(input);
  return buildImage("config-2", {
    "openstack/latest/meta_data.json": toJson(metaData(input, password)),
    "openstack/latest/network_data.json": network && toJson(network),
    "openstack/latest/user_data": userData,
    "openstack/latest/vendor_data.json": vendorData && toJson({ "cloud-init": vendorData }),
  });
}

function metaData({ instanceId, hostname, cloudInit }: SeedInput, password: string | undefined): object {
  // NoCloud's names for these two work as well, so that one text serves any guest.
  const { "instance-id": id, "local-hostname": name, meta, ...theirs } = parseMetaData(cloudInit.metaData);
  const keys = cloudInit.sshKeys?.map((key, index) => [`key-${index}`, key] as const);
  return {
    uuid: typeof id === "number" ? String(id) : (id ?? instanceId),
    hostname: typeof name === "number" ? String(name) : (name ?? hostname),
    public_keys: keys && Object.fromEntries(keys),
    admin_pass: password,
    ...theirs,
    meta: {
      admin_username: cloudInit.user,
      admin_pass: theirs.admin_pass ?? password,
      ...(isObject(meta) && meta),
    },
  };
}

function networkData({ nics: all, dns }: SeedInput): object | undefined {
  const nics = inOrder(all.filter(hasAddress));
  if (nics.length === 0) return undefined;
  const services = (dns?.servers ?? []).map((address) => ({ type: "dns", address }));
  return {
    links: nics.map((nic) => ({
      id: nic.name,
      type: "phy",
      ethernet_mac_address: nic.mac.toLowerCase(),
      mtu: mtuOf(nic),
    })),
    networks: nics.flatMap((nic) => networksOf(nic, nics)),
    services,
  };
}

function networksOf(nic: SeedNic, all: readonly SeedNic[]): object[] {
  return FAMILIES.flatMap(({ address: family, gateway, everywhere }): object[] => {
    const address = nic[family];
    if (address === undefined) return [];
    const head = { id: `${nic.name}-${family}`, link: nic.name };
    if (!isCidr(address)) return [{ ...head, type: `${family}_${address === "auto" ? "slaac" : "dhcp"}` }];
    const [ip, length] = ipaddr.parseCIDR(address);
    const mask = (family === "ipv4" ? ipaddr.IPv4 : ipaddr.IPv6).subnetMaskFromPrefixLength(length);
    // The format has no metrics, so a second default route would compete with the first.
    const isFirst = all.find((each) => each[gateway] !== undefined) === nic;
    const [any] = everywhere.split("/");
    const routes = isFirst ? [{ network: any, netmask: any, gateway: nic[gateway] }] : [];
    return [{ ...head, type: family, ip_address: ip.toString(), netmask: mask.toString(), routes }];
  });
}

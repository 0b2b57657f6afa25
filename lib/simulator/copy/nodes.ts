import type { Hardware, Mapping, PciDevice, UsbDevice } from "../hardware/state";
import { entriesOn } from "../hardware/mappings";
import type { Bridge, ClusterNode, Config } from "../model/state";
import { pathOf, type Reader, rows } from "./reader";

/** What a node gets whose size the login may not see, so that no guest is too large for it. */
const AMPLE_CPUS = 1024;

/** What the cluster as a whole says of its nodes. */
export interface NodeFacts {
  readonly members: readonly Config[];
  readonly vnets: readonly Config[];
  readonly mappings: readonly Mapping[];
}

function bridgeOf(listed: Config, vnets: readonly Config[]): Bridge {
  const { iface: name = "", type, cidr, mtu } = listed;
  const vnet = vnets.find((each) => each.vnet === name);
  return {
    name,
    cidr,
    vlanAware: listed.bridge_vlan_aware === "1" || vnet?.vlanaware === "1",
    mtu: Number(mtu) || undefined,
    ovs: type === "OVSBridge",
    zone: type === "vnet" ? (vnet?.zone ?? "unknown") : undefined,
  };
}

const idOf = (vendor = "", device = ""): string => `${vendor}:${device}`.replaceAll("0x", "");

const pciOf = (listed: Config): PciDevice => ({
  path: listed.id ?? "",
  id: idOf(listed.vendor, listed.device),
  subsystemId: listed.subsystem_vendor && idOf(listed.subsystem_vendor, listed.subsystem_device),
  iommuGroup: Number(listed.iommugroup) >= 0 ? Number(listed.iommugroup) : undefined,
  class: listed.class?.replace("0x", ""),
  name: listed.device_name,
  mdev: listed.mdev === "1",
});

const usbOf = ({ busnum, usbpath = "0", vendid, prodid, product }: Config): UsbDevice => ({
  path: `${busnum}-${usbpath}`,
  id: idOf(vendid, prodid),
  name: product,
});

/** The devices that the mappings say it has. */
function mappedHardware(node: string, mappings: readonly Mapping[]): Hardware {
  const entries = (kind: Mapping["kind"]): Partial<Config>[] =>
    mappings
      .filter((mapping) => mapping.kind === kind)
      .flatMap((mapping) => entriesOn(mapping, node).map((entry) => ({ ...mapping.options, ...entry })));
  return {
    pci: entries("pci").flatMap(({ path = "", id = "", iommugroup, mdev, "subsystem-id": subsystemId }) =>
      path.split(";").map((each) => ({
        path: each.includes(".") ? each : `${each}.0`,
        id,
        subsystemId,
        iommuGroup: iommugroup === undefined ? undefined : Number(iommugroup),
        mdev: mdev === "1",
      })),
    ),
    usb: entries("usb").map(({ id = "", path }, index) => ({ id, path: path ?? `9-${index + 1}` })),
    directories: entries("dir").map(({ path = "" }) => path.replace(/\/+$/, "")),
  };
}

/** `listed` is its row in the cluster's resources. */
export async function copyNode(reader: Reader, listed: Config, facts: NodeFacts): Promise<ClusterNode> {
  const { node: name = "", status, maxcpu, maxmem } = listed;
  const mapped = mappedHardware(name, facts.mappings);
  const node: ClusterNode = {
    name,
    cpus: Number(maxcpu) || AMPLE_CPUS,
    memory: Number(maxmem) || undefined,
    online: false,
    address: facts.members.find((member) => member.type === "node" && member.name === name)?.ip,
    bridges: [],
    hardware: mapped,
  };
  if (status === "offline") {
    reader.lacks(`the bridges and local volumes of ${name}`, `node ${name} is down`);
    return node;
  }
  const path = pathOf("nodes", name);
  const bridges = await reader.list(`the bridges of ${name}`, `${path}/network`, { type: "any_bridge" });
  if (reader.lostNodes.has(name)) return node;
  const [pci, usb] = await Promise.all([
    reader.read(`the PCI devices of ${name}`, `${path}/hardware/pci`, rows),
    reader.read(`the USB devices of ${name}`, `${path}/hardware/usb`, rows),
  ]);
  return {
    ...node,
    online: true,
    bridges: bridges.map((bridge) => bridgeOf(bridge, facts.vnets)),
    hardware: { ...mapped, pci: pci?.map(pciOf) ?? mapped.pci, usb: usb?.map(usbOf) ?? mapped.usb },
  };
}

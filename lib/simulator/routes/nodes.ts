import ipaddr from "ipaddr.js";
import { reject } from "../errors";
import type { Call } from "../model/call";
import { VERSIONS } from "../model/cluster";
import type { Bridge, ClusterNode } from "../model/state";
import { flag, oneOf } from "../schema/field";
import { GIB, TIB } from "../schema/size";
import { summaryOf } from "../vm/status";
import { route, visibleGuests, type Route } from "./route";

const NODE_MEMORY = TIB;
const ROOT_DISK = 100 * GIB;

const INTERFACE_TYPES =
  "bridge bond eth alias vlan OVSBridge OVSBond OVSPort OVSIntPort vnet any_bridge any_local_bridge include_sdn";
const TYPES_WITH_BRIDGES = ["bridge", "any_bridge", "any_local_bridge", "include_sdn"];

export function nodeResource({ caller }: Call, { name, online, cpus }: ClusterNode): object {
  const usage = { cpu: 0, maxcpu: cpus, mem: 0, maxmem: NODE_MEMORY, disk: 0, maxdisk: ROOT_DISK, uptime: 1 };
  const showsUsage = online && caller.may(`/nodes/${name}`, "Sys.Audit");
  return {
    id: `node/${name}`,
    type: "node",
    node: name,
    level: "",
    status: online ? "online" : "offline",
    ...(showsUsage && usage),
  };
}

function describeBridge({ cidr, vlanAware }: Bridge, index: number): object {
  const [address, prefix] = cidr ? ipaddr.parseCIDR(cidr) : [];
  return {
    type: "bridge",
    active: 1,
    autostart: 1,
    priority: index + 3,
    families: ["inet"],
    method: cidr ? "static" : "manual",
    method6: "manual",
    bridge_fd: "0",
    bridge_ports: "",
    bridge_stp: "off",
    ...(address && { cidr, address: address.toString(), netmask: String(prefix) }),
    ...(vlanAware && { bridge_vlan_aware: 1, bridge_vids: "2-4094" }),
  };
}

function listBridges({ cluster, caller, node, params }: Call): object[] {
  if (!TYPES_WITH_BRIDGES.includes(params.get("type") ?? "bridge")) return [];
  return cluster
    .node(node)
    .bridges.map((bridge, index) => ({ iface: bridge.name, ...describeBridge(bridge, index) }))
    .filter(({ iface }) => caller.may(`/sdn/zones/localnetwork/${iface}`, "SDN.Audit", "SDN.Use"));
}

function readBridge({ cluster, caller, node, params }: Call): object {
  caller.needs(`/nodes/${node}`, "Sys.Audit");
  const { bridges } = cluster.node(node);
  const index = bridges.findIndex(({ name }) => name === params.text("iface"));
  return describeBridge(bridges[index] ?? reject("iface", "interface does not exist"), index);
}

function nodeStatus({ cluster, caller, node }: Call): object {
  caller.needs(`/nodes/${node}`, "Sys.Audit");
  const { version, repoid } = VERSIONS[cluster.release].api;
  const { cpus } = cluster.node(node);
  return {
    cpu: 0,
    cpuinfo: { cpus, cores: cpus, sockets: 1, model: "Simulated" },
    memory: { total: NODE_MEMORY, free: NODE_MEMORY, used: 0 },
    pveversion: `pve-manager/${version}/${repoid}`,
  };
}

const version = ({ cluster }: Call): object => VERSIONS[cluster.release].api;

export const nodeRoutes: readonly Route[] = [
  route("GET /version", {}, version),
  route("GET /nodes/{node}/version", {}, version),
  route("GET /nodes", {}, (call) =>
    [...call.cluster.nodes.values()].map((node) => ({
      ...nodeResource(call, node),
      ssl_fingerprint: call.cluster.fingerprintOf(node.name),
    })),
  ),
  route("GET /nodes/{node}/status", {}, nodeStatus),
  route("GET /nodes/{node}/qemu", { full: flag }, (call) =>
    visibleGuests(call, call.cluster.vms)
      .filter(({ node }) => node === call.node)
      .map(summaryOf),
  ),
  route("GET /nodes/{node}/network", { type: oneOf(INTERFACE_TYPES) }, listBridges),
  route("GET /nodes/{node}/network/{iface}", {}, readBridge),
];

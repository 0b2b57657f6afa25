import ipaddr from "ipaddr.js";
import { reject } from "../errors";
import type { Call } from "../model/call";
import type { Bridge } from "../model/state";
import { oneOf } from "../schema/field";
import { bridgePath } from "../vm/nic";
import { route, type Route } from "./route";

const INTERFACE_TYPES =
  "bridge bond eth alias vlan OVSBridge OVSBond OVSPort OVSIntPort vnet any_bridge any_local_bridge include_sdn";

function typeOf({ ovs, zone }: Bridge): string {
  if (zone) return "vnet";
  return ovs ? "OVSBridge" : "bridge";
}

/** A VNet is listed only when it is asked for. */
function isSelected(bridge: Bridge, filter: string | undefined): boolean {
  if (bridge.unlisted) return false;
  if (filter === "any_bridge" || filter === "include_sdn" || filter === typeOf(bridge)) return true;
  return !bridge.zone && (filter === undefined || filter === "any_local_bridge");
}

function describe(bridge: Bridge, index: number): object {
  const { cidr, vlanAware, mtu, ovs, zone } = bridge;
  if (zone) return { type: "vnet", active: "1" };
  const [address, prefix] = cidr ? ipaddr.parseCIDR(cidr) : [];
  return {
    type: typeOf(bridge),
    active: 1,
    autostart: 1,
    priority: index + 3,
    families: ["inet"],
    method: cidr ? "static" : "manual",
    method6: "manual",
    ...(ovs ? { ovs_type: "OVSBridge" } : { bridge_fd: "0", bridge_ports: "", bridge_stp: "off" }),
    ...(address && { cidr, address: address.toString(), netmask: String(prefix) }),
    ...(vlanAware && !ovs && { bridge_vlan_aware: 1, bridge_vids: "2-4094" }),
    ...(mtu && { mtu: String(mtu) }),
  };
}

function listBridges({ cluster, caller, node, params }: Call): object[] {
  return cluster
    .node(node)
    .bridges.flatMap((bridge, index) =>
      isSelected(bridge, params.get("type")) &&
      caller.mayAtOrBelow(bridgePath(bridge), "SDN.Audit", "SDN.Use")
        ? [{ iface: bridge.name, ...describe(bridge, index) }]
        : [],
    );
}

function readBridge({ cluster, caller, node, params }: Call): object {
  caller.needs(`/nodes/${node}`, "Sys.Audit");
  const { bridges } = cluster.node(node);
  const index = bridges.findIndex(
    (bridge) => bridge.name === params.text("iface") && isSelected(bridge, undefined),
  );
  return describe(bridges[index] ?? reject("iface", "interface does not exist"), index);
}

function listVnets({ cluster, caller, node }: Call): object[] {
  return cluster
    .node(node)
    .bridges.filter((bridge) => bridge.zone && caller.may(bridgePath(bridge), "SDN.Audit", "SDN.Allocate"))
    .map(({ name, zone, vlanAware }) => ({
      vnet: name,
      type: "vnet",
      zone,
      ...(vlanAware && { vlanaware: 1 }),
    }));
}

export const networkRoutes: readonly Route[] = [
  route("GET /cluster/sdn/vnets", {}, listVnets),
  route("GET /nodes/{node}/network", { type: oneOf(INTERFACE_TYPES) }, listBridges),
  route("GET /nodes/{node}/network/{iface}", {}, readBridge),
];

import { fail, reject } from "../errors";
import type { Call } from "../model/call";
import type { ClusterNode } from "../model/state";
import { isActiveOn } from "../model/storages";
import type { Store } from "../model/store";
import { oneOf } from "../schema/field";
import * as formats from "../schema/formats";
import { readProperties } from "../schema/property-string";
import { replicationJobsOf } from "../vm/replication";
import { resourceOf } from "../vm/status";
import { hasHaManager } from "./ha-status";
import { nodeResource } from "./nodes";
import { route, visibleGuests, type Route } from "./route";
import { visibleStores } from "./storage";

function vmResources(call: Call): object[] {
  const { cluster, caller } = call;
  return [...visibleGuests(call, cluster.vms), ...visibleGuests(call, cluster.containers)].map((vm) =>
    Object.assign(resourceOf(cluster, vm), {
      tags: vm.config.tags,
      lock: vm.config.lock,
      hastate: cluster.ha.services.get(vm.vmid)?.state ?? vm.ha?.state,
      pool: vm.pool && caller.may(`/pool/${vm.pool}`, "Pool.Audit") ? vm.pool : undefined,
    }),
  );
}

function nodeResources(call: Call): object[] {
  return [...call.cluster.nodes.values()].map((node) => ({
    ...nodeResource(call, node),
    "cgroup-mode": 2,
    ...(call.cluster.release === 9 &&
      hasHaManager(call.cluster) && { hastate: node.online ? "online" : "unknown" }),
  }));
}

export function storageResource(
  { name: node, online, crashed }: ClusterNode,
  { storage, used, capacity }: Store,
): object {
  return {
    id: `storage/${node}/${storage.id}`,
    type: "storage",
    node,
    storage: storage.id,
    plugintype: storage.type,
    content: storage.content.join(","),
    shared: Number(storage.shared),
    ...((online || crashed) && isActiveOn(storage, node)
      ? { status: "available", disk: used, maxdisk: capacity }
      : { status: "unknown" }),
  };
}

function storageResources(call: Call): object[] {
  return [...call.cluster.nodes.values()].flatMap((node) =>
    visibleStores(call, node.name).map((store) => storageResource(node, store)),
  );
}

function networkResources({ cluster, caller }: Call): object[] {
  if (!caller.may("/sdn/zones/localnetwork", "SDN.Audit")) return [];
  return [...cluster.nodes.keys()].map((node) =>
    cluster.release === 8
      ? { id: `sdn/${node}/localnetwork`, type: "sdn", node, sdn: "localnetwork", status: "ok" }
      : {
          id: `network/${node}/zone/localnetwork`,
          type: "network",
          node,
          network: "localnetwork",
          "network-type": "zone",
          status: "ok",
        },
  );
}

const RESOURCES = {
  vm: vmResources,
  storage: storageResources,
  node: nodeResources,
  sdn: networkResources,
};

function resources(call: Call): object[] {
  return Object.entries(RESOURCES).flatMap(([type, list]) =>
    call.params.selects("type", type) ? list(call) : [],
  );
}

function clusterStatus({ cluster, caller }: Call): object[] {
  caller.needs("/", "Sys.Audit");
  const isClustered = cluster.nodes.size > 1;
  const nodes = [...cluster.nodes.values()].map(({ name, online }, index) => ({
    id: `node/${name}`,
    type: "node",
    name,
    nodeid: isClustered ? index + 1 : 0,
    ip: cluster.addressOf(name),
    level: "",
    local: Number(name === cluster.contactNode),
    online: Number(online),
  }));
  const whole = {
    id: "cluster",
    type: "cluster",
    name: cluster.name,
    nodes: nodes.length,
    version: nodes.length,
    quorate: Number(cluster.quorate),
  };
  return isClustered ? [whole, ...nodes] : nodes;
}

/** Reserves nothing. */
function nextId({ cluster, params }: Call): string {
  const asked = params.number("vmid");
  if (asked !== undefined)
    return cluster.isTaken(asked) ? reject("vmid", `VM ${asked} already exists`) : String(asked);
  const { lower = 100, upper = 1_000_000 } = readProperties({}, cluster.options["next-id"]);
  for (let vmid = Number(lower); vmid < Number(upper); vmid++) {
    if (!cluster.isTaken(vmid)) return String(vmid);
  }
  return fail(`unable to get any free VMID in range [${lower}, ${upper}]`);
}

export const clusterRoutes: readonly Route[] = [
  route("GET /cluster/resources", { type: oneOf(Object.keys(RESOURCES).join(" ")) }, resources),
  route("GET /cluster/status", {}, clusterStatus),
  route("GET /cluster/nextid", { vmid: formats.vmid }, nextId),
  route("GET /cluster/replication", {}, (call) =>
    [call.cluster.vms, call.cluster.containers]
      .flatMap((guests) => visibleGuests(call, guests))
      .flatMap(replicationJobsOf),
  ),
];

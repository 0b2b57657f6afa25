import type { Call } from "../model/call";
import { NODE_MEMORY, VERSIONS } from "../model/cluster";
import type { ClusterNode } from "../model/state";
import { flag } from "../schema/field";
import { GIB } from "../schema/size";
import { summaryOf } from "../vm/status";
import { route, visibleGuests, type Route } from "./route";

const ROOT_DISK = 100 * GIB;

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
];

import type { Call } from "../model/call";
import { memoryOn } from "../model/cluster";
import type { ClusterNode } from "../model/state";
import { flag } from "../schema/field";
import { GIB } from "../schema/size";
import { summaryOf } from "../vm/status";
import { route, visibleGuests, type Route } from "./route";

const ROOT_DISK = 100 * GIB;

export function nodeResource({ caller }: Call, host: ClusterNode): object {
  const { name, online, crashed, cpus } = host;
  const capacity = { maxcpu: cpus, maxmem: memoryOn(host), maxdisk: ROOT_DISK };
  const mayLook = caller.may(`/nodes/${name}`, "Sys.Audit");
  return {
    id: `node/${name}`,
    type: "node",
    node: name,
    level: "",
    status: online ? "online" : "offline",
    ...(mayLook && (online || crashed) && capacity),
    ...(mayLook && online && { cpu: 0, mem: 0, disk: 0, uptime: 1 }),
  };
}

function nodeStatus({ cluster, caller, node }: Call): object {
  caller.needs(`/nodes/${node}`, "Sys.Audit");
  const { version, repoid } = cluster.version;
  const { cpus } = cluster.node(node);
  const memory = memoryOn(cluster.node(node));
  return {
    cpu: 0,
    cpuinfo: { cpus, cores: cpus, sockets: 1, model: "Simulated" },
    memory: { total: memory, free: memory, used: 0 },
    pveversion: `pve-manager/${version}/${repoid}`,
  };
}

const version = ({ cluster }: Call): object => cluster.version;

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

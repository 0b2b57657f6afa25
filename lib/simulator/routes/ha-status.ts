import type { Call } from "../model/call";
import { secondsOn } from "../model/clock";
import type { Cluster } from "../model/cluster";
import { sidOf } from "../model/ha";
import type { ClusterNode, Config, HaService } from "../model/state";
import { route, type Route } from "./route";

/** A cluster is taken to have used HA before, so its manager is there even with no resource. */
export const hasHaManager = ({ nodes, ha }: Cluster): boolean => nodes.size > 1 || ha.services.size > 0;

/** The manager's state in the light of what is asked for. */
function stateInWords(service: HaService | undefined, options: Config | undefined): string {
  if (!options) return "deleting";
  if (options.state === "ignored") return "ignored";
  if (!service) return "queued";
  if (service.state === "started" && !service.running) return "starting";
  const words: Config = {
    "stopped/started": "starting",
    "stopped/disabled": "disabled",
    "started/stopped": "stopping",
    "started/disabled": "stopping",
    "error/disabled": "clearing error flag",
  };
  return words[`${service.state}/${options.state}`] ?? service.state;
}

function serviceRow(cluster: Cluster, vmid: number): object {
  const vm = cluster.guest(vmid);
  const service = cluster.ha.services.get(vmid);
  const sid = sidOf(cluster, vmid);
  const node = service?.node ?? vm?.node;
  const state = stateInWords(service, vm?.ha);
  return {
    id: `service:${sid}`,
    type: "service",
    sid,
    node,
    state,
    status: `${sid} (${node}, ${state})`,
    crm_state: service?.state,
    ...(vm?.ha && {
      request_state: vm.ha.state,
      group: vm.ha.group,
      max_restart: Number(vm.ha.max_restart ?? 1),
      max_relocate: Number(vm.ha.max_relocate ?? 1),
      failback: cluster.release === 9 ? Number(vm.ha.failback ?? 1) : undefined,
    }),
  };
}

function daemonRows(cluster: Cluster): object[] {
  const timestamp = secondsOn(cluster.settings.clock);
  const date = new Date(timestamp * 1000).toUTCString();
  const master = cluster.contactNode;
  const agentRow = ({ name, online }: ClusterNode): object => ({
    id: `lrm:${name}`,
    type: "lrm",
    node: name,
    status: `${name} (${online ? "active" : "old timestamp - dead?"}, ${date})`,
    timestamp,
  });
  const fencing = {
    id: "fencing",
    type: "fencing",
    node: master,
    "armed-state": "armed",
    status: "armed (CRM watchdog active)",
  };
  return [
    { id: "master", type: "master", node: master, status: `${master} (active, ${date})`, timestamp },
    ...(cluster.release === 9 ? [fencing] : []),
    ...[...cluster.nodes.values()].map(agentRow),
  ];
}

function currentStatus({ cluster, caller }: Call): object[] {
  caller.needs("/", "Sys.Audit");
  const { quorate, contactNode, ha } = cluster;
  const status = quorate ? "OK" : "No quorum";
  return [
    { id: "quorum", type: "quorum", node: contactNode, quorate: Number(quorate), status },
    ...(hasHaManager(cluster) ? daemonRows(cluster) : []),
    ...[...new Set([...ha.services.keys(), ...ha.resources])].map((vmid) => serviceRow(cluster, vmid)),
  ];
}

export const haStatusRoutes: readonly Route[] = [route("GET /cluster/ha/status/current", {}, currentStatus)];

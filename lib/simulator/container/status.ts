import type { Cluster } from "../model/cluster";
import type { Container } from "../model/state";
import { GIB, MIB, parseSize } from "../schema/size";
import { isRunning, isTemplate } from "../vm/config";
import { PRESSURE, zeros, type Report } from "../vm/usage";
import { parseMount } from "./mount";

/** Of a running container, Proxmox reports the file system's size, which is less than its volume's. */
const USABLE_SHARE = 0.95;

const USAGE = zeros("cpu disk diskread diskwrite mem netin netout uptime");

function basics(container: Container): Report {
  const { vmid, config } = container;
  const rootSize = parseSize(parseMount(config.rootfs ?? "").size) || 4 * GIB;
  return {
    ...USAGE,
    vmid,
    name: config.hostname ?? `CT${vmid}`,
    status: container.power,
    maxdisk: isRunning(container) ? Math.floor(rootSize * USABLE_SHARE) : rootSize,
    maxmem: Number(config.memory ?? 512) * MIB,
  };
}

const cpusOf = (cluster: Cluster, { node, config }: Container): number =>
  Number(config.cores ?? config.cpulimit) || cluster.node(node).cpus;

/** A row of a node's container list. */
export function containerSummary(cluster: Cluster, container: Container): Report {
  const { vmid, config, startCount } = container;
  return {
    ...basics(container),
    type: "lxc",
    cpus: cpusOf(cluster, container),
    swap: 0,
    maxswap: Number(config.swap ?? 0) * MIB,
    tags: config.tags,
    lock: config.lock,
    template: isTemplate(config) ? 1 : undefined,
    ...(isRunning(container) && { ...PRESSURE, pid: vmid * 10 + startCount }),
  };
}

/** What the statistics daemon notes of it. */
export const containerSample = (cluster: Cluster, container: Container): Report => ({
  ...basics(container),
  maxcpu: cpusOf(cluster, container),
  memhost: 0,
  template: Number(isTemplate(container.config)),
});

import { containerSample } from "../container/status";
import { VERSIONS, type Cluster, type Statistics } from "../model/cluster";
import { isHaManaged } from "../model/ha";
import type { Config, Vm } from "../model/state";
import { MIB, parseSize } from "../schema/size";
import { bootDrivesOf } from "./boot";
import { entriesOf, hasAgent, isRunning, isTemplate, maxCpusOf, memoryOf } from "./config";
import { driveAt, drivesOf, isCdrom } from "./drive";
import { machineWithRevision } from "./machine";
import { PRESSURE, zeros, type Report } from "./usage";

const DISK_TRAFFIC = zeros("diskread diskwrite");

function bootDiskSize(config: Config): number {
  const disk = bootDrivesOf(config)
    .map((slot) => driveAt(config, slot))
    .find((drive) => drive && !isCdrom(drive));
  return parseSize(disk?.size) ?? 0;
}

const cpusOf = (config: Config): number => Number(config.vcpus ?? maxCpusOf(config));

/** One literal, which the lists extend in place: spreading it for each of 10,000 VMs is several times slower. */
function basics(vm: Vm): Report {
  return {
    vmid: vm.vmid,
    name: vm.config.name ?? `VM ${vm.vmid}`,
    status: isRunning(vm) ? "running" : "stopped",
    maxdisk: bootDiskSize(vm.config),
    maxmem: memoryOf(vm.config) * MIB,
    cpu: 0,
    disk: 0,
    mem: 0,
    memhost: 0,
    netin: 0,
    netout: 0,
    uptime: 0,
  };
}

/** A row of a node's VM list. */
export function summaryOf(vm: Vm): Report {
  const { vmid, config } = vm;
  const row = Object.assign(basics(vm), {
    cpus: cpusOf(config),
    tags: config.tags,
    lock: config.lock,
    template: isTemplate(config) ? 1 : undefined,
    serial: entriesOf(config, "serial").length > 0 ? 1 : undefined,
  });
  return isRunning(vm) ? Object.assign(row, PRESSURE, { pid: vmid * 10 + vm.startCount }) : row;
}

function processStatus(cluster: Cluster, { vmid, config }: Vm): Report {
  const disks = drivesOf(config).map(([slot]) => [slot, zeros("rd_bytes wr_bytes")] as const);
  const memory = memoryOf(config) * MIB;
  const taps = entriesOf(config, "net").map(
    ([slot]) => [slot.replace("net", `tap${vmid}i`), zeros("netin netout")] as const,
  );
  return {
    ...DISK_TRAFFIC,
    ...(config.balloon !== "0" && { balloon: memory, ballooninfo: { actual: memory, max_mem: memory } }),
    "proxmox-support": {},
    "running-machine": machineWithRevision(cluster, config),
    "running-qemu": VERSIONS[cluster.release].qemu,
    ...(disks.length > 0 && { blockstat: Object.fromEntries(disks) }),
    ...(taps.length > 0 && { nics: Object.fromEntries(taps) }),
  };
}

export function haStatusOf(cluster: Cluster, guest: Vm): Report {
  if (!isHaManaged(guest)) return { managed: 0 };
  return { managed: 1, state: cluster.ha.services.get(guest.vmid)?.state ?? null, group: guest.ha?.group };
}

export function currentStatus(cluster: Cluster, vm: Vm): Report {
  return {
    ...summaryOf(vm),
    qmpstatus: vm.power,
    ha: haStatusOf(cluster, vm),
    ...(hasAgent(vm.config) && { agent: 1 }),
    ...(vm.config.vga !== undefined && { clipboard: /clipboard=(\w+)/.exec(vm.config.vga)?.[1] ?? null }),
    ...(isRunning(vm) && processStatus(cluster, vm)),
  };
}

function sample(cluster: Cluster, vm: Vm): Report {
  if (vm.type === "lxc") return containerSample(cluster, vm);
  const { config, power } = vm;
  return Object.assign(basics(vm), DISK_TRAFFIC, {
    status: power,
    maxcpu: cpusOf(config),
    template: Number(isTemplate(config)),
  });
}

export function takeStatistics(cluster: Cluster): Statistics {
  const vms = new Map(cluster.allGuests().map((vm) => [vm.vmid, sample(cluster, vm)]));
  cluster.statistics = { takenAt: cluster.settings.clock.now(), vms };
  return cluster.statistics;
}

/** A node that loses power leaves its last figures in the lists. */
export function keepLastSample(cluster: Cluster, vm: Vm): void {
  cluster.lastSamples.set(vm.vmid, sample(cluster, vm));
}

function sampleOf(cluster: Cluster, vm: Vm): Report | undefined {
  const { clock, statisticsMs } = cluster.settings;
  const { online, crashed } = cluster.node(vm.node);
  if (crashed) return cluster.lastSamples.get(vm.vmid);
  if (!online) return undefined;
  if (statisticsMs === 0) return sample(cluster, vm);
  const last = cluster.statistics;
  return (last && clock.now() - last.takenAt < statisticsMs ? last : takeStatistics(cluster)).vms.get(
    vm.vmid,
  );
}

/** What the cluster-wide lists say of a guest. Its name, status and sizes are as old as the statistics. */
export function resourceOf(cluster: Cluster, vm: Vm): Report {
  const { vmid, node, type = "qemu" } = vm;
  return { id: `${type}/${vmid}`, type, vmid, node, status: "unknown", ...sampleOf(cluster, vm) };
}

import { fail } from "../../errors";
import { memoryOn } from "../../model/cluster";
import type { Config } from "../../model/state";
import { readProperties } from "../../schema/property-string";
import { MIB } from "../../schema/size";
import { NUMA } from "../../schema/vm-options";
import { entriesOf, hotplugFeatures, maxCpusOf, memoryOf } from "../config";
import { FIXED_MEMORY_MIB, fillModules } from "../memory-modules";
import { qemuExits, type Attempt } from "./attempt";

const socketsOf = (config: Config): number => Number(config.sockets ?? 1);

const highestIn = (ranges: string): number => Math.max(...ranges.split(/[;-]/).map(Number));

/** Returns the part of the memory that is not in modules. */
function checkPluggable(config: Config): number {
  if (config.numa !== "1") fail("NUMA needs to be enabled for memory hotplug");
  if (entriesOf(config, "numa").length > 0)
    fail("cannot enable memory hotplugging with custom NUMA topology");
  const memory = memoryOf(config);
  const fixed = FIXED_MEMORY_MIB * (config.hugepages === "1024" ? socketsOf(config) : 1);
  if (memory < fixed) fail(`minimum memory must be ${fixed}MB`);
  if (entriesOf(config, "virtiofs").length > 0)
    fail("Memory hotplug does not work in combination with virtio-fs.");
  const { total, lastModule } = fillModules(memory, fixed);
  if (total > memory) fail(`memory size (${memory}) must be aligned to ${lastModule} for hotplugging`);
  return fixed;
}

function checkHugePages({ hugepages }: Config, size: number): void {
  if (!hugepages) return;
  if (size % 2 !== 0) fail(`memory size '${size}' is not a positive even integer; cannot use for hugepages`);
  if (hugepages === "1024" && size % 1024 !== 0)
    fail(`Memory size ${size} is not a multiple of the requested hugepages size 1024`);
}

/** Each simulated host has one NUMA node. Returns the guest node's memory. */
function checkNumaNode(attempt: Attempt, key: string, value: string): number {
  const { config } = attempt;
  const { cpus = "0", memory, hostnodes, policy } = readProperties(NUMA, value);
  if (!Number(memory)) fail(`missing NUMA ${key.replace("numa", "node")} memory value`);
  checkHugePages(config, Number(memory));
  if (hostnodes && highestIn(hostnodes) > 0) fail(`host NUMA node${highestIn(hostnodes)} doesn't exist`);
  if (hostnodes && !policy) fail(`you need to define a policy for hostnode ${hostnodes}`);
  if (!hostnodes && config.hugepages) fail("numa hostnodes need to be defined to use hugepages");
  if (highestIn(cpus) >= maxCpusOf(config))
    qemuExits(
      attempt,
      `CPU index (${highestIn(cpus)}) should be smaller than maxcpus (${maxCpusOf(config)})`,
    );
  return Number(memory);
}

function checkNuma(attempt: Attempt, fixed: number): void {
  const { config } = attempt;
  const sizes = entriesOf(config, "numa").map(([key, value]) => checkNumaNode(attempt, key, value));
  if (sizes.length > 0) {
    if (sizes.reduce((sum, size) => sum + size) !== fixed)
      fail("total memory for NUMA nodes must be equal to vm static memory");
    return;
  }
  if (config.hugepages && socketsOf(config) > 1) fail("host NUMA node1 doesn't exist");
  checkHugePages(config, fixed);
}

export function checkMemory(attempt: Attempt): void {
  const { config } = attempt;
  const memory = memoryOf(config);
  const fixed = hotplugFeatures(config).includes("memory") ? checkPluggable(config) : memory;
  if (config.numa === "1") checkNuma(attempt, fixed);
  else if (config.hugepages) fail("numa needs to be enabled to use hugepages");
  if (memory * MIB > memoryOn(attempt.host))
    qemuExits(attempt, "cannot set up guest memory 'pc.ram': Cannot allocate memory");
}

import { fail } from "../../errors";
import { VERSIONS } from "../../model/cluster";
import { CPU_MODELS_OF_32_BITS, isCpuModelOf } from "../../schema/cpu-models";
import { readProperties } from "../../schema/property-string";
import { VGA } from "../../schema/vm-options";
import { hotplugFeatures, maxCpusOf } from "../config";
import { cpuTypeOf, customModelOf, missingCpuModel } from "../cpu";
import {
  architectureOf,
  checkClipboard,
  checkIommu,
  highestRevisionOf,
  isVersionAtLeast,
  MACHINE_VERSIONS,
  machineVersionOf,
  machineWithRevision,
} from "../machine";
import { qemuExits, type Attempt } from "./attempt";

export function checkMachine(attempt: Attempt): void {
  const { cluster, host, config } = attempt;
  const { qemu } = VERSIONS[cluster.release];
  const version = machineVersionOf(cluster, config);
  const type = machineWithRevision(cluster, config);
  const tooOld = `is too old to run machine type '${type}', please upgrade node '${host.name}'`;
  if (!isVersionAtLeast(qemu, version)) fail(`Installed QEMU version '${qemu}' ${tooOld}`);
  const highest = highestRevisionOf(version);
  if (Number(/\+pve(\d+)/.exec(type)?.[1]) > highest)
    fail(`Installed qemu-server (max feature level for ${version} is pve${highest}) ${tooOld}`);
  checkIommu(config);

  const fitsArchitecture = type.startsWith("virt") === (config.arch === "aarch64");
  if (!fitsArchitecture || !MACHINE_VERSIONS[cluster.release].includes(version))
    qemuExits(attempt, `unsupported machine type: "${type}"`);
}

export function checkFirmware({ config, log }: Attempt): void {
  if (config.bios !== "ovmf") {
    if (config["amd-sev"]) fail("To use AMD SEV, you need to change the BIOS to OVMF.");
    if (config["intel-tdx"]) fail("To use Intel TDX, you need to change the BIOS to OVMF.");
    return;
  }
  if (CPU_MODELS_OF_32_BITS.includes(cpuTypeOf(config) ?? ""))
    fail("OVMF (UEFI) BIOS is not supported on 32-bit CPU types");
  if (!config.efidisk0) log("WARN: no efidisk configured! Using temporary efivars disk.");
}

export function checkCpus(attempt: Attempt): void {
  const { cluster, host, config } = attempt;
  const architecture = architectureOf(config);
  const most = maxCpusOf(config);
  const vcpus = Number(config.vcpus ?? most);
  if (most > host.cpus) fail(`MAX ${host.cpus} vcpus allowed per VM on this node`);
  if (architecture !== "x86_64" && vcpus > 1 && hotplugFeatures(config).includes("cpu"))
    fail("Hotplug of non x86_64 CPU not yet supported");

  const type = cpuTypeOf(config);
  const missing = missingCpuModel(cluster, config);
  if (missing) fail(missing);
  if (type && !customModelOf(config) && !isCpuModelOf(architecture, type))
    fail(`CPU model '${type}' does not exist for configured vCPU architecture '${architecture}'`);
  if (type === "host" && config.kvm === "0") qemuExits(attempt, "CPU model 'host' requires KVM or HVF");
  if (vcpus > most) qemuExits(attempt, "Invalid CPU topology: maxcpus must be equal to or greater than smp");
}

export function checkDisplay(attempt: Attempt): void {
  checkClipboard(attempt.config);
  const { type, memory } = readProperties(VGA, attempt.config.vga);
  if (type === "cirrus" && memory && !["4", "8", "16"].includes(memory))
    qemuExits(attempt, `Invalid cirrus_vga ram size '${memory}'`);
}

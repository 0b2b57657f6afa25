import { fail } from "../errors";
import { asRoot, startTask, vmJob, type VmContext } from "../model/call";
import type { Cluster } from "../model/cluster";
import type { Vm } from "../model/state";
import type { Job, Log } from "../model/tasks";
import { percentDecode } from "../schema/formats";
import { readProperties } from "../schema/property-string";
import { HOSTPCI } from "../schema/vm-options";
import { buildCloudInitImage } from "./cloud-init";
import { assertUnlocked, entriesOf, hotplugFeatures, isRunning, isTemplate, maxCpusOf } from "./config";
import { drivesOf, isCloudInit } from "./drive";
import { machineTypeOf } from "./machine";
import { isMappedOn, mappedDevicesOf } from "./mapped-devices";
import { hasBridge, parseNic } from "./nic";
import { applyPending } from "./pending";

export interface PowerOptions {
  readonly skipLock?: boolean;
  /** How long the guest has to shut down, in seconds. */
  readonly timeout?: number;
  readonly forceStop?: boolean;
}

const SHUTDOWN_TIMEOUT_SECONDS = 60;
const RESTART_DELAY_SECONDS = 1;

function checkDrives(cluster: Cluster, { node, config }: Vm, log: Log): void {
  const machineVersion = Number(/-(\d+)\.\d+/.exec(machineTypeOf(cluster, config))?.[1]);
  for (const [slot, drive] of drivesOf(config)) {
    if (!isCloudInit(drive) && cluster.storages.locate(node, drive.file))
      cluster.storages.existing(node, drive.file);
    if (!slot.startsWith("scsi")) continue;
    if (Buffer.byteLength(percentDecode(drive.serial ?? "")) > (machineVersion < 10 ? 20 : 36)) {
      log(`kvm: the serial number of ${slot} is too long`);
      fail("start failed: QEMU exited with code 1");
    }
    if (drive.iothread === "1" && config.scsihw !== "virtio-scsi-single") {
      log("WARN: iothread is only valid with virtio disk or virtio-scsi-single controller, ignoring");
    }
  }
}

/** Whether `node` has what the VM needs to run. */
export function checkHardware(cluster: Cluster, { config }: Vm, node: string): void {
  const { cpus } = cluster.node(node);
  if (maxCpusOf(config) > cpus) fail(`MAX ${cpus} vcpus allowed per VM on this node`);
  if (hotplugFeatures(config).includes("memory") && config.numa !== "1")
    fail("NUMA needs to be enabled for memory hotplug");
  for (const nic of entriesOf(config, "net").map(([, value]) => parseNic(value))) {
    if (!hasBridge(cluster, node, nic)) fail(`bridge '${nic.bridge}' does not exist`);
  }
  for (const device of mappedDevicesOf(config)) {
    if (!isMappedOn(cluster, node, device))
      fail(`${device.kind.toUpperCase()} device mapping not found for '${device.id}'`);
  }
  const needsExpress = entriesOf(config, "hostpci").some(
    ([, value]) => readProperties(HOSTPCI, value).pcie === "1",
  );
  if (needsExpress && !machineTypeOf(cluster, config).includes("q35"))
    fail("q35 machine model is not enabled");
}

/** Pending changes are applied as soon as QEMU is gone. */
export function powerOff(cluster: Cluster, vm: Vm): void {
  if (!isRunning(vm)) return;
  vm.power = "stopped";
  applyPending(cluster, vm);
}

export function startJob(context: VmContext, { skipLock }: PowerOptions = {}): Job {
  const { cluster, node, vmid } = context;
  return vmJob(context, "qmstart", (log) => {
    const vm = cluster.vm(node, vmid);
    if (isTemplate(vm.config)) fail("you can't start a vm if it's a template");
    if (!skipLock && vm.config.lock !== "suspended") assertUnlocked(vm);
    if (isRunning(vm)) fail(`VM ${vmid} already running`);
    applyPending(cluster, vm);
    buildCloudInitImage(cluster, vm);
    checkHardware(cluster, vm, node);
    checkDrives(cluster, vm, log);
    if (vm.config.lock === "suspended") delete vm.config.lock;
    vm.power = "running";
    vm.startCount++;
  });
}

export function stopJob(context: VmContext, { skipLock }: PowerOptions = {}): Job {
  const { cluster, node, vmid } = context;
  return vmJob(context, "qmstop", () => {
    const vm = cluster.vmProcess(node, vmid);
    if (!skipLock && isRunning(vm)) assertUnlocked(vm);
    powerOff(cluster, vm);
  });
}

export function shutdownJob(context: VmContext, options: PowerOptions = {}): Job {
  const { cluster, node, vmid } = context;
  const ignored = cluster.findVm(node, vmid)?.power === "running" && !cluster.guests.of(vmid).obeysShutdown;
  const stop = stopJob(context, options);
  return {
    ...stop,
    type: "qmshutdown",
    extraMs: ignored ? cluster.scaledMs(options.timeout ?? SHUTDOWN_TIMEOUT_SECONDS) : 0,
    finish(log) {
      if (ignored && !options.forceStop) fail("VM quit/powerdown failed - got timeout");
      stop.finish(log);
    },
  };
}

/** Ends once the VM is down. Another task starts it a little later. */
export function rebootJob(context: VmContext, options: PowerOptions): Job {
  const { cluster } = context;
  const shutdown = shutdownJob(context, options);
  const root = asRoot(cluster, context);
  return {
    ...shutdown,
    type: "qmreboot",
    finish(log) {
      shutdown.finish(log);
      cluster.tasks.later(cluster.scaledMs(RESTART_DELAY_SECONDS), () => startTask(root, startJob(root)));
    },
  };
}

import { fail } from "../errors";
import { asRoot, startTask, vmJob, type VmContext } from "../model/call";
import type { Cluster } from "../model/cluster";
import { isHaManaged } from "../model/ha";
import type { Vm } from "../model/state";
import type { Job } from "../model/tasks";
import { buildCloudInitImage } from "./cloud-init";
import { assertUnlocked, isRunning, isTemplate } from "./config";
import { applyPending } from "./pending";
import { checkHardware, checkVolumes, reservePciDevices } from "./start";

export interface PowerOptions {
  readonly skipLock?: boolean;
  /** How long the guest has to shut down, in seconds. */
  readonly timeout?: number;
  readonly forceStop?: boolean;
}

export const SHUTDOWN_TIMEOUT_SECONDS = 60;
const RESTART_DELAY_SECONDS = 1;

/** Pending changes are applied as soon as QEMU is gone. */
export function powerOff(cluster: Cluster, vm: Vm): void {
  if (!isRunning(vm)) return;
  vm.power = "stopped";
  cluster.ha.notice(vm.vmid);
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
    checkVolumes(cluster, vm);
    checkHardware(cluster, vm, node, log);
    reservePciDevices(cluster, vm);
    if (vm.config.lock === "suspended") delete vm.config.lock;
    vm.power = "running";
    vm.startCount++;
    cluster.ha.notice(vmid);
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

/** Ends once the VM is down. Another task starts it a little later, which for an HA resource is HA's. */
export function rebootJob(context: VmContext, options: PowerOptions): Job {
  const { cluster } = context;
  const shutdown = shutdownJob(context, options);
  const root = asRoot(cluster, context);
  return {
    ...shutdown,
    type: "qmreboot",
    finish(log) {
      shutdown.finish(log);
      if (isHaManaged(cluster.vms.get(context.vmid))) return;
      cluster.tasks.later(cluster.scaledMs(RESTART_DELAY_SECONDS), () => startTask(root, startJob(root)));
    },
  };
}

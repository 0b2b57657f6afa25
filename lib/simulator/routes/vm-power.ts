import { fail } from "../errors";
import { haStartJob, haStopJob } from "../ha/requests";
import { vmJob, vmOf, type VmCall } from "../model/call";
import { isHaManaged } from "../model/ha";
import type { Vm } from "../model/state";
import type { Job } from "../model/tasks";
import { flag, integer, type Shape } from "../schema/field";
import { assertUnlocked, isRunning, rootOnlyFlag } from "../vm/config";
import {
  rebootJob,
  SHUTDOWN_TIMEOUT_SECONDS,
  shutdownJob,
  startJob,
  stopJob,
  type PowerOptions,
} from "../vm/power";
import { currentStatus } from "../vm/status";
import { vmRoute, vmTaskRoute, type Route } from "./route";

const skiplock = flag;
const timeout = integer(0);

export function optionsOf(call: VmCall): PowerOptions {
  return {
    skipLock: rootOnlyFlag(call, "skiplock"),
    timeout: call.params.number("timeout"),
    forceStop: call.params.flag("forceStop"),
  };
}

const goesThroughHa = ({ cluster, node, vmid }: VmCall): boolean => isHaManaged(cluster.findVm(node, vmid));

function runningVm({ cluster, node, vmid }: VmCall): Vm {
  const vm = cluster.vmProcess(node, vmid);
  return isRunning(vm) ? vm : fail(`VM ${vmid} not running`);
}

function start(call: VmCall): Job {
  return goesThroughHa(call) ? haStartJob(call) : startJob(call, optionsOf(call));
}

export function overruleShutdowns({ cluster: { tasks }, vmid, params }: VmCall, taskType: string): void {
  if (!params.flag("overrule-shutdown")) return;
  for (const { upid, type, id } of tasks.active()) {
    if (type === taskType && id === String(vmid)) tasks.interrupt(upid);
  }
}

function stop(call: VmCall): Job {
  if (goesThroughHa(call)) return haStopJob(call, 0);
  overruleShutdowns(call, "qmshutdown");
  return stopJob(call, optionsOf(call));
}

function assertNotPaused(call: VmCall): void {
  const isPaused = call.cluster.findVm(call.node, call.vmid)?.power === "paused";
  if (isPaused && !call.params.flag("forceStop")) fail("VM is paused - cannot shutdown");
}

function shutdown(call: VmCall): Job {
  assertNotPaused(call);
  return goesThroughHa(call)
    ? haStopJob(call, call.params.number("timeout") ?? SHUTDOWN_TIMEOUT_SECONDS)
    : shutdownJob(call, optionsOf(call));
}

function reboot(call: VmCall): Job {
  assertNotPaused(call);
  runningVm(call);
  return rebootJob(call, optionsOf(call));
}

/** For the actions that keep the same QEMU process, and so apply nothing that is pending. */
function signal(type: string, power?: Vm["power"]): (call: VmCall) => Job {
  return (call) => {
    const { skipLock } = optionsOf(call);
    runningVm(call);
    return vmJob(call, type, () => {
      const vm = runningVm(call);
      if (!skipLock) assertUnlocked(vm);
      vm.power = power ?? vm.power;
    });
  };
}

const action = (name: string, params: Shape, jobFor: (call: VmCall) => Job): Route =>
  vmTaskRoute(`POST /status/${name}`, ["VM.PowerMgmt"], params, jobFor);

export const vmPowerRoutes: readonly Route[] = [
  vmRoute("GET /status/current", ["VM.Audit"], {}, (call) => currentStatus(call.cluster, vmOf(call))),
  action("start", { skiplock, timeout }, start),
  action("stop", { skiplock, timeout, keepActive: flag, "overrule-shutdown": flag }, stop),
  action("shutdown", { skiplock, timeout, keepActive: flag, forceStop: flag }, shutdown),
  action("reboot", { timeout }, reboot),
  action("reset", { skiplock }, signal("qmreset")),
  action("suspend", { skiplock }, signal("qmpause", "paused")),
  action("resume", { skiplock }, signal("qmresume", "running")),
];

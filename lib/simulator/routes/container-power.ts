import { rebootJob, shutdownJob, startJob, stopJob } from "../container/power";
import { containerSummary } from "../container/status";
import { fail, reject } from "../errors";
import { haStartJob, haStopJob } from "../ha/requests";
import { vmOf, type VmCall } from "../model/call";
import { isHaManaged } from "../model/ha";
import type { Container } from "../model/state";
import type { Job } from "../model/tasks";
import { flag, integer, type Shape } from "../schema/field";
import { isRunning } from "../vm/config";
import { SHUTDOWN_TIMEOUT_SECONDS } from "../vm/power";
import { haStatusOf } from "../vm/status";
import { containerRoute, containerTaskRoute, type Route } from "./route";
import { optionsOf, overruleShutdowns } from "./vm-power";

const timeout = integer(0);

/** Unlike for a VM, the state is checked before the task, and one that does not exist is just not running. */
function findRunning({ cluster, node, vmid }: VmCall): Container | undefined {
  const container = cluster.containers.get(vmid);
  return container?.node === node && isRunning(container) ? container : undefined;
}

function start(call: VmCall): Job {
  const options = optionsOf(call);
  if (findRunning(call)) fail(`CT ${call.vmid} already running`);
  return isHaManaged(call.cluster.containers.get(call.vmid)) ? haStartJob(call) : startJob(call, options);
}

function stop(call: VmCall): Job {
  const options = optionsOf(call);
  if (isHaManaged(findRunning(call) ?? fail(`CT ${call.vmid} not running`))) {
    if (call.params.flag("overrule-shutdown"))
      reject("overrule-shutdown", "Not applicable for HA resources.");
    return haStopJob(call, 0);
  }
  overruleShutdowns(call, "vzshutdown");
  return stopJob(call, options);
}

function shutdown(call: VmCall): Job {
  return isHaManaged(findRunning(call) ?? fail(`CT ${call.vmid} not running`))
    ? haStopJob(call, call.params.number("timeout") ?? SHUTDOWN_TIMEOUT_SECONDS)
    : shutdownJob(call, optionsOf(call));
}

function reboot(call: VmCall): Job {
  if (!findRunning(call)) fail(`VM ${call.vmid} not running`);
  return rebootJob(call, optionsOf(call));
}

const action = (name: string, params: Shape, jobFor: (call: VmCall) => Job): Route =>
  containerTaskRoute(`POST /status/${name}`, ["VM.PowerMgmt"], params, jobFor);

export const containerPowerRoutes: readonly Route[] = [
  containerRoute("GET /status/current", ["VM.Audit"], {}, (call) => ({
    ...containerSummary(call.cluster, vmOf(call)),
    ha: haStatusOf(call.cluster, vmOf(call)),
  })),
  action("start", { skiplock: flag, debug: flag }, start),
  action("stop", { skiplock: flag, "overrule-shutdown": flag }, stop),
  action("shutdown", { timeout, forceStop: flag }, shutdown),
  action("reboot", { timeout }, reboot),
];

import { fail } from "../errors";
import { startTask, vmJob, vmOf, type VmContext } from "../model/call";
import type { Cluster } from "../model/cluster";
import type { Container } from "../model/state";
import { noLog, type Job, type Log } from "../model/tasks";
import { assertUnlocked, isRunning, isTemplate } from "../vm/config";
import { plugProblem } from "../vm/nic";
import { SHUTDOWN_TIMEOUT_SECONDS, type PowerOptions } from "../vm/power";
import { checkLxcConfig } from "./config";
import { mountsOf, typeOfMount } from "./mount";
import { nicsOf } from "./nic";
import { applyPending } from "./pending";
import { isMountable } from "./volumes";

/** What LXC logs when it gives up. A mount that fails is not named. */
function startupProblem(
  cluster: Cluster,
  { vmid, node, config }: Container,
  skipLock: boolean,
): string | undefined {
  const volumes = mountsOf(config)
    .filter(([, mount]) => typeOfMount(mount) === "volume")
    .map(([slot, { file }]) => ({ slot, ...cluster.storages.existing(node, file) }));
  const isLocked = !skipLock && (config.lock ?? "mounted") !== "mounted";
  if (isLocked || !volumes.every(isMountable))
    return `Failed to run lxc.hook.pre-start for container "${vmid}"`;

  const nics = nicsOf(config).map(([, nic]) => nic);
  if (nics.some((nic) => plugProblem(cluster.node(node), nic))) return "Failed to create network device";
  const twice = nics.find((nic, index) => nics.findIndex(({ name }) => name === nic.name) < index);
  if (twice) return `File exists - Failed to rename network device to "${twice.name}"`;

  const hasNoSystem = volumes.some(({ slot, volume }) => slot === "rootfs" && !volume.ostype);
  return hasNoSystem ? 'No such file or directory - Failed to exec "/sbin/init"' : undefined;
}

export function powerOn(cluster: Cluster, container: Container, log: Log, skipLock = false): void {
  applyPending(cluster, container, log);
  checkLxcConfig(cluster, container);
  const problem = startupProblem(cluster, container, skipLock);
  if (problem) {
    log(problem);
    fail(`startup for container '${container.vmid}' failed`);
  }
  container.power = "running";
  container.startCount++;
  cluster.ha.notice(container.vmid);
}

/** Pending changes are applied as soon as it has stopped. */
export function powerOff(cluster: Cluster, container: Container): void {
  if (!isRunning(container)) return;
  container.power = "stopped";
  cluster.ha.notice(container.vmid);
  applyPending(cluster, container, noLog);
}

function loadUnlocked(context: VmContext, skipLock = false): Container {
  const container = vmOf(context);
  if (!skipLock && container.config.lock !== "mounted") assertUnlocked(container);
  return container;
}

export function startJob(context: VmContext, { skipLock }: PowerOptions = {}): Job {
  return vmJob(context, "vzstart", (log) => {
    if (isTemplate(vmOf(context).config)) fail("you can't start a CT if it's a template");
    const container = loadUnlocked(context, skipLock);
    const { config } = container;
    if (config.unprivileged === "1" && mountsOf(config).some(([, { quota }]) => quota === "1"))
      fail("Quotas are not supported by unprivileged containers.");
    if (!isRunning(container)) powerOn(context.cluster, container, log, skipLock);
  });
}

/** The start that follows a create or a rollback. It is a task of its own, whose id nobody is told. */
export function startAfterwards(context: VmContext): void {
  startTask({ ...context, fault: undefined }, startJob(context));
}

export function stopJob(context: VmContext, { skipLock }: PowerOptions = {}): Job {
  return vmJob(context, "vzstop", () => powerOff(context.cluster, loadUnlocked(context, skipLock)));
}

/** How long a guest that ignores the request keeps a task waiting. */
export function shutdownWaitMs({ cluster, vmid }: VmContext, timeout = SHUTDOWN_TIMEOUT_SECONDS): number {
  const isIgnored =
    cluster.containers.get(vmid)?.power === "running" && !cluster.guests.of(vmid).obeysShutdown;
  return isIgnored ? cluster.scaledMs(timeout) : 0;
}

export function shutDown(cluster: Cluster, container: Container, forceStop = false): void {
  if (isRunning(container) && !forceStop && !cluster.guests.of(container.vmid).obeysShutdown)
    fail("container did not stop");
  powerOff(cluster, container);
}

export function shutdownJob(context: VmContext, { timeout, forceStop }: PowerOptions = {}): Job {
  const job = vmJob(context, "vzshutdown", () => {
    assertUnlocked(vmOf(context));
    shutDown(context.cluster, vmOf(context), forceStop);
  });
  return { ...job, extraMs: shutdownWaitMs(context, timeout) };
}

/** Unlike a VM's, it kills a guest that takes too long, and the start is part of the same task. */
export function rebootJob(context: VmContext, { timeout }: PowerOptions): Job {
  const job = vmJob(context, "vzreboot", (log) => {
    const container = vmOf(context);
    if (!isRunning(container)) return;
    powerOff(context.cluster, container);
    powerOn(context.cluster, container, log);
  });
  return { ...job, extraMs: shutdownWaitMs(context, timeout) };
}

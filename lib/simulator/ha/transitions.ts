import type { Cluster } from "../model/cluster";
import type { HaService, Vm } from "../model/state";
import { moveToNode } from "../vm/replication";
import { selectNode } from "./placement";

/** The next state, with what it needs. Nothing else of the old one survives, and so a waiting request is lost. */
export type Change = Pick<HaService, "state"> &
  Partial<Pick<HaService, "node" | "target" | "timeout" | "unreachable">>;

/** A lost node is fenced after a minute, and its lock runs out a minute and a half later. */
const ROUNDS_UNTIL_FENCE = 6;
const ROUNDS_UNTIL_RECOVERY = 9;

const shouldRun = (vm: Vm): boolean => vm.ha?.state === "started";

const resumed = (vm: Vm, node: string): Change => ({
  state: shouldRun(vm) ? "started" : "request_stop",
  node,
});

function after(rounds: number, cluster: Cluster, service: HaService, change: Change): Change | undefined {
  service.waited = (service.waited ?? 0) + 1;
  cluster.ha.unsettled.add(service.vmid);
  return service.waited > rounds ? change : undefined;
}

function whenStopped(vm: Vm, service: HaService): Change | undefined {
  const target = service.command?.target;
  delete service.command;
  if (service.succeeded) delete service.succeeded;
  if (target) return { state: "migrate", target };
  return shouldRun(vm) ? { state: "request_start" } : undefined;
}

function whenStartFailed(cluster: Cluster, vm: Vm, service: HaService): Change | undefined {
  service.failedNodes = [...(service.failedNodes ?? []), service.node];
  if (service.failedNodes.length > Number(vm.ha?.max_relocate ?? 1)) return { state: "error" };
  const target = selectNode(cluster, service, service.failedNodes);
  return target ? { state: "migrate", target } : undefined;
}

function whenStarted(cluster: Cluster, vm: Vm, service: HaService): Change | undefined {
  const { command, succeeded } = service;
  if (!shouldRun(vm)) return { state: "request_stop" };
  if (command?.target) return { state: "migrate", target: command.target };
  if (command) {
    cluster.ha.setResource(vm, { ...vm.ha, state: "stopped" });
    return { state: "request_stop", timeout: command.timeout };
  }

  delete service.succeeded;
  service.running = succeeded ?? service.running;
  if (succeeded === false) return whenStartFailed(cluster, vm, service);
  if (succeeded) delete service.failedNodes;
  const target = selectNode(cluster, service);
  return target && target !== service.node && target !== service.unreachable
    ? { state: "migrate", target }
    : undefined;
}

function whenMigrating(vm: Vm, { succeeded, target }: HaService): Change | undefined {
  if (succeeded === undefined) return undefined;
  return { ...resumed(vm, vm.node), unreachable: succeeded ? undefined : target };
}

/** Only the config moves. A local disk without a replica stays behind, and the start fails for it. */
function whenRecovering(cluster: Cluster, vm: Vm, service: HaService): Change | undefined {
  const node = selectNode(cluster, service);
  if (!node) return vm.ha?.state === "disabled" ? { state: "stopped" } : undefined;
  if (node !== vm.node) moveToNode(vm, node);
  delete vm.config.lock;
  return resumed(vm, node);
}

/** One step of the manager's state machine. Nothing if the resource stays as it is. */
export function nextState(cluster: Cluster, vm: Vm, service: HaService): Change | undefined {
  const { state, succeeded } = service;
  const isDisabled = vm.ha?.state === "disabled";
  const { online, crashed } = cluster.node(service.node);
  if (!online && ["started", "stopped", "request_stop", "migrate"].includes(state)) {
    const isLeftAlone = !crashed || (state === "stopped" && isDisabled);
    return isLeftAlone ? undefined : after(ROUNDS_UNTIL_FENCE, cluster, service, { state: "fence" });
  }
  switch (state) {
    case "request_start":
      return { state: "started" };
    case "started":
      return whenStarted(cluster, vm, service);
    case "request_stop":
      return succeeded === undefined ? undefined : { state: succeeded ? "stopped" : "error" };
    case "stopped":
      return whenStopped(vm, service);
    case "migrate":
      return whenMigrating(vm, service);
    case "fence":
      return after(ROUNDS_UNTIL_RECOVERY, cluster, service, { state: "recovery" });
    case "recovery":
      return whenRecovering(cluster, vm, service);
    case "error":
      if (!isDisabled) return undefined;
      delete service.failedNodes;
      return { state: "stopped" };
  }
}

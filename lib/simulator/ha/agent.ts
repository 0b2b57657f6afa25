import { migrationJob as containerMigrationJob } from "../container/migrate";
import { operationsOn } from "../container/operations";
import { asRoot, startTask } from "../model/call";
import type { Cluster } from "../model/cluster";
import type { HaService, Vm } from "../model/state";
import type { Job } from "../model/tasks";
import { isRunning } from "../vm/config";
import { migrationJob } from "../vm/migrate";

/** The nodes' side of HA. It brings each VM to the state that the manager has set, in tasks that run as root. */
export class HaAgent {
  private readonly busy = new Set<number>();

  constructor(private readonly cluster: Cluster) {}

  act(vm: Vm, service: HaService): void {
    const { state, target, timeout } = service;
    if (this.busy.has(vm.vmid) || service.succeeded !== undefined || !this.cluster.isReachable(vm.node))
      return;
    const root = asRoot(this.cluster, vm);

    const { startJob, stopJob, shutdownJob } = operationsOn(vm);
    if (state === "started") {
      if (!isRunning(vm)) this.run(vm, startJob(root), () => this.reportStart(vm, service));
      else if (!service.running) this.report(service, true);
    } else if (state === "migrate" && target) {
      this.migrate(vm, service, target);
    } else if (state === "request_stop" || state === "stopped") {
      const job =
        timeout === 0 ? stopJob(root) : shutdownJob(root, { timeout, forceStop: vm.type !== "lxc" });
      if (isRunning(vm)) this.run(vm, job, () => this.report(service, !isRunning(vm)));
      else if (state === "request_stop") this.report(service, true);
    }
  }

  /** The options of the caller's migration are not passed on. A container is shut down first, and started after. */
  private migrate(vm: Vm, service: HaService, target: string): void {
    const root = asRoot(this.cluster, vm);
    const reportArrival = (): void => this.report(service, vm.node === target);
    if (vm.node === target) reportArrival();
    else if (vm.type !== "lxc")
      this.run(vm, migrationJob(root, { target, withLocalDisks: true, force: true }), reportArrival);
    else if (!isRunning(vm)) this.run(vm, containerMigrationJob(root, { target }), reportArrival);
    else
      this.run(vm, operationsOn(vm).shutdownJob(root), () =>
        this.report(service, isRunning(vm) ? false : undefined),
      );
  }

  private run(vm: Vm, job: Job, then: () => void): void {
    this.busy.add(vm.vmid);
    startTask(asRoot(this.cluster, vm), {
      ...job,
      ended: () => {
        this.busy.delete(vm.vmid);
        then();
      },
    });
  }

  private reportStart(vm: Vm, service: HaService): void {
    const restarts = service.restarts ?? 0;
    const triesAgain = !isRunning(vm) && restarts < Number(vm.ha?.max_restart ?? 1);
    service.restarts = triesAgain ? restarts + 1 : 0;
    this.report(service, triesAgain ? undefined : isRunning(vm));
  }

  /** If the state has changed meanwhile, `service` is no longer the manager's, and the result is not read. */
  private report(service: HaService, succeeded: boolean | undefined): void {
    service.succeeded = succeeded;
    this.cluster.ha.unsettled.add(service.vmid);
    this.cluster.ha.wake();
  }
}

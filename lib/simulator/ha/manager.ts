import type { Cluster } from "../model/cluster";
import { isHaManaged } from "../model/ha";
import type { HaCommand, HaService, Vm } from "../model/state";
import { HaAgent } from "./agent";
import { blockersOn, partnersOf, rivalsOf } from "./placement";
import { nextState } from "./transitions";

/** Works in rounds, as Proxmox's does, but only while something is unsettled. */
export class HaManager {
  private readonly agent: HaAgent;
  private isScheduled = false;
  private holds = 0;

  constructor(private readonly cluster: Cluster) {
    this.agent = new HaAgent(cluster);
    cluster.ha.wake = () => this.schedule();
    this.schedule();
  }

  /** Stops the rounds. Returns a function that lets them go on. */
  hold(): () => void {
    let isHeld = true;
    this.holds++;
    return () => {
      if (isHeld) this.holds--;
      isHeld = false;
      this.schedule();
    };
  }

  round(): void {
    const { ha, quorate, settings } = this.cluster;
    if (!quorate) return;
    for (const vmid of ha.unsettled) this.readResource(vmid);
    for (const command of ha.commands.splice(0)) this.readCommand(command);
    const due = [...ha.unsettled].toSorted((a, b) => a - b);
    ha.unsettled.clear();

    for (const vmid of due) {
      const vm = this.cluster.guest(vmid);
      const service = ha.services.get(vmid);
      if (vm && service) this.agent.act(vm, this.advance(vm, service));
    }
    settings.onChange();
    this.schedule();
  }

  private schedule(): void {
    const { ha, tasks, quorate, settings } = this.cluster;
    if (this.isScheduled || this.holds > 0 || !quorate || ha.unsettled.size === 0) return;
    this.isScheduled = true;
    tasks.later(settings.haRoundMs, () => {
      this.isScheduled = false;
      if (this.holds === 0) this.round();
    });
  }

  private readResource(vmid: number): void {
    const { services } = this.cluster.ha;
    const vm = this.cluster.guest(vmid);
    const service = services.get(vmid);
    if (!vm || !isHaManaged(vm)) services.delete(vmid);
    else if (!service)
      services.set(vmid, {
        vmid,
        node: vm.node,
        state: vm.ha?.state === "started" ? "request_start" : "request_stop",
      });
    else if (service.state !== "migrate") service.node = vm.node;
  }

  /** A resource holds one request, so of two in one round only the later counts. */
  private readCommand(command: HaCommand): void {
    const { cluster } = this;
    const { vmid, target } = command;
    const service = cluster.ha.services.get(vmid);
    if (!service) return;
    if (target && (!cluster.nodes.get(target)?.online || target === service.node)) return;
    if (target && blockersOn(cluster, vmid, target).length > 0) return;

    const partners = target ? partnersOf(cluster, vmid) : [];
    for (const taker of [
      service,
      ...partners.filter((other) => ![other.node, other.target].includes(target)),
    ]) {
      taker.command = command;
      cluster.ha.unsettled.add(taker.vmid);
    }
  }

  /** Goes through as many states as need no work on a node. */
  private advance(vm: Vm, service: HaService): HaService {
    const { cluster } = this;
    const change = nextState(cluster, vm, service);
    if (!change) return service;
    const { vmid, node, failedNodes } = service;
    const next = { vmid, node, failedNodes, ...change };
    cluster.ha.services.set(vmid, next);
    for (const other of [...partnersOf(cluster, vmid), ...rivalsOf(cluster, vmid)])
      cluster.ha.unsettled.add(other.vmid);
    return this.advance(vm, next);
  }
}

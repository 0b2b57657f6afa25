import { createHash } from "node:crypto";
import type { Config, HaCommand, HaRule, HaService, State, Vm } from "./state";

/** Goes by the guest's type, or by what HA last knew of one that is gone. */
export function sidOf(
  cluster: { readonly ha: HaFiles; guest(vmid: number): Vm | undefined },
  vmid: number,
): string {
  const guest = cluster.guest(vmid);
  return `${(guest ? guest.type === "lxc" : cluster.ha.formerContainers.has(vmid)) ? "ct" : "vm"}:${vmid}`;
}

export const isHaManaged = (vm: Vm | undefined): boolean => vm?.ha !== undefined && vm.ha.state !== "ignored";

/** The digest of a file of many sections, kept up to date one section at a time. */
class FileDigest {
  private sum = 0n;

  /** Adds a section, or takes out one that was added. */
  toggle(section: unknown): void {
    this.sum ^= BigInt(`0x${createHash("sha1").update(JSON.stringify(section)).digest("hex")}`);
  }

  toString(): string {
    return createHash("sha1").update(String(this.sum)).digest("hex");
  }
}

/** HA's files: resources, rules, the queue of requests, and the manager's own view. */
export class HaFiles {
  /** The VMs that have an `ha` entry. */
  readonly resources = new Set<number>();
  /** It lags behind `resources` until the manager's next round. */
  readonly services: Map<number, HaService>;
  readonly commands: HaCommand[];
  readonly rules = new Map<string, HaRule>();
  /** Of version 8. */
  readonly groups: Map<string, Config>;
  readonly resourcesDigest = new FileDigest();
  readonly rulesDigest = new FileDigest();
  /** What the next round has to look at. A settled resource costs nothing. */
  readonly unsettled = new Set<number>();
  /** The manager lists a removed resource until its next round. */
  readonly formerContainers = new Set<number>();
  /** Set by the manager. */
  wake = (): void => {};
  private readonly rulesByVmid = new Map<number, Set<HaRule>>();

  constructor({ vms, containers, ha }: State) {
    this.services = new Map(ha.services.map((service) => [service.vmid, service]));
    this.commands = ha.commands;
    this.groups = new Map(Object.entries(ha.groups ?? {}));
    for (const rule of ha.rules) this.setRule(rule);
    for (const vm of [...vms, ...containers].filter((candidate) => candidate.ha)) {
      this.resources.add(vm.vmid);
      this.resourcesDigest.toggle([vm.vmid, vm.ha]);
    }
    this.noticeAll();
  }

  /** Has the next round look at the VM, if HA knows it. */
  notice(vmid: number): void {
    const service = this.services.get(vmid);
    if (!service && !this.resources.has(vmid)) return;
    delete service?.unreachable;
    this.unsettled.add(vmid);
    this.wake();
  }

  noticeAll(): void {
    for (const vmid of [...this.resources, ...this.services.keys()]) this.notice(vmid);
  }

  queue(command: HaCommand): void {
    this.commands.push(command);
    this.notice(command.vmid);
  }

  setResource(vm: Vm, options: Config): void {
    if (vm.ha) this.resourcesDigest.toggle([vm.vmid, vm.ha]);
    vm.ha = Object.fromEntries(Object.entries(options).toSorted(([a], [b]) => a.localeCompare(b)));
    this.resourcesDigest.toggle([vm.vmid, vm.ha]);
    this.resources.add(vm.vmid);
    this.notice(vm.vmid);
  }

  /** With `purge` it also leaves every rule, and a rule that is left empty goes. */
  removeResource(vm: Vm, purge: boolean): void {
    if (!vm.ha) return;
    this.notice(vm.vmid);
    this.resourcesDigest.toggle([vm.vmid, vm.ha]);
    this.resources.delete(vm.vmid);
    vm.ha = undefined;
    if (vm.type === "lxc") this.formerContainers.add(vm.vmid);
    else this.formerContainers.delete(vm.vmid);
    for (const rule of purge ? this.rulesOf(vm.vmid) : []) {
      const vmids = rule.vmids.filter((vmid) => vmid !== vm.vmid);
      if (vmids.length > 0) this.setRule({ ...rule, vmids });
      else this.removeRule(rule.id);
    }
  }

  rulesOf(vmid: number): HaRule[] {
    return [...(this.rulesByVmid.get(vmid) ?? [])];
  }

  setRule(rule: HaRule): void {
    this.unindex(rule.id);
    this.rules.set(rule.id, rule);
    this.rulesDigest.toggle(rule);
    for (const vmid of rule.vmids) {
      this.rulesByVmid.set(vmid, (this.rulesByVmid.get(vmid) ?? new Set<HaRule>()).add(rule));
      this.notice(vmid);
    }
  }

  removeRule(id: string): void {
    this.unindex(id);
    this.rules.delete(id);
  }

  toState(): State["ha"] {
    return {
      services: [...this.services.values()],
      commands: this.commands,
      rules: [...this.rules.values()],
      groups: Object.fromEntries(this.groups),
    };
  }

  private unindex(id: string): void {
    const rule = this.rules.get(id);
    if (!rule) return;
    this.rulesDigest.toggle(rule);
    for (const vmid of rule.vmids) {
      this.rulesByVmid.get(vmid)?.delete(rule);
      this.notice(vmid);
    }
  }
}

import { expect } from "vitest";
import { memoryLock } from "../../lib/slots/lock-file";
import { isSlotwiseError } from "../../lib/spec/diagnostic";
import { branchOf } from "../scenarios/neutral";
import { Lab } from "../support/lab";
import type { SimulatorBed } from "../support/proxmox-bed";
import { dataByName, expectNoDuplicate, foreignThings, leakedVolumes, managedVms, markOf } from "./audit";

export const VM_NAMES = ["db", "web"];
export const DISK_NAMES = ["a", "b", "c", "d"];

/** A renamed VM or disk is called `<name>-2`, and is still the same thing. */
const identity = (name: string) => name.replace(/-2$/, "");
const naming = (name: string, isRenamed: boolean) =>
  isRenamed ? { name: `${name}-2`, formerly: name } : { name };

/** Refusals that the outside events and edits below really call for. Any other is a bug. */
const FAIR_REFUSALS = new Set([
  "cannot-migrate",
  "disk-in-use",
  "foreign-disk",
  "has-snapshots",
  "node-down",
  "slot-conflict",
  "stray-disk",
  "stray-vm",
  "template-missing",
]);

/** A project whose stack, cluster and lock are all being changed, and what must stay true of it. */
export class Model {
  readonly lab: Lab<SimulatorBed>;
  readonly vms = Object.fromEntries(
    VM_NAMES.map((name, index) => [
      name,
      {
        isDeclared: index === 0,
        isRenamed: false,
        props: {},
        order: ["a", "b"],
        nics: ["lan"],
        disks: Object.fromEntries(
          DISK_NAMES.map((each) => [each, { gigabytes: 1, isRenamed: false, props: {} }]),
        ),
      },
    ]),
  );
  /** The stack and lock after some earlier apply. */
  stale?: { stack: object; lab: Lab };
  /** Refusals that are fair for now, beside the usual ones. */
  readonly excused = new Set<string>();

  /** By VM and disk: the mark of the data that the name leads to. */
  private readonly data = new Map<string, string>();
  /** Marks that a plan showed it would erase. */
  private readonly consented = new Set<string>();
  private readonly foreignVolumes = new Set<string>();
  private foreign = [];

  constructor(readonly bed: SimulatorBed) {
    this.lab = new Lab(bed);
  }

  get controls() {
    return this.bed.controls;
  }

  stack() {
    const declared = Object.entries(this.vms).filter(([, vm]) => vm.isDeclared);
    return Object.fromEntries(
      declared.map(([name, { isRenamed, props, order, disks, nics }]) => {
        const { name: key, formerly } = naming(name, isRenamed);
        const diskProps = order.map((each) => ({
          ...naming(each, disks[each].isRenamed),
          size: `${disks[each].gigabytes}G`,
          ...disks[each].props,
        }));
        return [
          key,
          {
            name,
            formerly,
            template: "debian-12",
            disks: diskProps,
            nics: nics.map((nic) => ({ name: nic })),
            ...props,
          },
        ];
      }),
    );
  }

  live(name: string) {
    return managedVms(this.controls).find(({ record }) => identity(record.key) === name);
  }

  /** Something happens behind our back. The simulator may refuse it, as Proxmox would. */
  outside(event: () => unknown) {
    try {
      event();
    } catch (error) {
      if (error instanceof TypeError) throw error;
    }
    this.foreign = foreignThings(this.controls);
    for (const { volid } of this.controls.volumes())
      if (volid.includes("-pvc-")) this.foreignVolumes.add(volid);
  }

  /** Runs `apply` with options that note what its plan erases, and accepts a fair refusal. */
  async attempt(apply, stack, options = {}, excused: string[] = []) {
    const onEvent = (event) => {
      if (event.type === "steps")
        for (const step of event.steps) this.noteErasure(event.key, step, stack, options);
    };
    try {
      return await apply(stack, { ...options, onEvent });
    } catch (error) {
      if (!isSlotwiseError(error)) throw error;
      const unfair = error.diagnostics.filter(
        ({ code }) => !FAIR_REFUSALS.has(code) && !this.excused.has(code) && !excused.includes(code),
      );
      if (unfair.length > 0) throw error;
      return undefined;
    }
  }

  async apply(options = {}) {
    const stack = this.stack();
    const applied = await this.attempt((...args) => this.lab.tryApply(...args), stack, options);
    if (!applied?.result.ok || options.mode) return;
    expect(await this.lab.changes(stack)).toEqual([]);
    if (!this.stale) this.stale = { stack, lab: branchOf(this.lab) };
  }

  private noteErasure(key, step, stack, { mode }) {
    const vm = this.live(identity(key));
    const consent = (volume) => this.consented.add(markOf(this.controls, vm?.node, volume));
    if (step.type === "destroy") {
      expect(Object.keys(stack).map(identity)).not.toContain(identity(key));
      for (const { volume } of step.volumes) consent(volume);
    } else if (step.type === "erase-disk" && step.hazard) {
      const declared = stack[key]?.disks.map(({ name }) => identity(name)) ?? [];
      if (step.name !== "boot")
        expect([mode, declared.includes(identity(step.name))]).toEqual(["prune", false]);
      consent(step.volume);
    } else if (step.type === "add-disk" && step.source) {
      this.consented.add(this.data.get(`${identity(key)}/boot`));
    }
  }

  /** What holds after every command, whatever went wrong in it. */
  async check() {
    await this.controls.waitForTasks();
    expectNoDuplicate(this.controls, identity);
    const volumes = this.controls.volumes();
    const marks = new Set(volumes.map(({ mark }) => mark));
    for (const [name, mark] of this.data) {
      if (this.consented.has(mark) && (!marks.has(mark) || name.endsWith("/boot"))) this.data.delete(name);
      else expect(marks.has(mark), `the data of ${name} exists`).toBe(true);
    }
    for (const vm of managedVms(this.controls)) {
      for (const [disk, mark] of Object.entries(dataByName(this.controls, vm))) {
        const name = `${identity(vm.record.key)}/${identity(disk)}`;
        expect(mark, `${name} leads to its own data`).toBe(this.data.get(name) ?? mark);
        this.data.set(name, mark);
      }
    }
    const remaining = this.foreign.filter(({ vmid, thing }) => thing.startsWith("{") || this.isSameVm(vmid));
    expect(foreignThings(this.controls)).toEqual(expect.arrayContaining(remaining));
    expect(volumes.map(({ volid }) => volid)).toEqual(expect.arrayContaining([...this.foreignVolumes]));
    this.outside(() => {});
    this.generations = new Map(
      this.controls.vmids().map((vmid) => [vmid, this.controls.config(vmid).smbios1]),
    );
  }

  private generations = new Map<number, string>();

  private isSameVm(vmid: number) {
    return (
      this.controls.vmids().includes(vmid) &&
      this.controls.config(vmid).smbios1 === this.generations.get(vmid)
    );
  }

  /** Takes away every fair reason to refuse. Then one apply must finish all, and leave nothing behind. */
  async healAndConverge() {
    const { controls, bed } = this;
    controls.setQuorum(true);
    for (const node of ["pve1", "pve2", "pve3"]) controls.setNodeOnline(node, true);
    for (const { vmid, config } of managedVms(controls)) {
      const path = `${await bed.vmPath(String(vmid))}/snapshot`;
      for (const { name } of config.parent ? await bed.get(path) : [])
        if (name !== "current") await bed.api.write("DELETE", `${path}/${name}`);
      for (const [slot, text] of Object.entries(config)) {
        if (slot.startsWith("scsi") && /^local-lvm:.*-pvc-/.test(text))
          this.outside(() => controls.detachCsiVolume(vmid, slot));
      }
    }
    for (const [name, vm] of Object.entries(this.vms)) {
      vm.isDeclared ||= this.live(name) !== undefined;
      for (const disk of Object.values(vm.disks)) delete disk.props.slot;
    }
    if (this.excused.size > 0) this.lab.lock = memoryLock();

    const applied = await this.attempt((...args) => this.lab.apply(...args), this.stack(), {
      allow: ["takeover", "restart"],
    });
    expect(
      applied,
      await (applied ? "" : this.lab.refusal(this.stack(), { allow: ["takeover"] })),
    ).toBeDefined();
    await this.check();
    expect(leakedVolumes(controls)).toEqual([]);
    for (const [key, { disks }] of Object.entries(this.stack())) {
      expect(Object.keys(dataByName(controls, this.live(identity(key))))).toEqual(
        expect.arrayContaining(["boot", ...disks.map(({ name }) => name)]),
      );
    }
  }
}

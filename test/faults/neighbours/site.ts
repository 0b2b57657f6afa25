import { memoryLock } from "../../../lib/slots/lock-file";
import { formatDiagnostic, isSlotwiseError } from "../../../lib/spec/diagnostic";
import { checkerOf } from "../../checker/registry";
import { recordOf } from "../../checker/world";
import type { SimulatorBed } from "../../support/proxmox-bed";
import { Checkout, OLD_VMID, unitsOf } from "./checkout";
import {
  expectAllDone,
  expectNamesKeepTheirData,
  expectNoBlankReturn,
  expectNoBlankTwin,
  expectOwnersKept,
  vmsOf,
} from "./invariants";

/** One cluster that two owners share. Prod has two checkouts: its own, and a colleague's. */
export class Site {
  readonly checker;
  readonly checkouts: Record<string, Checkout>;
  /** Someone has worked by hand, from a stale branch or on another's VM. From then on any refusal is fair. */
  isDisturbed = false;
  /** Each VM's Notes as they have been, oldest first, by vmid. */
  readonly notes = new Map<number, string[]>();

  constructor(
    readonly bed: SimulatorBed,
    declared: string[],
  ) {
    this.checker = checkerOf(bed.simulator);
    this.checkouts = {
      prod: new Checkout(bed, "prod", unitsOf(declared)),
      colleague: new Checkout(bed, "prod", unitsOf([])),
      staging: new Checkout(bed, "staging", unitsOf(["db"])),
    };
    for (const { lock } of Object.values(this.checkouts)) this.checker.lineage.follow(lock);
    bed.controls.setStorage("linstor", { type: "drbd" });
    if (declared.includes("old"))
      bed.controls.addVm("pve1", OLD_VMID, {
        name: "old",
        scsi1: "local-lvm:1,serial=first",
        scsi2: "local-lvm:1,serial=second",
      });
  }

  /** The VM of a unit, or of a fleet its first member. */
  live({ owner }: Checkout, unit: string) {
    const vms = vmsOf(this.checker.look(), owner);
    return (
      vms.find(({ record }) => record.key === unit) ?? vms.find(({ record }) => record.key === `${unit}-0`)
    );
  }

  /** As git would: the stack and the lock travel together. */
  pull(into: Checkout, from: Checkout) {
    const locked = from.lock.read(from.owner);
    into.lock = memoryLock();
    if (locked) into.lock.write(from.owner, locked);
    this.checker.lineage.follow(into.lock, from.lock);
    into.units = structuredClone(from.units);
    into.isCurrent = from.isCurrent;
  }

  /** The simulator may refuse it, as Proxmox would. */
  byHand(event: () => unknown) {
    this.isDisturbed = true;
    try {
      event();
    } catch (error) {
      if (error instanceof TypeError || error instanceof ReferenceError) throw error;
    }
  }

  /** One run, which the plan checker watches. `perform` is given for a run that is meant to go wrong. */
  async run(checkout: Checkout, options, perform?: () => Promise<unknown>) {
    const { checker } = this;
    const { owner, stack } = checkout;
    const before = checker.look();
    const locked = checkout.lock.read(owner);
    this.isDisturbed ||= !checkout.isCurrent || this.adoptsBlindly(checkout, before);
    const mustSucceed = !this.isDisturbed && !perform && !this.meetsProtection(checkout, options, before);
    for (const other of Object.values(this.checkouts))
      if (other !== checkout && other.owner === owner) other.isCurrent = false;

    let problems;
    try {
      const applied = await (perform?.() ?? checkout.tryApply(stack, options));
      expectNoBlankTwin(locked, before, applied.plan);
      expectNoBlankReturn(checkout, locked, before, applied.plan);
      problems = applied.result.ok ? "" : applied.problems || "failed";
    } catch (error) {
      if (!isSlotwiseError(error)) throw error;
      problems = error.diagnostics.map(formatDiagnostic).join("\n");
    }
    await this.bed.controls.waitForTasks();
    checker.lineage.noteLines(checkout.lock, owner);
    const after = checker.look();
    this.rememberNotes(after);
    expectOwnersKept(checker.ledger, after);
    expectNamesKeepTheirData(checker.ledger, before, after);
    if (!mustSucceed) return;
    if (problems) throw new Error(`nobody interfered\n${problems}`);
    await expectAllDone(checkout, options, after);
  }

  /** Whether it adopts a VM that is another's, or is gone. */
  private adoptsBlindly({ units }: Checkout, world) {
    const isOldGone = units.old.isDeclared && !world.guest(OLD_VMID);
    return isOldGone || Object.values(units).some(({ isDeclared, props }) => isDeclared && props.adopt);
  }

  /** Whether a run that erases has something protected in its way. */
  private meetsProtection(checkout: Checkout, { mode, rebuild }, world) {
    const keys = checkout.keys();
    const isStated = JSON.stringify(checkout.units).includes('"preventDestroy":true');
    return vmsOf(world, checkout.owner).some(({ record }) => {
      const isProtected = isStated || record.text.includes('"preventDestroy":true');
      return isProtected && (mode || rebuild || record.replaced || !keys.includes(record.key));
    });
  }

  private rememberNotes(world) {
    for (const guest of world.guests.filter(recordOf)) {
      const earlier = this.notes.get(guest.vmid) ?? [];
      if (earlier.at(-1) !== guest.config.description)
        this.notes.set(guest.vmid, [...earlier, guest.config.description]);
    }
  }
}

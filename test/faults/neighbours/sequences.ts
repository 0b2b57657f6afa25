import fc from "fast-check";
import { startSimulatorBed } from "../../support/proxmox-bed";
import { applyWithFault, FAULTS } from "../inject";
import type { Checkout } from "./checkout";
import { EVENTS, pick } from "./events";
import { Site } from "./site";

const PROTECTION = [true, undefined, false, true];
const toggle = (thing) => (thing.isDeclared = !thing.isDeclared);

/** Each is given one unit of a checkout's stack. */
const EDITS = {
  "add or remove the disk": (unit, { disk }) => toggle(unit.disks[disk]),
  "add or remove the VM": toggle,
  "protect the VM, or cease to": (unit, { n }) =>
    (unit.props.preventDestroy = unit.props.preventDestroy
      ? pick([undefined, false], n)
      : pick(PROTECTION, n)),
  "protect the disk, or cease to"({ disks }, { disk, n }) {
    const { props } = disks[disk];
    props.preventDestroy = props.preventDestroy ? pick([undefined, false], n) : pick(PROTECTION, n);
  },
  "move the disk": (unit, { disk, n }) =>
    (unit.disks[disk].props.storage = pick(["ceph", "linstor", "local-lvm"], n)),
  "change the user-data"(unit, { vm, n }) {
    if (vm.startsWith("db")) unit.props.cloudInit = { userData: `#cloud-config\nruncmd: [echo ${n}]\n` };
  },
  "make it a fleet, or one VM again": (unit, { vm }) => (unit.isFleet = vm === "db" && !unit.isFleet),
  "adopt prod's VM"(unit, { who, vm }) {
    if (who === "staging" && vm !== "old") unit.props.adopt = true;
  },
};

const allowOf = ({ n }) => ["data-loss", ...pick([[], [], ["takeover"], ["recreate"]], n)];

/** A selector that matches nothing is rightly an error. */
const ifDeclared = (run) => (site: Site, checkout: Checkout, choice) =>
  checkout.units[choice.vm].isDeclared ? run(site, checkout, choice) : undefined;

function rebuildOf(site: Site, checkout: Checkout, choice) {
  const canRebuild = choice.vm !== "old" && site.live(checkout, choice.vm);
  return { allow: allowOf(choice), ...(canRebuild && { rebuild: [choice.vm] }) };
}

function withFault(site: Site, checkout: Checkout, options, { n, disk }) {
  const fault = pick(FAULTS, disk === "a" ? n : n + 2);
  return site.run(checkout, options, () => applyWithFault(checkout, checkout.stack, options, fault, n % 7));
}

const apply = (site: Site, checkout: Checkout, choice) => site.run(checkout, { allow: allowOf(choice) });
const prune = (site: Site, checkout: Checkout) => site.run(checkout, { mode: "prune", allow: ["data-loss"] });

const RUNS = {
  apply,
  prune,
  async "apply and prune"(site: Site, checkout: Checkout, choice) {
    await apply(site, checkout, choice);
    await prune(site, checkout);
  },
  destroy: (site: Site, checkout: Checkout) => site.run(checkout, { mode: "destroy" }),
  "run for this VM only": ifDeclared((site, checkout, { vm, n }) =>
    site.run(checkout, { mode: pick(["destroy", "apply", "prune"], n), only: [vm], allow: ["data-loss"] }),
  ),
  rebuild: ifDeclared((site, checkout, choice) => site.run(checkout, rebuildOf(site, checkout, choice))),
  "rebuild, with a fault": ifDeclared((site, checkout, choice) =>
    withFault(site, checkout, rebuildOf(site, checkout, choice), choice),
  ),
  "rebuild, and the guest does not come back": ifDeclared(async (site, checkout, choice) => {
    const vm = site.live(checkout, choice.vm);
    if (!vm?.agentAnswers || !site.checker.look().volume(vm.node, vm.config.scsi0?.split(",")[0])) return;
    const mend = site.bed.controls.breakOtherBootDisks(vm.vmid);
    const options = rebuildOf(site, checkout, choice);
    // The second run finds the rebuild half done.
    for (const each of choice.n % 2 ? [options, { allow: ["data-loss"] }] : [options])
      await site.run(checkout, each, () => checkout.tryApply(checkout.stack, each));
    mend();
  }),
  "run, with a fault": (site: Site, checkout: Checkout, choice) =>
    withFault(site, checkout, choice.n > 8 ? { mode: "prune" } : { allow: allowOf(choice) }, choice),
  async "run a program that crashes"(site: Site, checkout: Checkout, { n, disk }) {
    const options = { mode: pick(["apply", "apply", "prune"], n), allow: ["data-loss"] };
    checkout.crash = (vms) =>
      disk === "a"
        ? vms.slice(0, n % 2)
        : vms.slice(0, 1).map((vm) => ({ ...vm, disks: vm.disks.slice(0, n % 2) }));
    await site.run(checkout, options, () => checkout.tryApply(checkout.stack, options));
    checkout.crash = undefined;
  },
};

const OTHERS = {
  pull(site: Site, checkout: Checkout) {
    const { prod, colleague } = site.checkouts;
    if (checkout.owner === "prod") site.pull(checkout, checkout === prod ? colleague : prod);
  },
  async "remove the disk, prune, and use its name again"(site: Site, checkout: Checkout, choice) {
    const disk = checkout.units[choice.vm].disks[choice.disk];
    disk.isDeclared = false;
    await RUNS["apply and prune"](site, checkout, choice);
    disk.isDeclared = true;
  },
  async "remove the VM, apply, and use its key again"(site: Site, checkout: Checkout, choice) {
    const unit = checkout.units[choice.vm];
    unit.isDeclared = false;
    await apply(site, checkout, choice);
    unit.isDeclared = true;
  },
};

/** The first is what a failure shrinks towards. */
const weighted = (weights: Record<string, number>) =>
  fc.constantFrom(...Object.entries(weights).flatMap(([value, weight]) => Array(weight).fill(value)));
const evenly = (table) => Object.fromEntries(Object.keys(table).map((name) => [name, 1]));

const change = weighted({
  ...evenly({ ...EDITS, ...EVENTS, ...OTHERS }),
  "add or remove the disk": 7,
  "add or remove the VM": 3,
  "protect the VM, or cease to": 3,
  "protect the disk, or cease to": 2,
  "change the user-data": 2,
  "adopt prod's VM": 2,
  pull: 2,
});
const vm = weighted({ db: 5, old: 3, "db-2": 1, base: 1 });

/** The commands of a round are all about one disk of one VM, so that they meet. */
const round = fc.record({
  who: weighted({ prod: 5, colleague: 3, staging: 1 }),
  /** Unset: the VM that the sequence is mostly about. */
  vm: fc.option(vm, { nil: undefined, freq: 2 }),
  disk: weighted({ a: 2, b: 1 }),
  n: fc.nat(11),
  changes: fc.array(change, { maxLength: 3 }),
  run: weighted({ ...evenly(RUNS), apply: 5, "apply and prune": 5, destroy: 2 }),
});

/** It opens with prod's VMs, applied, and the colleague's pull. */
export const sequences = fc.record({
  vm,
  opening: weighted({
    plain: 4,
    "the VM is protected": 2,
    "a disk is protected": 1,
    "a disk comes later": 2,
  }),
  alsoDeclared: fc.subarray(["db", "db-2"]),
  rounds: fc.array(round, { minLength: 1, maxLength: 6, size: "max" }),
});

async function perform(site: Site, name: string, choice) {
  const checkout = site.checkouts[choice.who];
  if (name in EDITS) return EDITS[name](checkout.units[choice.vm], choice);
  if (!(name in EVENTS)) return (RUNS[name] ?? OTHERS[name])(site, checkout, choice);
  const live = site.live(checkout, choice.vm);
  return live && site.byHand(() => EVENTS[name](site.bed.controls, live, choice, site));
}

async function open(site: Site, unit, opening: string) {
  if (opening === "the VM is protected") unit.props.preventDestroy = true;
  if (opening === "a disk is protected") unit.disks.a.props.preventDestroy = true;
  // That leaves Notes from before the disk, for someone to paste back.
  if (opening === "a disk comes later" && unit !== site.checkouts.prod.units.old) {
    unit.disks.a.isDeclared = false;
    await site.run(site.checkouts.prod, {});
    unit.disks.a.isDeclared = true;
  }
  await site.run(site.checkouts.prod, {});
}

export async function runSequence({ vm: mainVm, opening, alsoDeclared, rounds }) {
  const bed = await startSimulatorBed({ logRequests: false });
  try {
    const site = new Site({ ...bed, pace: 0.00002 }, [mainVm, ...alsoDeclared]);
    const { prod, colleague } = site.checkouts;
    await open(site, prod.units[mainVm], opening);
    site.pull(colleague, prod);
    for (const { changes, run, ...given } of rounds) {
      const choice = { ...given, vm: given.vm ?? mainVm };
      if (choice.who === "staging" && choice.vm === "old") choice.vm = "db";
      for (const name of [...changes, run]) await perform(site, name, choice);
    }
  } finally {
    await bed.close();
  }
}

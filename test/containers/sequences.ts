import fc from "fast-check";
import { expect } from "vitest";
import { isSlotwiseError } from "../../lib/spec/diagnostic";
import { expectNoDuplicate, managedVms } from "../faults/audit";
import { applyWithFault, FAULTS } from "../faults/inject";
import { Lab, textOf } from "../support/lab";
import { startSimulatorBed } from "../support/proxmox-bed";
import { ct, editByHand, marksOf, seen } from "./support";

/* Random edits, faults and outside events on one container. The plan checker judges whatever is erased. */

const NAMES = ["a", "b", "c"];
const pick = (list, n) => list[n % list.length];

const EDITS = {
  "add or remove a mount": ({ mounts }, name) => (mounts[name].isDeclared = !mounts[name].isDeclared),
  "grow a mount": ({ mounts }, name) => mounts[name].gigabytes++,
  "move a mount": ({ mounts }, name, n) =>
    (mounts[name].props.storage = pick(["ceph", "local-lvm", "local"], n)),
  "pin a mount": ({ mounts }, name, n) => (mounts[name].props.slot = pick(["mp0", "mp1", "mp7"], n)),
  "change a path": ({ mounts }, name, n) => (mounts[name].props.path = `/${name}${n % 2}`),
  "stage an option": ({ mounts }, name, n) =>
    (mounts[name].props.readOnly = pick([true, false, undefined], n)),
  "change a setting": ({ props }, _name, n) =>
    Object.assign(
      props,
      pick(
        [{ cores: n + 1 }, { features: { nesting: true } }, { features: undefined }, { restart: "auto" }],
        n,
      ),
    ),
  "change the power": ({ props }, _name, n) => (props.power = pick(["stopped", "running"], n)),
  "change the node": ({ props }, _name, n) => (props.node = pick(["pve1", "pve2"], n)),
};

const EVENTS = {
  "someone stops it": ({ bed }, { vmid }) => bed.controls.setRunning(vmid, false),
  "someone takes a snapshot": ({ bed }, { vmid }, n) => bed.controls.snapshot(vmid, `snap${n}`),
  "someone rolls back": ({ bed }, { vmid }) => bed.controls.rollback(vmid),
  "someone adds a mount": (lab, it, n) =>
    editByHand(lab, it, { [`mp${10 + n}`]: `local-lvm:1,mp=/theirs${n}` }),
  "someone erases an unused volume": (lab, it, n) => editByHand(lab, it, { delete: `unused${n % 2}` }),
  "someone detaches a mount": (lab, it, n) => editByHand(lab, it, { delete: `mp${n % 3}` }),
};

const command = fc.record({
  edits: fc.array(fc.tuple(fc.constantFrom(...Object.keys(EDITS)), fc.constantFrom(...NAMES), fc.nat(11)), {
    maxLength: 3,
  }),
  event: fc.option(fc.tuple(fc.constantFrom(...Object.keys(EVENTS)), fc.nat(5)), { freq: 2 }),
  options: fc.constantFrom(
    {},
    { allow: ["restart"] },
    { allow: ["restart"] },
    { mode: "prune" },
    { rebuild: ["ct"] },
  ),
  fault: fc.option(fc.tuple(fc.constantFrom(...FAULTS), fc.nat(8)), { freq: 2 }),
});

export const sequences = fc.array(command, { minLength: 4, maxLength: 10 });

export async function runSequence(commands) {
  const bed = await startSimulatorBed();
  const lab = new Lab(bed);
  const model = {
    props: {},
    mounts: Object.fromEntries(
      NAMES.map((name) => [name, { isDeclared: name !== "c", gigabytes: 1, props: {} }]),
    ),
  };
  const declared = () =>
    NAMES.filter((name) => model.mounts[name].isDeclared).map((name) => {
      const { gigabytes, props } = model.mounts[name];
      return { name, path: `/${name}`, size: `${gigabytes}G`, ...props };
    });
  const stack = () => ct({ ...model.props, mounts: declared() });
  // By name: the mark of the data that it has led to.
  const data = new Map();
  const refused = (cause) => {
    if (!isSlotwiseError(cause)) throw cause;
  };

  /** Once all is settled, each name leads to its own data. */
  const look = async () => {
    const plan = await lab.plan(stack()).catch(refused);
    const [{ action, waiting }] = plan?.resources.length ? plan.resources : [{}];
    if (action !== "none" || waiting.length > 0 || textOf(plan)) return;
    for (const { name, path } of declared()) {
      const mark = seen(lab).data[path];
      expect(mark, `the data of "${name}"`).toBe(data.get(name) ?? mark);
      data.set(name, mark);
    }
  };

  try {
    await lab.apply(stack());
    await look();
    for (const { edits, event, options, fault } of commands) {
      for (const [edit, name, n] of edits) EDITS[edit](model, name, n);
      try {
        if (event) await EVENTS[event[0]](lab, seen(lab), event[1]);
      } catch {
        // The cluster refused that person, as it may.
      }
      const before = marksOf(lab);
      const run = fault ? applyWithFault(lab, stack(), options, ...fault) : lab.tryApply(stack(), options);
      const applied = await run.catch(refused);
      await bed.controls.waitForTasks();
      const isBlocked = applied?.plan.resources.some(({ blocked }) => blocked);
      if (applied && !fault && !isBlocked) expect(applied.problems).toBe("");

      for (const [name, mark] of data) {
        const mayGo = options.mode === "prune" && !model.mounts[name].isDeclared;
        if (!mayGo && before.includes(mark)) expect(marksOf(lab), `the data of "${name}"`).toContain(mark);
        const isForgotten = !seen(lab).record.disks.some(([each]) => each === name);
        if (mayGo && isForgotten) data.delete(name);
      }
      expectNoDuplicate(bed.controls);
      expect(managedVms(bed.controls)).toHaveLength(1);
      await look();
    }
  } finally {
    await bed.close();
  }
}

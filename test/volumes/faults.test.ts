import { expect, test } from "vitest";
import { applyWithFault, FAULTS } from "../faults/inject";
import { holderOf, ON_CEPH, stackOf, usersOf, volumeLab, volumesOf } from "./support";

const STOPPED = { power: "stopped", bootDisk: undefined };
const idle = stackOf({ a: STOPPED, b: {} });
const onA = stackOf({ a: { ...STOPPED, has: ["data"] }, b: {} });
const grownOnB = stackOf({ a: STOPPED, b: { has: ["data"] } }, { data: { ...ON_CEPH, size: "20G" } });

/** From where, to where, and who has the volume afterwards. */
const OPERATIONS = {
  create: [{}, stackOf({ a: { ...STOPPED, has: ["data"] } }), {}, ["a"]],
  attach: [idle, onA, {}, ["a"]],
  "move and grow": [onA, grownOnB, {}, ["b"]],
  prune: [stackOf({}), {}, { mode: "prune" }],
  destroy: [stackOf({ a: { ...STOPPED, has: ["data"] } }), {}, { mode: "destroy" }],
};

const cases = Object.keys(OPERATIONS).flatMap((name) => FAULTS.map((fault) => [name, fault]));

test.each(cases)("%s is finished by the next run after %s at any write", async (name, fault) => {
  const [from, to, options, users] = OPERATIONS[name];
  const prepared = async () => {
    const lab = await volumeLab();
    await lab.apply(from);
    return lab;
  };
  const clean = await prepared();
  const start = clean.bed.writeCount();
  await clean.apply(to, options);
  const count = clean.bed.writeCount() - start;
  expect(count).toBeGreaterThan(2);

  for (let index = 0; index < count; index++) {
    const lab = await prepared();
    const [before] = volumesOf(lab);
    const { problems } = await applyWithFault(lab, to, options, fault, index);
    if (fault === "drop reply") expect(problems).toBe("");
    await lab.controls.waitForTasks();
    await lab.apply(to, options);
    const shape = (each) => [
      each.controls.vmids(),
      each.controls
        .volumes()
        .map(({ size }) => size)
        .toSorted(),
    ];
    expect(shape(lab)).toEqual(shape(clean));
    if (!users) continue;
    expect(usersOf(lab)).toEqual(users);
    expect(lab.controls.config(holderOf(lab)).protection).toBe("1");
    if (before) expect(volumesOf(lab)).toMatchObject([{ mark: before.mark }]);
  }
});

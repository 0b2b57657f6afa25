import { describe, expect, test } from "vitest";
import { actionsOf, idsOf, volumeAt } from "../day-two/support";
import { textOf } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { workers } from "./support";

const fleet = (props = {}) => workers({ hooks: undefined, ...props }, { count: 3 });
const newer = fleet({ template: 9000 });
const OUTDATED = { rebuildOutdated: true };

/** With snapshots and no hook. The first member has come back from its rebuild, and the second has not. */
async function stuck() {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  const ids = Object.values(idsOf((await lab.apply(fleet())).next));
  const marks = () => ids.map((id) => volumeAt(lab.bed, id, "scsi0").mark);
  const good = marks();
  for (const id of ids) controls.snapshot(id, "before");
  const mend = controls.breakOtherBootDisks(ids[1]);
  expect((await lab.tryApply(newer, OUTDATED)).problems).toContain("does not now");
  const rebuilt = () => marks().map((mark, index) => mark !== good[index]);
  expect(rebuilt()).toEqual([true, true, false]);
  return { lab, mend, rebuilt };
}

describe("a member with snapshots that has not come back", () => {
  test("holds up the next run too, until it is back", async () => {
    const { lab, mend, rebuilt } = await stuck();
    expect((await lab.tryApply(newer, OUTDATED)).problems).toContain("does not now");
    expect(rebuilt()).toEqual([true, true, false]);
    mend();
    await lab.apply(newer, OUTDATED);
    expect(rebuilt()).toEqual([true, true, true]);
    expect(await lab.changes(newer, OUTDATED)).toEqual([]);
  });

  test("is the only one that the fleet's rollback takes, and gets the disk from before every failed try", async () => {
    const { lab, rebuilt } = await stuck();
    await lab.tryApply(newer, { rebuild: ["w-1"], allow: ["recreate"], only: ["w-1"] });
    const { plan } = await lab.apply(newer, { rollback: true, only: ["w"] });
    expect(actionsOf(plan)).toEqual({ "w-1": "rollback" });
    expect(textOf(plan, "note")).toContain("slotwise rollback w-0");
    expect(rebuilt()).toEqual([true, false, false]);
  });

  test("keeps its old disk from a prune", async () => {
    const { lab } = await stuck();
    expect(await lab.changes(newer, { mode: "prune", only: ["w-1"] })).toEqual([]);
  });

  test("is named when --only would take another down", async () => {
    const { lab } = await stuck();
    const plan = await lab.plan(newer, { ...OUTDATED, only: ["w-2"] });
    expect(textOf(plan, "warning")).toContain('"w-1" is not back');
  });

  test.each([
    [{}, { allow: ["no-answer"] }],
    [{ preventDestroy: true }, {}],
  ])("is no longer waited for with %j %j", async (props, options) => {
    const { lab } = await stuck();
    const stack = fleet({ template: 9000, ...props });
    await lab.apply(stack, options);
    expect(await lab.changes(stack)).toEqual([]);
  });
});

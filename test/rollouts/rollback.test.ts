import { describe, expect, test } from "vitest";
import { containers, mount } from "../containers/support";
import { actionsOf, debian, idsOf, volumeAt } from "../day-two/support";
import { applyWithFault } from "../faults/inject";
import { textOf } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { hooksOf, runningWorkers, watch, workers } from "./support";

const hooks = hooksOf("db");
const BACK = { rollback: true, only: ["db"] };
const BROKEN = () => ({ how: "unstarted", why: "ENOENT" });

const KINDS = {
  VM: {
    slot: "scsi0",
    data: "scsi1",
    db: { db: debian({ hooks, disks: [{ name: "a", size: "1G", slot: "scsi1" }] }) },
  },
  container: {
    slot: "rootfs",
    data: "mp0",
    db: containers({ db: { hooks, mounts: [mount("a", { slot: "mp0" })] } }),
  },
};

describe.each(Object.entries(KINDS))("a %s", (_kind, { slot, data, db }) => {
  async function made() {
    const lab = await simulatorLab();
    const id = idsOf((await lab.apply(db)).next).db;
    const { controls } = lab.bed;
    const markAt = (where) => volumeAt(lab.bed, id, where).mark;
    const exists = (mark) => controls.volumes().some((each) => each.mark === mark);
    return { lab, id, controls, markAt, exists, good: markAt(slot), ...watch(lab) };
  }

  async function badlyRebuilt(times = 1) {
    const scene = await made();
    scene.outcomes["ready db"] = BROKEN;
    for (let count = 0; count < times; count++) {
      const { problems } = await scene.lab.tryApply(db, {
        rebuild: ["db"],
        allow: count > 0 ? ["recreate"] : [],
      });
      expect(problems).toContain("slotwise rollback db");
    }
    delete scene.outcomes["ready db"];
    scene.log.length = 0;
    return { ...scene, bad: scene.markAt(slot) };
  }

  test("that does not come back gets its old boot disk again, and the bad one is kept until a prune", async () => {
    const { lab, id, controls, markAt, exists, good, bad, log } = await badlyRebuilt();
    const [before, order] = [markAt(data), controls.config(id).boot];
    expect(bad).not.toBe(good);
    controls.setGuest(id, { obeysShutdown: false });
    const { plan } = await lab.apply(db, BACK);
    expect(actionsOf(plan)).toEqual({ db: "rollback" });
    expect([markAt(slot), markAt(data), controls.config(id).boot]).toEqual([good, before, order]);
    expect(log).toEqual([`shutdown ${id}`, `start ${id}`, "ready db", "uncordon db"]);
    expect(exists(bad)).toBe(true);

    expect(textOf((await lab.apply(db, BACK)).plan, "note")).toContain("rolled back already");
    await lab.apply(db, { mode: "prune" });
    expect([exists(bad), markAt(slot)]).toEqual([false, good]);
  });

  test("that was rebuilt twice in vain goes back to the disk from before both", async () => {
    const { lab, markAt, good } = await badlyRebuilt(2);
    await lab.apply(db, BACK);
    expect(markAt(slot)).toBe(good);
  });

  test("can be rebuilt after a rollback", async () => {
    const { lab, markAt, exists, good, bad } = await badlyRebuilt();
    await lab.apply(db, BACK);
    await lab.apply(db, { rebuild: ["db"] });
    expect([good, bad]).not.toContain(markAt(slot));
    expect([exists(good), exists(bad)]).toEqual([false, true]);
  });

  test("that came back has nothing to go back to", async () => {
    const { lab } = await made();
    await lab.apply(db, { rebuild: ["db"] });
    expect(await lab.refusal(db, BACK)).toContain("no old boot disk");
  });

  test.each(["stop before", "stop after"])("%s any write of a rollback, it is finished", async (fault) => {
    for (let index = 0, isCutOff = true; isCutOff; index++) {
      const { lab, id, controls, markAt, exists, good, bad } = await badlyRebuilt();
      isCutOff = !(await applyWithFault(lab, db, BACK, fault, index)).result.ok;
      await lab.apply(db, index === 0 && fault === "stop before" ? BACK : {});
      expect([markAt(slot), exists(bad), controls.isRunning(id)], `at write ${index}`).toEqual([
        good,
        true,
        true,
      ]);
    }
  });

  test("goes back from a rebuild that was cut off at any write", async () => {
    for (let index = 0, isCutOff = true; isCutOff; index++) {
      const { lab, id, controls, markAt, good, outcomes } = await made();
      outcomes["ready db"] = BROKEN;
      const { problems } = await applyWithFault(lab, db, { rebuild: ["db"] }, "stop after", index);
      isCutOff = !problems.includes("ENOENT");
      delete outcomes["ready db"];
      await controls.waitForTasks();
      await lab.apply(db, BACK);
      expect([markAt(slot), controls.isRunning(id)], `at write ${index}`).toEqual([good, true]);
    }
  });

  test("with a snapshot is rebuilt, and its old disk is kept", async () => {
    const { lab, id, controls, markAt, exists, good } = await made();
    controls.snapshot(id, "before");
    const { plan } = await lab.apply(db, { rebuild: ["db"] });
    expect(textOf(plan, "note")).toContain("has snapshots");
    expect([markAt(slot) === good, exists(good)]).toEqual([false, true]);
    await lab.tryApply(db, { mode: "prune" }).catch(() => {});
    expect(exists(good)).toBe(true);
    await lab.apply(db, BACK);
    expect(markAt(slot)).toBe(good);
  });
});

test("--rebuild-outdated rebuilds only what was built from something else, one at a time", async () => {
  const { lab, ids, log } = await runningWorkers();
  expect(await lab.changes(workers(), { rebuildOutdated: true })).toEqual([]);
  const newer = workers({ template: 9000 });
  expect((await lab.plan(newer)).resources).toMatchObject(
    ids.map(() => ({ action: "none", outdated: true })),
  );
  await lab.apply(newer, { rebuild: ["w-0"] });
  log.length = 0;
  expect(actionsOf((await lab.apply(newer, { rebuildOutdated: true })).plan)).toEqual({ "w-1": "rebuild" });
  expect(log).toEqual(["drain w-1", `shutdown ${ids[1]}`, `start ${ids[1]}`, "ready w-1", "uncordon w-1"]);
  expect(await lab.changes(newer, { rebuildOutdated: true })).toEqual([]);
});

describe("when the stack is reverted", () => {
  const newer = workers({ template: 9000, bootDisk: { size: "8G" } });

  test("the good disk is kept, and a rollback does not grow it", async () => {
    const { lab, ids, outcomes } = await runningWorkers({ bootDisk: { size: "4G" } });
    const { mark } = volumeAt(lab.bed, ids[0], "scsi0");
    outcomes["ready w-0"] = BROKEN;
    await lab.tryApply(newer, { rebuildOutdated: true });
    const { plan } = await lab.apply(workers({ hooks: undefined }));
    expect(textOf(plan, "warning")).toContain("slotwise rollback w-0");
    expect(plan.resources.map(({ unfinished }) => unfinished)).toEqual([true, undefined]);

    delete outcomes["ready w-0"];
    expect((await lab.tryApply(newer, { rollback: true, only: ["w-0"] })).problems).toBe("");
    expect(volumeAt(lab.bed, ids[0], "scsi0")).toMatchObject({ mark, size: 4 * 2 ** 30 });
  });

  test("a rebuild whose drain has failed is called off", async () => {
    const { lab, ids, outcomes, log } = await runningWorkers();
    const { mark } = volumeAt(lab.bed, ids[0], "scsi0");
    outcomes["drain w-0"] = BROKEN;
    await lab.tryApply(workers({ template: 9000 }), { rebuildOutdated: true });
    await lab.apply(workers());
    expect([volumeAt(lab.bed, ids[0], "scsi0").mark, log]).toEqual([
      mark,
      ["drain w-0", "ready w-0", "uncordon w-0"],
    ]);
  });

  test("what a failed run has written is no one else's change", async () => {
    const { lab, outcomes } = await runningWorkers({ cores: 2 });
    outcomes["drain w-0"] = BROKEN;
    await lab.tryApply(workers({ cores: 3 }));
    expect((await lab.plan(workers({ cores: 2 }))).resources.flatMap(({ drift }) => drift)).toEqual([]);
  });
});

test("giving up the hooks that a guest is owed is a change", async () => {
  const { lab, outcomes } = await runningWorkers();
  outcomes["ready w-0"] = BROKEN;
  await lab.tryApply(workers({ cores: 2 }), { only: ["w-0"] });
  const { changes } = await lab.apply(workers({ cores: 2 }), { only: ["w-0"], allow: ["skip-hooks"] });
  expect(changes).toEqual(["give up the hooks that it is owed", "wait for the guest to come back"]);
});

test("a rollback of a fleet passes over the members that need none, and leaves them outdated", async () => {
  const { lab, outcomes } = await runningWorkers();
  const newer = workers({ template: 9000 });
  outcomes["ready w-0"] = BROKEN;
  await lab.tryApply(newer, { rebuildOutdated: true });
  delete outcomes["ready w-0"];
  const { plan, next } = await lab.apply(newer, { rollback: true, only: ["w"] });
  expect(actionsOf(plan)).toEqual({ "w-0": "rollback" });
  expect(next.resources.map(({ outdated }) => outdated)).toEqual([true, true]);
});

import { expect, test } from "vitest";
import { actionsOf, volumeAt } from "../day-two/support";
import { applyWithFault } from "../faults/inject";
import { textOf } from "../support/lab";
import { runningWorkers, workers } from "./support";

const BROKEN = () => ({ how: "unstarted", why: "ENOENT" });
const NEWER = { template: 9000 };
const BACK = { rollback: true, only: ["w-0"] };

async function badlyRebuilt() {
  const scene = await runningWorkers();
  const { lab, ids, outcomes, log } = scene;
  const markOf = () => volumeAt(lab.bed, ids[0], "scsi0").mark;
  const good = markOf();
  outcomes["ready w-0"] = BROKEN;
  await lab.tryApply(workers(NEWER), { rebuildOutdated: true });
  delete outcomes["ready w-0"];
  log.length = 0;
  return { ...scene, markOf, good, bad: markOf() };
}

test("a rollback of a fleet removes no member that has left it", async () => {
  const { lab } = await badlyRebuilt();
  const plan = await lab.plan(workers(NEWER, { count: 1 }), { rollback: true, only: ["w"] });
  expect(actionsOf(plan)).toEqual({ "w-0": "rollback" });
});

test.each([{ rebuildOutdated: true }, { rebuild: ["w-0"] }])(
  "%j finishes a rollback that was cut off, and erases neither disk",
  async (options) => {
    const { lab, controls, markOf, good, bad } = await badlyRebuilt();
    await applyWithFault(lab, workers(NEWER), BACK, "stop after", 0);
    const { plan } = await lab.apply(workers(NEWER), { ...options, only: ["w-0"] });
    expect([markOf(), controls.volumes().some(({ mark }) => mark === bad)]).toEqual([good, true]);
    expect(textOf(plan, "note")).toContain("Its rollback is finished first");
  },
);

test("a prune erases nothing of a rollback that was cut off", async () => {
  const { lab } = await badlyRebuilt();
  await applyWithFault(lab, workers(NEWER), BACK, "stop after", 0);
  expect(await lab.changes(workers(NEWER), { mode: "prune" })).toEqual([]);
});

test("a rollback that is cut off at any write is finished by the same command", async () => {
  for (let index = 0, isCutOff = true; isCutOff; index++) {
    const { lab, ids, controls, markOf, good, log } = await badlyRebuilt();
    isCutOff = !(await applyWithFault(lab, workers(NEWER), BACK, "stop after", index)).result.ok;
    await controls.waitForTasks();
    await lab.apply(workers(NEWER), BACK);
    const state = [markOf(), controls.isRunning(ids[0]), log.at(-1)];
    expect(state, `at write ${index}`).toEqual([good, true, "uncordon w-0"]);
  }
});

test("a release warns of what a run has left undone", async () => {
  const { lab } = await badlyRebuilt();
  const warningsOf = async (key: string) =>
    textOf(await lab.plan(workers(NEWER), { mode: "release", only: [key] }), "warning");
  expect(await warningsOf("w-0")).toContain("its rebuild and the hooks that follow its start");
  expect(await warningsOf("w-1")).toBe("");
});

test("a prune spares a stopped guest that the lock says to release", async () => {
  const { lab, ids, controls } = await runningWorkers({ whenRemoved: "stop" });
  await lab.apply({});
  const { owner } = lab.specOf({});
  const locked = lab.lock.read(owner);
  const resources = new Map(locked.resources);
  resources.set("w-0", { ...resources.get("w-0"), whenRemoved: "release" });
  lab.lock.write(owner, { ...locked, resources });
  await lab.apply({}, { mode: "prune" });
  expect(ids.map((id) => controls.vmids().includes(id))).toEqual([true, false]);
});

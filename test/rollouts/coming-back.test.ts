import { expect, test } from "vitest";
import { idsOf } from "../day-two/support";
import { textOf } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { FAILED, runningWorkers, watch, workers } from "./support";

const plain = (props = {}) => workers({ hooks: undefined, ...props });
const BACK = { rollback: true, only: ["w-0"] };

async function plainWorkers() {
  const lab = await simulatorLab();
  const ids = Object.values(idsOf((await lab.apply(plain())).next));
  return { lab, ids, controls: lab.bed.controls, ...watch(lab) };
}

test("a member that stays silent after a restart holds up every later run, until it is vouched for", async () => {
  const { lab, ids, controls, log } = await plainWorkers();
  controls.intercept(({ path }) =>
    path.includes(`/${ids[0]}/agent/`) && log.includes(`start ${ids[0]}`)
      ? { type: "refuse", status: 500, message: "QEMU guest agent is not running" }
      : undefined,
  );
  const edited = plain({ cores: 3 });
  for (let run = 0; run < 2; run++) expect((await lab.tryApply(edited)).problems).toContain("still does not");
  expect(log).toEqual([`shutdown ${ids[0]}`, `start ${ids[0]}`]);
  expect((await lab.plan(edited)).resources[0].unfinished).toBe(true);
  await lab.apply(edited, { allow: ["no-answer"] });
  expect(log).toContain(`start ${ids[1]}`);
});

test("a member on a bad disk holds up the others after the stack is reverted, until it is rolled back", async () => {
  const { lab, ids, controls, log } = await plainWorkers();
  controls.breakOtherBootDisks(ids[1]);
  await lab.tryApply(plain({ template: 9000 }), { rebuildOutdated: true });
  log.length = 0;
  expect((await lab.tryApply(plain(), { rebuild: ["w-0"], allow: ["data-loss"] })).problems).toContain("w-1");
  expect(log).toEqual([]);
  await lab.apply(plain(), { rollback: true, only: ["w"] });
  await lab.apply(plain(), { rebuild: ["w-0"] });
});

test("a member that is drained, and not yet rebuilt, goes before any other", async () => {
  const { lab, log, outcomes } = await runningWorkers();
  outcomes["drain w-1"] = FAILED;
  await lab.tryApply(workers(), { rebuild: ["w-1"], allow: ["data-loss"] });
  expect(textOf(await lab.plan(workers({ cores: 3 }), { only: ["w-0"] }), "warning")).toContain("w-1");
  await lab.tryApply(workers({ cores: 3 }), { allow: ["data-loss"] });
  expect(log).toEqual(["drain w-1", "drain w-1"]);
});

test("a rollback whose drain has failed drains again, and one that was cut off goes back no further", async () => {
  const { lab, ids, controls, log, outcomes } = await runningWorkers();
  for (const name of ["first", "second"]) {
    controls.snapshot(ids[0], name);
    await lab.apply(workers(), { rebuild: ["w-0"] });
  }
  log.length = 0;
  outcomes["drain w-0"] = FAILED;
  for (let run = 0; run < 2; run++) await lab.tryApply(workers(), BACK);
  expect(log.splice(0)).toEqual(["drain w-0", "drain w-0"]);

  delete outcomes["drain w-0"];
  outcomes["uncordon w-0"] = FAILED;
  await lab.tryApply(workers(), BACK);
  delete outcomes["uncordon w-0"];
  log.length = 0;
  await lab.apply(workers(), BACK);
  expect(log).toEqual(["ready w-0", "uncordon w-0"]);
});

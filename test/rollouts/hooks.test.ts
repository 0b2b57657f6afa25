import { expect, test } from "vitest";
import { containers } from "../containers/support";
import { applyVm, debian, idsOf } from "../day-two/support";
import { applyWithFault } from "../faults/inject";
import { textOf } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { FAILED, hooksOf, runningWorkers, watch, workers } from "./support";

const turnOf = (id: number, name: string) => [
  `drain ${name}`,
  `shutdown ${id}`,
  `start ${id}`,
  `ready ${name}`,
  `uncordon ${name}`,
];

test("each member is drained, restarted, ready and back at work before the next is drained", async () => {
  const { lab, ids, log } = await runningWorkers();
  await lab.apply(workers({ cores: 2 }));
  expect(log).toEqual([...turnOf(ids[0], "w-0"), ...turnOf(ids[1], "w-1")]);
});

test("a container has the same hooks", async () => {
  const lab = await simulatorLab();
  const ct = containers({ ct: { hooks: hooksOf("ct") } });
  const id = idsOf((await lab.apply(ct)).next).ct;
  const { log } = watch(lab);
  await lab.apply(ct, { rebuild: ["ct"] });
  expect(log).toEqual(turnOf(id, "ct"));
});

test("a plan shows hooks and runs none, and a change that stops nothing has none", async () => {
  const { lab, log } = await runningWorkers();
  expect((await lab.changes(workers({ cores: 2 }))).join("\n")).toMatch(/beforeStop.*drain w-0/);
  await lab.apply(workers({ tags: ["a"] }));
  expect(log).toEqual([]);
});

test("a new guest is waited for and put to work, and one that is off is not drained", async () => {
  const lab = await simulatorLab();
  const { log } = watch(lab);
  const { id } = await applyVm(lab, debian({ hooks: hooksOf("db") }));
  expect(log.splice(0)).toEqual([`start ${id}`, "ready db", "uncordon db"]);
  await applyVm(lab, debian({ hooks: hooksOf("db"), power: "stopped" }));
  expect(log.splice(0)).toEqual(["drain db", `shutdown ${id}`]);
  await lab.apply({});
  expect(log).toEqual([]);
});

test("a drain that fails stops nothing, and holds up the rest", async () => {
  const { lab, ids, log, outcomes } = await runningWorkers();
  outcomes["drain w-0"] = FAILED;
  const { problems } = await lab.tryApply(workers({ cores: 2 }));
  expect(problems).toMatch(/hooks.beforeStop.*drain w-0 exited with 1[^]*--allow skip-hooks/);
  expect(log.splice(0)).toEqual(["drain w-0"]);

  const { plan } = await lab.apply(workers({ cores: 2 }), { allow: ["skip-hooks"] });
  expect(textOf(plan, "warning")).toContain("skipped");
  expect(log).toEqual(ids.flatMap((id) => [`shutdown ${id}`, `start ${id}`]));
});

test("`ready` is repeated until it succeeds", async () => {
  const { lab, log, outcomes } = await runningWorkers();
  const ends = [FAILED(), FAILED()];
  outcomes["ready w-0"] = () => ends.pop();
  await lab.apply(workers({ cores: 2 }));
  expect(log.slice(3, 8)).toEqual(["ready w-0", "ready w-0", "ready w-0", "uncordon w-0", "drain w-1"]);
});

test.each(["ready", "uncordon"])(
  "the member whose %s failed is finished first by the next run",
  async (hook) => {
    const { lab, ids, log, outcomes } = await runningWorkers();
    outcomes[`${hook} w-1`] = () => ({ how: "unstarted", why: "ENOENT" });
    expect((await lab.tryApply(workers({ cores: 2 }), { only: ["w-1"] })).problems).toContain(
      "could not be started",
    );
    delete outcomes[`${hook} w-1`];
    log.length = 0;
    await lab.apply(workers({ cores: 2 }));
    expect(log).toEqual(["ready w-1", "uncordon w-1", ...turnOf(ids[0], "w-0")]);
  },
);

test.each(["stop before", "stop after"])(
  "%s any write, whatever was drained is put back to work",
  async (fault) => {
    for (let index = 0, isCutOff = true; isCutOff; index++) {
      const { lab, log } = await runningWorkers();
      isCutOff = !(await applyWithFault(lab, workers({ cores: 2 }), {}, fault, index)).result.ok;
      await lab.apply(workers({ cores: 2 }));
      const hooks = log.filter((each) => /^(drain|uncordon)/.test(each));
      expect(
        hooks.filter((each, at) => each !== hooks[at - 1]),
        `at write ${index}`,
      ).toEqual(["drain w-0", "uncordon w-0", "drain w-1", "uncordon w-1"]);
    }
  },
);

test("a removed member is drained by the hook in the lock, and no record holds a hook", async () => {
  const { lab, ids, controls, log } = await runningWorkers();
  expect(controls.config(ids[1]).description).not.toContain("drain");
  await lab.apply(workers({}, { count: 1 }));
  expect(log).toEqual(["drain w-1", `stop ${ids[1]}`]);
});

test("a drain that fails keeps a guest from its destroy", async () => {
  const { lab, ids, controls, outcomes } = await runningWorkers();
  outcomes["drain w-0"] = FAILED;
  expect((await lab.tryApply({})).problems).toContain("exited with 1");
  expect(ids.map((id) => controls.isRunning(id))).toEqual([true, true]);
});

test.each([
  [{ beforeStop: "kubectl drain a" }, /hooks.beforeStop.*No shell reads it/],
  [{ ready: [] }, /hooks.ready/],
  [{ ready: ["a\0b"] }, /hooks.ready/],
  [{ ready: ["a"], timeout: "soon" }, /hooks.timeout/],
  [{ afterStop: ["a"] }, /afterStart/],
])("refuses the hooks %j", async (hooks, message) => {
  const lab = await simulatorLab();
  expect(() => lab.specOf({ db: debian({ hooks }) })).toThrow(message);
});

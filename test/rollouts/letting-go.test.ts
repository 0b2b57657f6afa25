import { Vm, VmFleet, Volume } from "slotwise";
import { describe, expect, test } from "vitest";
import { containers, mount } from "../containers/support";
import { actionsOf, debian, idsOf } from "../day-two/support";
import { textOf } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { FAILED, runningWorkers, workers } from "./support";

const KINDS = {
  VM: (props = {}) => ({ db: debian({ disks: [{ name: "a", size: "1G" }], ...props }) }),
  container: (props = {}) => containers({ db: { mounts: [mount("a")], ...props } }),
};

describe.each(Object.entries(KINDS))("a %s", (kind, db) => {
  async function made(props = {}) {
    const lab = await simulatorLab();
    const id = idsOf((await lab.apply(db(props))).next).db;
    const { controls } = lab.bed;
    const config = () => ({ ...controls.config(id), description: undefined });
    return { lab, id, controls, config };
  }

  test("that is released loses our record and tag, and nothing else", async () => {
    const { lab, id, controls, config } = await made({
      description: "Ask ops.",
      tags: ["a"],
      preventDestroy: true,
    });
    const before = config();
    const { problems } = await lab.tryApply({}, { mode: "release", only: ["db"] });
    expect(problems).toBe("");
    expect(config()).toEqual({ ...before, tags: "a" });
    expect([controls.config(id).description.trim(), controls.isRunning(id)]).toEqual(["Ask ops.", true]);
    expect((await lab.plan({})).resources).toEqual([]);
    expect(lab.lock.read(lab.specOf({}).owner)?.resources.has("db")).toBeFalsy();
  });

  test("that is released while it is declared is not made again, and can be adopted", async () => {
    const { lab, id } = await made();
    const { plan } = await lab.tryApply(db(), { mode: "release", only: ["db"] });
    expect(textOf(plan, "note")).toContain("still declares it");
    expect(await lab.refusal(db())).toContain("adopt");
    expect(lab.bed.controls.isRunning(id)).toBe(true);
  });

  test("is not released while it is declared under a key that does not give its name", async () => {
    const { lab } = await made();
    const renamed = { sql: debian({ formerly: "db" }) };
    const stack = kind === "VM" ? renamed : containers({ sql: { formerly: "db" } });
    await lab.apply(stack);
    expect(await lab.refusal(stack, { mode: "release", only: ["sql"] })).toContain("a second one");
    expect((await lab.tryApply({}, { mode: "release", only: ["sql"] })).problems).toBe("");
  });

  test.each(["apply", "destroy"])("with `release` survives its removal by %s", async (mode) => {
    const { lab, id, controls } = await made({ whenRemoved: "release" });
    const { plan } = await lab.apply(mode === "apply" ? {} : db({ whenRemoved: "release" }), { mode });
    expect(actionsOf(plan)).toEqual({ db: "release" });
    expect([controls.isRunning(id), controls.config(id).description]).toEqual([true, undefined]);
  });

  test("with `stop` stays off, also at its node's boot, and comes back as it was", async () => {
    const props = { whenRemoved: "stop", startOnBoot: true };
    const { lab, id, controls, config } = await made(props);
    const before = config();
    expect(actionsOf((await lab.apply({})).plan)).toEqual({ db: "stop" });
    expect([controls.isRunning(id), config().onboot]).toEqual([false, "0"]);
    await lab.apply(db(props));
    expect([controls.isRunning(id), config()]).toEqual([true, before]);
  });

  test("with `stop` and HA stays off", async () => {
    const props = { whenRemoved: "stop", proxmox: { ha: true } };
    const { lab, id, controls } = await made(props);
    await lab.apply({});
    await controls.waitForTasks();
    expect(controls.isRunning(id)).toBe(false);
    await lab.apply(db(props));
    expect(controls.isRunning(id)).toBe(true);
  });

  test("that was kept goes with a prune, but not before it has been stopped", async () => {
    const { lab, id, controls } = await made({ whenRemoved: "stop" });
    await lab.apply({}, { mode: "prune" });
    expect(controls.isRunning(id)).toBe(true);
    await lab.apply({});
    await lab.apply({}, { mode: "prune" });
    expect(controls.vmids()).not.toContain(id);
  });

  test("that was kept and runs again is neither stopped nor pruned", async () => {
    const { lab, id, controls } = await made({ whenRemoved: "stop" });
    await lab.apply({});
    await lab.bed.api.write(
      "POST",
      `/nodes/pve1/${controls.config(id).rootfs ? "lxc" : "qemu"}/${id}/status/start`,
    );
    await controls.waitForTasks();
    for (const mode of ["apply", "prune"])
      expect(textOf((await lab.apply({}, { mode })).plan, "note")).toContain("runs again");
    expect(controls.isRunning(id)).toBe(true);
  });

  test("that was kept is not pruned while it is protected", async () => {
    const { lab } = await made({ whenRemoved: "stop", preventDestroy: true });
    await lab.apply({});
    expect(await lab.refusal({}, { mode: "prune" })).toContain("preventDestroy");
  });

  test("is destroyed again once the prop has been taken off and applied", async () => {
    const { lab, id, controls } = await made({ whenRemoved: "release" });
    expect((await lab.apply(db())).changes.join()).toContain("destroy it once");
    await lab.apply({});
    expect(controls.vmids()).not.toContain(id);
  });
});

test("a member that is kept is drained, and put to work when it returns", async () => {
  const { lab, ids, log } = await runningWorkers({ whenRemoved: "stop" });
  await lab.apply(workers({ whenRemoved: "stop" }, { count: 1 }));
  await lab.apply(workers({ whenRemoved: "stop" }));
  expect(log).toEqual(["drain w-1", `shutdown ${ids[1]}`, `start ${ids[1]}`, "ready w-1", "uncordon w-1"]);
});

test("a guest that is kept keeps its Volume, and the plan refuses to give that to another", async () => {
  const lab = await simulatorLab();
  const lentTo = (key: string) => (pve) => {
    const volume = new Volume(pve, "v", { size: "1G" });
    new Vm(pve, key, debian({ whenRemoved: "stop", disks: [{ name: "a", volume }] }));
  };
  await lab.apply(lentTo("old"));
  expect(await lab.refusal(lentTo("new"))).toContain("never attached twice");
});

test("a fleet is renamed with one `formerly`", async () => {
  const lab = await simulatorLab();
  const fleet = (key, props?) => (pve) => new VmFleet(pve, key, { count: 2, vm: debian(), ...props });
  const before = idsOf((await lab.apply(fleet("old"))).next);
  const { next } = await lab.apply(fleet("new", { formerly: "old", count: 3 }));
  expect(idsOf(next)).toMatchObject({ "new-0": before["old-0"], "new-1": before["old-1"] });
});

test("a member that was drained for its destroy, and is declared again, is put back to work", async () => {
  const { lab, log, outcomes } = await runningWorkers();
  outcomes["drain w-1"] = FAILED;
  await lab.tryApply(workers({}, { count: 1 }), { allow: ["data-loss"] });
  await lab.apply(workers());
  expect(log).toEqual(["drain w-1", "ready w-1", "uncordon w-1"]);
});

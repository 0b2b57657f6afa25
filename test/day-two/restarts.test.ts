import { VmFleet } from "slotwise";
import { describe, expect, test } from "vitest";
import { simulatorLab } from "../support/proxmox-bed";
import { applyVm, debian, idsOf, injectFault, powerCalls, writesDuring } from "./support";

const fleet =
  (props = {}) =>
  (pve) =>
    new VmFleet(pve, "web", { count: 3, vm: debian({ restart: "auto", ...props }) });

async function runningFleet(props = {}) {
  const lab = await simulatorLab();
  const ids = Object.values(idsOf((await lab.apply(fleet(props))).next));
  return { lab, ids, controls: lab.bed.controls };
}

const HOTPLUG = { proxmox: { extra: { hotplug: "disk,network,memory", numa: true } } };

test("memory that can be hot-plugged restarts nothing", async () => {
  const { lab, ids, controls } = await runningFleet({ ...HOTPLUG, memory: "2G" });
  const { plan } = await lab.apply(fleet({ ...HOTPLUG, memory: "4G" }));
  expect(plan.resources.flatMap(({ steps }) => steps)).toMatchObject(
    ids.map(() => ({ key: "memory", effect: "live" })),
  );
  expect(ids.map((id) => [controls.config(id).memory, controls.startCount(id)])).toEqual(
    ids.map(() => ["4096", 1]),
  );
});

test("memory hot-plug that could not start is refused, and turning it on restarts", async () => {
  const { lab, ids, controls } = await runningFleet();
  expect(await lab.refusal(fleet({ proxmox: { extra: { hotplug: "memory" } } }))).toContain("needs NUMA");
  expect(await lab.refusal(fleet({ ...HOTPLUG, memory: "17920M" }))).toContain("Use 18G");
  await lab.apply(fleet({ proxmox: { extra: { numa: true } } }));
  await lab.apply(fleet(HOTPLUG));
  expect(controls.config(ids[0]).hotplug).toContain("memory");
});

test("a change that needs a restart is reported as waiting, until one is allowed", async () => {
  const lab = await simulatorLab();
  await applyVm(lab, debian());
  const staged = await applyVm(lab, debian({ cores: 4 }));
  expect([staged.config.cores, staged.result.resources[0].waiting]).toEqual(["1", ["cores: 1 → 4"]]);
  const restarted = await applyVm(lab, debian({ cores: 4 }), { allow: ["restart"] });
  expect([restarted.config.cores, restarted.next.resources[0].waiting]).toEqual(["4", []]);
});

test("a fleet restarts one member at a time, each answering again before the next goes down", async () => {
  const { lab, ids, controls } = await runningFleet();
  const booting = new Map<string, number>();
  const downTooEarly: string[] = [];
  controls.intercept(({ path }) => {
    const [, id, call] = /qemu\/(\d+)\/(.*)/.exec(path) ?? [];
    if (call === "status/start") booting.set(id, 3);
    if (call === "status/shutdown" && booting.size > 0) downTooEarly.push(id);
    if (!call?.startsWith("agent/") || !booting.has(id)) return undefined;
    if (booting.get(id) === 0) return void booting.delete(id);
    booting.set(id, booting.get(id) - 1);
    return { type: "refuse", status: 500, message: "QEMU guest agent is not running" };
  });
  const writes = await writesDuring(lab.bed, () => lab.apply(fleet({ cores: 4 })));
  expect(powerCalls(writes)).toEqual(ids.flatMap((id) => [`shutdown ${id}`, `start ${id}`]));
  expect(downTooEarly).toEqual([]);
  expect(ids.map((id) => controls.config(id).cores)).toEqual(["4", "4", "4"]);
});

test.each([
  [
    "ignores the shutdown",
    (bed, id) => bed.controls.setGuest(id, { obeysShutdown: false }),
    "is left running",
  ],
  [
    "cannot start",
    (bed, id) =>
      injectFault(bed, new RegExp(`${id}/status/start`), { type: "fail-task", message: "QEMU exited" }),
    "QEMU exited",
  ],
  [
    "does not come back",
    (bed, id) =>
      injectFault(bed, new RegExp(`${id}/status/start`), () => bed.controls.setGuest(id, { agent: false })),
    "still does not",
  ],
])("a member that %s stops the rest, and the next apply finishes", async (_, sabotage, message) => {
  const { lab, ids, controls } = await runningFleet();
  sabotage(lab.bed, ids[1]);
  const { result, problems } = await lab.tryApply(fleet({ cores: 4 }));
  expect(result.resources.map(({ status }) => status)).toEqual(["done", "failed", "skipped"]);
  expect(problems).toContain(message);
  expect([controls.isRunning(ids[2]), controls.startCount(ids[2])]).toEqual([true, 1]);
  expect(lab.bed.writes().filter(({ path, params }) => path.endsWith("/stop") || params.forceStop)).toEqual(
    [],
  );

  controls.setGuest(ids[1], { obeysShutdown: true, agent: true });
  await lab.apply(fleet({ cores: 4 }));
  expect(ids.map((id) => [controls.config(id).cores, controls.startCount(id)])).toEqual(
    ids.map(() => ["4", 2]),
  );
});

test("a whole fleet is rebuilt one member at a time", async () => {
  const { lab, ids } = await runningFleet({ restart: "never" });
  const writes = await writesDuring(lab.bed, () =>
    lab.apply(fleet({ restart: "never" }), { rebuild: ["web"] }),
  );
  expect(powerCalls(writes)).toEqual(ids.flatMap((id) => [`shutdown ${id}`, `start ${id}`]));
});

describe.each([
  ["restarted", { cores: 4 }, { allow: ["restart"] }, true],
  ["rebuilt", {}, { rebuild: ["db"] }, true],
  ["stopped", { power: "stopped" }, {}, false],
])("an HA resource that is to be %s", (_, change, options, endsRunning) => {
  const inHa = (props = {}) => debian({ bootDisk: { storage: "ceph" }, proxmox: { ha: true }, ...props });
  const stateOf = async ({ bed }, id) => {
    await bed.controls.waitForTasks();
    const [{ state }] = await bed.get("/cluster/ha/resources");
    return [state, bed.controls.isRunning(id), bed.controls.startCount(id)];
  };
  const endState = endsRunning ? ["started", true, 2] : ["stopped", false, 1];

  test("ends in a state that HA agrees with", async () => {
    const lab = await simulatorLab();
    const { id } = await applyVm(lab, inHa());
    await applyVm(lab, inHa(change), options);
    expect(await stateOf(lab, id)).toEqual(endState);
  });

  test("is never stopped hard", async () => {
    const lab = await simulatorLab({ timeScale: 0.001 });
    const { id } = await applyVm(lab, inHa());
    lab.bed.controls.setGuest(id, { obeysShutdown: false });
    expect((await lab.tryApply({ db: inHa(change) }, options)).problems).toContain("is left running");
    expect(await stateOf(lab, id)).toEqual(["started", true, 1]);
  });

  test("is handed back to HA after a run that was killed", async () => {
    const lab = await simulatorLab();
    const { id } = await applyVm(lab, inHa());
    await lab.bed.api.write("PUT", `/cluster/ha/resources/vm:${id}`, { state: "ignored" });
    await applyVm(lab, inHa(change), options);
    expect(await stateOf(lab, id)).toEqual(endState);
  });
});

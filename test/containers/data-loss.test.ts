import { expect, test } from "vitest";
import { memoryLock } from "../../lib/slots/lock-file";
import { leakedVolumes } from "../faults/audit";
import { applyWithFault } from "../faults/inject";
import { simulatorLab } from "../support/proxmox-bed";
import { ct, DEBIAN, editByHand, marksOf, mount, seen } from "./support";

/* The ways in which Proxmox loses a container's data, and that we take none of them. */

const stopped = (...mounts) =>
  ct({ power: "stopped", mounts: mounts.map((each) => (typeof each === "string" ? mount(each) : each)) });
const PRUNE = { mode: "prune" };

async function labWith(...stacks) {
  const lab = await simulatorLab();
  await lab.apply(stacks[0]);
  const before = seen(lab);
  for (const stack of stacks.slice(1)) await lab.apply(stack);
  return { lab, before, controls: lab.bed.controls };
}

test("each call makes or erases one volume at most, and only a prune deletes an unused one", async () => {
  const { lab, before } = await labWith(stopped("a", "b", "c"), stopped("c"));
  const erases = ({ params }) => params.delete?.match(/unused/g)?.length ?? 0;
  expect(lab.bed.writes().filter(erases)).toEqual([]);
  await lab.apply(stopped("c"), PRUNE);
  const makes = ({ params }) =>
    Object.values(params).filter((text) => /^[\w-]+:[\d.]+(?:,|$)/.test(text)).length;
  expect(Math.max(...lab.bed.writes().map((write) => erases(write) + makes(write)))).toBe(1);
  expect(marksOf(lab).filter((mark) => Object.values(before.data).includes(mark))).toHaveLength(2);
  expect(seen(lab).record.disks.map(([name]) => name)).toEqual(["boot", "c"]);
});

test("a mount that was added by hand is left alone, and stops the destroy", async () => {
  const { lab, before } = await labWith(stopped("a"));
  await editByHand(lab, before, { mp1: "local-lvm:1,mp=/theirs" });
  await lab.apply(stopped("a", "b"));
  expect(seen(lab).config.mp2).toContain("mp=/b");
  expect(await lab.refusal(stopped("a", "b", mount("c", { path: "/theirs" })))).toContain(
    "one would hide the other",
  );
  expect(await lab.refusal({})).toMatch(/would erase .*\(mp1\), which slotwise did not make/);
});

test("a volume that another container mounts is not erased, moved or destroyed", async () => {
  const { lab, before, controls } = await labWith(stopped("a", "b"), stopped("b"));
  const [a, b] = [before.config.mp0, before.config.mp1];
  controls.addContainer("pve1", 300, { hostname: "user", mp0: a, mp1: b });
  expect(await lab.refusal(stopped("b"), PRUNE)).toContain("in use by container 300");
  expect(await lab.refusal(stopped(mount("b", { storage: "ceph" })))).toContain("in use by container 300");
  expect(await lab.refusal({})).toContain("in use by container 300");
});

test("a kept volume's name, given out again, does not lead to the new volume", async () => {
  const guarded = mount("b", { preventDestroy: true });
  const { lab, before } = await labWith(stopped("a"), stopped());
  await editByHand(lab, before, { delete: "unused0" });
  await lab.apply(stopped(guarded));
  const { config, data } = seen(lab);
  expect(config.mp1.split(",")[0]).toBe(before.config.mp0.split(",")[0]);
  await lab.apply(stopped());

  expect(await lab.refusal(stopped("a"))).toContain("never replaced by a blank one");
  await lab.apply(stopped(guarded));
  await lab.apply(stopped(guarded), PRUNE);
  expect(seen(lab).data).toEqual(data);
});

test("a volume with a kept one's name, that the config does not list, is never erased", async () => {
  const { lab, before, controls } = await labWith(stopped("a"), stopped());
  const volume = before.config.mp0.split(",")[0];
  await editByHand(lab, before, { delete: "unused0" });
  controls.addVolume("pve1", volume, 2 ** 30);
  await lab.apply(stopped(), PRUNE);
  await lab.apply({});
  expect(controls.volumes().map(({ volid }) => volid)).toContain(volume);
});

test("a blank volume that someone has staged over ours stops a restart", async () => {
  const { lab, before } = await labWith(ct({ mounts: [mount("a")] }));
  await editByHand(lab, before, { rootfs: "local-lvm:8" });
  expect(await lab.refusal(ct({ mounts: [mount("a")], power: "stopped" }))).toContain("erases a volume");
});

test("a blank volume that someone has put in a mount's place is not taken for it", async () => {
  const { lab, before } = await labWith(stopped("a"));
  await editByHand(lab, before, { mp0: "local-lvm:1,mp=/a" });
  for (const stack of [stopped("a"), {}])
    expect(JSON.stringify(await lab.plan(stack))).toContain("The evidence disagrees");
});

test("a mount stays in backups when the stack stops saying so", async () => {
  const { lab } = await labWith(stopped(mount("a", { backup: true })), stopped("a"));
  expect(seen(lab).config.mp0).toContain("backup=1");
});

const moveByHand = ({ bed }, volume, storage) =>
  bed.api.write("POST", "/nodes/pve1/lxc/100/move_volume", { volume, storage, delete: true });

test("a mount that gets a vanished one's name by a move is found by its path, and never comes back as that one", async () => {
  const { lab, before } = await labWith(stopped("a", "b"), stopped("b"));
  await editByHand(lab, before, { delete: "unused0" });
  for (const storage of ["ceph", "local-lvm"]) await moveByHand(lab, "mp1", storage);
  expect(seen(lab).config.mp1.split(",")[0]).toBe(before.config.mp0.split(",")[0]);
  await lab.apply(stopped());
  expect(JSON.stringify(await lab.plan(stopped("a")))).toContain("never replaced by a blank one");
  await lab.apply(stopped("b"));
  expect(seen(lab).data["/b"]).toBe(before.data["/b"]);
});

test("two mounts whose volumes have swapped places are in doubt until they are bound", async () => {
  const { lab, before } = await labWith(stopped("a", "b"));
  const [a, b] = [before.config.mp0, before.config.mp1].map((text) => text.split(",")[0]);
  await editByHand(lab, before, { mp0: `${b},mp=/a`, mp1: `${a},mp=/b` });
  expect((await lab.plan(stopped("b"))).resources[0].blocked.summary).toContain("The evidence disagrees");
  await lab.apply(stopped(mount("a", { bindTo: a }), mount("b", { bindTo: b })));
  expect(seen(lab).data).toEqual(before.data);
});

test("what someone mounts in place of a host's folder, or beside it, is not ours", async () => {
  const lab = await simulatorLab();
  lab.env = lab.bed.rootLogin;
  await lab.apply(stopped({ name: "media", path: "/media", hostPath: "/tank" }));
  await editByHand(lab, seen(lab), { mp0: "local-lvm:7,mp=/media" });
  lab.bed.controls.editConfig(100, { mp5: "/tank,mp=/theirs" });
  const { config } = seen(lab);
  expect(await lab.refusal({})).toContain("which slotwise did not make");
  await lab.apply(stopped());
  expect(seen(lab).config).toMatchObject({ mp0: config.mp0, mp5: config.mp5 });
});

test("no mount hides another", async () => {
  const [db, srv] = [mount("db", { path: "/srv/db" }), mount("srv")];
  const { lab } = await labWith(ct({ mounts: [db, srv] }));
  expect(seen(lab).config.mp0).toContain("mp=/srv,");
  expect(await lab.refusal(ct({ mounts: [db, { ...srv, slot: "mp5" }], restart: "auto" }))).toContain(
    "and hide it",
  );
  const { next } = await lab.apply(ct({ mounts: [srv, mount("next", { path: "/srv/db" })] }));
  expect(next.resources[0].waiting).toEqual(["remove mp1", expect.stringContaining('add mount "next"')]);
});

test("with the lock lost, a container that is no longer declared is still seen", async () => {
  const { lab } = await labWith(ct());
  lab.lock = memoryLock();
  expect(await lab.refusal({})).toContain("takeover");
});

test("a rebuild that another run has taken over does not swap that run's blank volume in", async () => {
  const { lab, before, controls } = await labWith(stopped());
  const remove = controls.intercept(({ method }) => {
    if (method !== "DELETE") return undefined;
    remove();
    const run = () =>
      controls.editConfig(100, {
        description: controls.config(100).description.replace(/attempt \w+/, "attempt 0"),
      });
    return { type: "after", run };
  });
  await lab.tryApply(stopped(), { rebuild: ["ct"] });
  expect(lab.bed.writes().filter(({ params }) => params.ostemplate)).toHaveLength(3);
  expect(seen(lab).data["/"]).not.toBe(before.data["/"]);
});

test.each(
  [
    ["a destroy", {}],
    ["a migration", ct({ node: "pve2" })],
    ["protection", ct({ power: "stopped", preventDestroy: true, proxmox: { protection: true } })],
  ].flatMap((each) => [3, 5].map((index) => [...each, index])),
)("%s is not held up by a rebuild that was cut off (%#)", async (_name, stack, index) => {
  const { lab, controls } = await labWith(ct());
  await applyWithFault(lab, ct(), { rebuild: ["ct"] }, "stop before", index);
  await lab.apply(stack);
  expect(controls.vmids().filter((vmid) => vmid !== 100)).toEqual([9000]);
  expect(leakedVolumes(controls)).toEqual([]);
});

test("a snapshot that holds an unfinished root disk does not keep the container down", async () => {
  const { lab, controls } = await labWith(ct());
  await applyWithFault(lab, ct(), { rebuild: ["ct"] }, "stop before", 3);
  controls.snapshot(100);
  const { result } = await lab.apply(ct({ preventDestroy: true }));
  expect(result.resources[0].warnings.join()).toContain("can be removed by hand");
  expect(seen(lab).isRunning).toBe(true);
});

test("after a rollback, a later mount is attached again and not made anew", async () => {
  const { lab, before, controls } = await labWith(stopped("a"));
  controls.snapshot(before.vmid);
  await lab.apply(stopped("a", "b"));
  const { data } = seen(lab);
  controls.rollback(before.vmid);
  await lab.apply(stopped("a", "b"));
  expect(seen(lab).data).toEqual(data);
  await lab.apply(stopped("b"));
  expect(await lab.refusal(stopped("b"), PRUNE)).toContain("snapshot");
});

test("protection is refused at plan, and comes after a new container's mounts", async () => {
  const stack = (protection, ...names) =>
    ct({ mounts: names.map((name) => mount(name)), proxmox: { protection } });
  const { lab } = await labWith(stack(true, "a"));
  expect(await lab.refusal(stack(true, "a", "b"))).toContain("protection flag is on");
  expect(await lab.refusal({})).toContain("protection flag is on");
  await lab.apply(stack(false, "a", "b"));
  await lab.apply(stack(true, "a", "b", "c"));
});

test.each(
  [3, 4, 5, 6].flatMap((index) => [
    [index, "running"],
    [index, "stopped"],
  ]),
)(
  "a rebuild that is cut off at write %i and then called off leaves the old root disk (%s)",
  async (index, power) => {
    const { lab, before } = await labWith(ct({ template: DEBIAN }));
    await applyWithFault(lab, ct(), { rebuild: ["ct"] }, "stop before", index);
    await lab.apply(ct({ power, preventDestroy: true }));
    expect(seen(lab).data).toEqual(before.data);
    expect(Object.keys(seen(lab).config).filter((key) => /^(?:mp|unused)/.test(key))).toEqual([]);
    expect(leakedVolumes(lab.bed.controls)).toEqual([]);
  },
);

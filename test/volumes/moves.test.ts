import { expect, test } from "vitest";
import { Lab } from "../support/lab";
import { idOf, ON_CEPH, stackOf, usersOf, volumeLab, volumesOf } from "./support";

const TWO = { x: ON_CEPH, y: { ...ON_CEPH, size: "5G" } };
const NO_HOTPLUG = { proxmox: { hotplug: ["network"] } };
const on = (key, props = {}) => stackOf({ a: props, b: props, c: props, [key]: { ...props, has: ["data"] } });

test("naming it under another VM moves it there, also from one that is destroyed or renamed", async () => {
  const lab = await volumeLab();
  await lab.apply(on("b"));
  const before = volumesOf(lab);
  const moves = [
    ["a", on("a")],
    ["b", stackOf({ z: { formerly: "a", name: "a" }, b: { has: ["data"] } })],
    ["a", stackOf({ z: { name: "a", has: ["data"] } })],
    ["far", stackOf({ z: { name: "a" }, far: { node: "pve3", has: ["data"] } })],
  ];
  for (const [user, stack] of moves) {
    const waits = [];
    await lab.apply(stack, { onEvent: (event) => event.type === "waiting" && waits.push(event.message) });
    expect([usersOf(lab), volumesOf(lab), waits]).toEqual([[user], before, []]);
  }
});

test("two VMs swap their Volumes, and so do two disks of one VM", async () => {
  const lab = await volumeLab();
  await lab.apply(stackOf({ a: { has: { d: "x" } }, b: { has: { d: "y" } } }, TWO));
  await lab.apply(stackOf({ a: { has: { d: "y" } }, b: { has: { d: "x" } } }, TWO));
  expect([usersOf(lab, "x"), usersOf(lab, "y")]).toEqual([["b"], ["a"]]);

  await lab.apply(stackOf({ a: { has: { d: "y", e: "x" } } }, TWO));
  const swapped = stackOf({ a: { has: { d: "x", e: "y" } } }, TWO);
  const { disks: before } = await lab.vm(swapped, "a");
  await lab.apply(swapped);
  const { disks } = await lab.vm(swapped, "a");
  expect(disks).toEqual({
    boot: before.boot,
    d: { ...before.e, slot: before.d.slot },
    e: { ...before.d, slot: before.e.slot },
  });
  expect([volumesOf(lab, "x")[0].size, volumesOf(lab, "y")[0].size]).toEqual([10 * 2 ** 30, 5 * 2 ** 30]);
});

test("waits that nothing would end are refused at plan", async () => {
  const lab = await volumeLab();
  const pair = (a, b, props = {}) =>
    stackOf({ a: { ...NO_HOTPLUG, has: a }, b: { ...NO_HOTPLUG, has: b, ...props } }, TWO);
  await lab.apply(pair(["x"], ["y"]));
  const restarting = { allow: ["restart"] };
  expect(await lab.refusal(pair(["y"], ["x"]), restarting)).toContain("both restart");
  expect(await lab.refusal(pair(["x", "y"], [], { after: "a" }), restarting)).toContain(
    "itself waits for it",
  );
});

test("a removal that is only staged holds it, for another VM and for another name", async () => {
  const lab = await volumeLab();
  await lab.apply(on("a", NO_HOTPLUG));
  expect(await lab.refusal(on("b", NO_HOTPLUG))).toContain("lets go only at a restart");
  const { next } = await lab.apply(
    stackOf({ a: { ...NO_HOTPLUG, has: { other: "data" } }, b: NO_HOTPLUG, c: NO_HOTPLUG }),
  );
  expect(next.resources[0].waiting.join()).toContain('attach disk "other"');
  expect(await lab.refusal(on("b", NO_HOTPLUG))).toContain("lets go only at a restart");
  await lab.apply(on("b", NO_HOTPLUG), { allow: ["restart"] });
  expect(usersOf(lab)).toEqual(["b"]);
});

test("it stays where a guest does not let go, a snapshot has it, or a guest cannot be read", async () => {
  const lab = await volumeLab();
  const { controls } = lab;
  await lab.apply(on("a"));
  const id = idOf(lab, "a");
  expect(await lab.refusal(on("b"), { only: ["b"] })).toContain("never attached twice");
  controls.snapshot(id);
  expect(await lab.refusal(on("b"))).toContain("Delete that snapshot first");
  controls.deleteSnapshot(id);

  controls.setGuest(id, { releasesDevices: false });
  expect((await lab.tryApply(on("b"))).result.ok).toBe(false);
  expect(usersOf(lab)).toEqual(["a"]);
  controls.setGuest(id, { releasesDevices: true });

  controls.addVm("pve3", 500, { name: "stranger" });
  const between = () => controls.setNodeOnline("pve3", false);
  expect((await lab.tryApply(on("b"), { between })).problems).toContain("guest 500 can reach its storage");
  expect(await lab.refusal(on("b"))).toContain("--allow unreadable");
  await lab.apply(on("b"), { allow: ["unreadable"] });
  expect(usersOf(lab)).toEqual(["b"]);
});

/** Holds up the first such request of an apply, until `meanwhile` has ended. */
async function applyHeldUp(lab, stack, isIt, meanwhile, options = {}) {
  let isFirst = true;
  return lab.withRun(stack, async (run, { connection: { client } }) => {
    const write = client.write.bind(client);
    client.write = async (method, path, params, ...rest) => {
      if (isFirst && isIt(params ?? {})) {
        isFirst = false;
        await meanwhile();
      }
      return write(method, path, params, ...rest);
    };
    const result = await run.apply(await run.plan(options), { isConfirmed: true });
    expect(isFirst).toBe(false);
    return result.resources.flatMap(({ problems }) => problems.map(({ summary }) => summary)).join();
  });
}

const isClaim = ({ description }) => description?.includes('"claim"');
const isAttach = (params) => Object.values(params).some((value) => String(value).startsWith("ceph:vm-100-"));

test.each([
  ["its claim", isClaim],
  ["its attach", isAttach],
])("of two runs that race for it, the one that is overtaken before %s gives up", async (_, isIt) => {
  const lab = await volumeLab();
  await lab.apply(stackOf({ a: {}, b: {}, c: {} }));
  const rival = () => new Lab(lab.bed, lab.lock).tryApply(on("b"), { only: ["b"] });
  expect(await applyHeldUp(lab, on("a"), isIt, rival)).toContain("never attached twice");
  expect(usersOf(lab)).toEqual(["b"]);
});

test("a run that is about to attach it does not get a volume that another has erased", async () => {
  const lab = await volumeLab();
  await lab.apply(stackOf({ a: {}, b: {}, c: {} }));
  const rival = () => new Lab(lab.bed, lab.lock).tryApply(on("a"), { mode: "destroy", only: ["data"] });
  expect(await applyHeldUp(lab, on("a"), isAttach, rival)).toContain("Its Volume has no volume");
});

test("it is taken off again if someone attaches it by hand at the same moment", async () => {
  const lab = await volumeLab();
  await lab.apply(stackOf({ a: {}, b: {}, c: {} }));
  lab.stopWatching();
  const byHand = () => lab.controls.addVm("pve2", 500, { name: "stranger", scsi0: volumesOf(lab)[0].volid });
  expect(await applyHeldUp(lab, on("a"), isAttach, byHand)).toContain("never attached twice");
  expect(usersOf(lab)).toEqual(["stranger"]);
});

test.each([[100], [200]])(
  "two runs that make it at once leave one, with the other's at vmid %d",
  async (first) => {
    const lab = await volumeLab();
    await lab.apply({});
    const rival = () => new Lab(lab.bed, lab.lock, { vmidRange: [first, 300] }).tryApply(stackOf({}));
    expect(await applyHeldUp(lab, stackOf({}), ({ protection }) => protection, rival)).toBe("");
    expect([lab.controls.vmids(), volumesOf(lab).length]).toEqual([[first, 9000], 1]);
  },
);

import { Vm, VmFleet, Volume } from "slotwise";
import { expect, test } from "vitest";
import { movesIn, NODES, SHARED_DISK } from "../jobs/support";
import { textOf } from "../support/lab";
import { idOf, stackOf, volumeLab, volumesOf } from "./support";

const LOCAL = { size: "1G", storage: "local" };

/** `volumes`: by a member's index, what its local Volume states. */
const fleet =
  (count, nodes, volumes = {}) =>
  (pve) => {
    const made = Array.from(
      { length: count },
      (_, index) => volumes[index] && new Volume(pve, `data${index}`, { ...LOCAL, ...volumes[index] }),
    );
    const vm = (index) => ({
      name: `cp${index}`,
      disks: [SHARED_DISK, ...(made[index] ? [{ name: "own", volume: made[index] }] : [])],
    });
    return new VmFleet(pve, "cp", { count, nodes, spread: true, vm });
  };

const nodesOf = (lab, count = 3) =>
  Array.from({ length: count }, (_, index) => lab.controls.nodeOf(idOf(lab, `cp${index}`)));

test("the Volumes of a spread fleet are made apart, whatever else its nodes have", async () => {
  const lab = await volumeLab();
  await lab.apply((pve) => {
    for (const key of ["x", "y"]) new Volume(pve, key, { ...LOCAL, node: "pve1" });
    fleet(3, NODES, [{}, {}, {}])(pve);
  });
  expect(nodesOf(lab)).toEqual(NODES);
});

test("the other members keep off the node to which a Volume ties one", async () => {
  const lab = await volumeLab();
  await lab.apply(fleet(3, NODES, { 2: { node: "pve1" } }));
  expect(nodesOf(lab)).toEqual(["pve2", "pve3", "pve1"]);
});

test("when a node joins, the member moves that can", async () => {
  const lab = await volumeLab();
  await lab.apply(fleet(2, ["pve1"], { 1: {} }));
  expect(movesIn((await lab.apply(fleet(2, NODES, { 1: {} }))).plan)).toBe(1);
  expect(nodesOf(lab, 2)).toEqual(["pve2", "pve1"]);
});

test("a member that is about to move gets its new Volume where it is going", async () => {
  const lab = await volumeLab();
  await lab.apply(fleet(2, ["pve1"]));
  await lab.apply(fleet(2, NODES, [{}, {}]));
  expect(nodesOf(lab, 2)).toEqual(["pve1", "pve2"]);
});

test("members that Volumes tie to one node are not made, and are warned of if they exist", async () => {
  const lab = await volumeLab();
  const tied = [{ node: "pve1" }, { node: "pve1" }];
  expect(await lab.refusal(fleet(2, NODES, tied))).toContain('shares pve1 with "cp-0"');
  await lab.apply(fleet(2, ["pve1"], tied));
  const { next } = await lab.apply(fleet(2, NODES, tied));
  expect(textOf(next, "warning")).toContain('shares pve1 with "cp-0"');
});

test("a new member keeps off the node of one that is blocked", async () => {
  const lab = await volumeLab();
  await lab.apply(fleet(1, NODES));
  lab.controls.editConfig(idOf(lab, "cp0"), { description: "<!-- slotwise {broken -->" });
  await lab.tryApply(fleet(2, NODES));
  expect(nodesOf(lab, 2)).toEqual(["pve1", "pve2"]);
});

test("a local Volume is made where HA wants its VM, and HA is not told to take that elsewhere", async () => {
  const lab = await volumeLab();
  const on = (nodes) => stackOf({ db: { has: ["data"], proxmox: { ha: { nodes } } } }, { data: LOCAL });
  await lab.apply(on({ pve2: 1, pve3: 2 }));
  expect(volumesOf(lab)).toMatchObject([{ node: "pve3" }]);
  expect(await lab.refusal(on(["pve2"]))).toContain("a VM on pve2 cannot have it");
});

test("a local Volume is made where the VM is that is adopted with it", async () => {
  const lab = await volumeLab();
  lab.controls.addVm("pve3", 500, { name: "old" });
  await lab.apply((pve) => {
    const disks = [{ name: "data", volume: new Volume(pve, "data", LOCAL) }];
    new Vm(pve, "db", { adopt: true, vmid: 500, power: "stopped", disks });
  });
  expect(volumesOf(lab)).toMatchObject([{ node: "pve3" }]);
});

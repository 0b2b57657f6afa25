import fc from "fast-check";
import { BackupJob, IsoImage, Vm, VmFleet, Volume } from "slotwise";
import { expect, test } from "vitest";
import { localFile } from "../files/support";
import { jobsOf, NIGHTLY, NODES, rulesOf, SHARED_DISK } from "../jobs/support";
import { idOf, ON_CEPH, usersOf, volumeLab, volumesOf } from "./support";

/* Where the kinds meet: Volumes that wander through a spread fleet, which HA, a job and a file all name. */

const KEYS = ["x", "y"];
const states = fc.record({
  count: fc.integer({ min: 1, max: 3 }),
  nodes: fc.subarray(NODES, { minLength: 1 }),
  ha: fc.constantFrom("none", "plain", "nodes"),
  job: fc.constantFrom("none", "guests", "all", "pool"),
  hasIso: fc.boolean(),
  /** For each Volume: a member's index, or any higher number for the VM beside the fleet. */
  users: fc.tuple(fc.nat(3), fc.nat(3)),
});

const userOf = ({ count, users }, at) => (users[at] < count ? `cp${users[at]}` : "solo");

const stackOf = (state, file) => (pve) => {
  const { count, nodes, job, hasIso } = state;
  const volumes = KEYS.map((key) => new Volume(pve, key, ON_CEPH));
  const cdroms = hasIso ? [{ name: "cd", iso: new IsoImage(pve, "tools", { file, storage: "nfs" }) }] : [];
  const disksOf = (name) => [
    SHARED_DISK,
    ...volumes.flatMap((volume, at) => (userOf(state, at) === name ? { name: KEYS[at], volume } : [])),
  ];
  const ha = { none: undefined, plain: true, nodes: { nodes } }[state.ha];
  const vm = (index) => ({ name: `cp${index}`, disks: disksOf(`cp${index}`), cdroms, proxmox: { ha } });
  const fleet = new VmFleet(pve, "cp", { count, nodes, spread: true, vm });
  new Vm(pve, "solo", { disks: disksOf("solo"), proxmox: { pool: "team" } });
  const choice = { guests: { guests: [fleet] }, all: { all: true }, pool: { pool: "team" } }[job];
  if (choice) new BackupJob(pve, "nightly", { ...NIGHTLY, ...choice });
};

test.each([1, 2, 3])("mixed sequence %d converges", async (seed) => {
  const lab = await volumeLab();
  lab.controls.setStorage("nfs", { type: "nfs", content: ["iso"] });
  const file = localFile("t.iso", "one");
  let first;
  for (const state of fc.sample(states, { seed, numRuns: 4 })) {
    const stack = stackOf(state, file);
    await lab.apply(stack, { allow: ["restart"] });
    await lab.controls.waitForTasks();
    expect(await lab.changes(stack)).toEqual([]);
    const volumes = KEYS.map((key) => volumesOf(lab, key));
    first ??= volumes;
    expect(volumes).toEqual(first);
    expect(KEYS.map((key) => usersOf(lab, key))).toEqual(KEYS.map((_, at) => [userOf(state, at)]));
    const nodes = Array.from({ length: state.count }, (_, index) =>
      lab.controls.nodeOf(idOf(lab, `cp${index}`)),
    );
    expect(new Set(nodes).size).toBe(Math.min(state.count, state.nodes.length));
    expect((await rulesOf(lab)).filter(({ disable }) => disable)).toEqual([]);
  }
  await lab.apply({}, { mode: "destroy" });
  expect([lab.controls.vmids(), await jobsOf(lab), await rulesOf(lab)]).toEqual([[9000], [], []]);
});

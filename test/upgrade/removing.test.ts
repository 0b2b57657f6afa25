import { expect, test } from "vitest";
import { connectedProject } from "./project";

const APPLY = "apply main.ts --yes --allow data-loss";
const PRUNE = "prune main.ts --yes --allow data-loss";
const PLAN = "plan main.ts --detailed-exitcode --frozen";

test.each(["", " --frozen"])("prune%s erases the disk that the release kept", async (flag) => {
  const { project, volumeIn, erased } = await connectedProject();
  const kept = volumeIn("db", "unused0");
  await project.succeeds(PRUNE + flag);
  expect(erased()).toEqual([kept]);
  await project.succeeds(PLAN);
});

test("the kept disk and the removed NIC come back as they were", async () => {
  const { project, volumeIn, config, erased } = await connectedProject();
  const kept = volumeIn("db", "unused0");
  const [, mac] = /"old","net1","([^"]+)"/.exec(config("db").description);
  await project.succeeds("apply main.ts --yes", { EDITS: "past" });
  expect(volumeIn("db", "scsi2")).toBe(kept);
  expect(config("db").net1).toContain(mac);
  expect(config("db").scsi3).toContain("size=1G");
  expect(erased()).toEqual([]);
  await project.succeeds(PLAN, { EDITS: "past" });
});

test.each([
  ["a disk", "vault", "keys", "scsi1"],
  ["an adopted disk", "legacy", "archive", "scsi1"],
  ["a disk of a rebuilt VM", "rebuilt", "state", "scsi1"],
])("%s is kept when it is removed, until it is pruned", async (_what, key, name, slot) => {
  const { project, volumeIn, config, erased } = await connectedProject();
  const volume = volumeIn(key, slot);
  await project.succeeds(APPLY, { EDITS: "unprotected" });
  project.env.EDITS = `unprotected,no-${name}`;
  await project.succeeds(APPLY);
  expect([config(key)[slot], erased()]).toEqual([undefined, []]);
  await project.succeeds(`${PRUNE} --only ${key}`);
  expect(erased()).toEqual([volume]);
  await project.succeeds(PLAN);
});

test.each([
  ["a VM", "no-db-2", "db-2"],
  ["a fleet's last member", "fewer-workers", "worker-2"],
])("%s is destroyed when it is removed", async (_what, EDITS, key) => {
  const { project, controls, vmid, volumeIn, erased } = await connectedProject();
  const id = vmid(key);
  const volumes = [volumeIn(key, "scsi0"), volumeIn(key, "scsi1")].toSorted();
  await project.succeeds(APPLY, { EDITS });
  expect([vmid(key), erased()]).toEqual([undefined, volumes]);
  expect(controls.volumes().filter(({ volid }) => volid.includes(`-${id}-`))).toEqual([]);
  await project.succeeds(PLAN, { EDITS });
});

test("destroy is refused while a record protects a VM, and then erases all", async () => {
  const { project, controls, writes } = await connectedProject();
  expect(await project.fails("destroy main.ts --yes")).toContain("preventDestroy");
  expect(writes()).toEqual([]);

  project.env.EDITS = "unprotected";
  await project.succeeds("apply main.ts --yes");
  await project.succeeds("destroy main.ts --yes");
  expect(controls.vmids()).toEqual([9000]);
  expect(controls.volumes().filter(({ volid }) => /(?:vm|base|seed)-\d{3}-/.test(volid))).toEqual([]);
});

test("a rebuilt VM is rebuilt again", async () => {
  const { project, volumeIn, erased } = await connectedProject();
  const boot = volumeIn("rebuilt", "scsi0");
  await project.succeeds(`${APPLY} --rebuild rebuilt`);
  expect(erased()).toEqual([boot]);
  await project.succeeds(PLAN);
});

test.each(["", " --rebuild db-2 --rebuild rebuilt"])(
  "apply%s finishes rebuilds that were cut off",
  async (flags) => {
    const { project, controls, vmid, volumeIn, config, erased } = await connectedProject("cut-off");
    // db-2 was shut down, and has no new boot disk yet. The other lacks only the erasing of its old one.
    const oldBootDisks = [volumeIn("db-2", "scsi0"), volumeIn("rebuilt", "unused0")];
    const newBootDisk = config("rebuilt").scsi0;
    expect(controls.isRunning(vmid("db-2"))).toBe(false);

    await project.succeeds(APPLY + flags);
    expect(erased()).toEqual(oldBootDisks.toSorted());
    expect(config("rebuilt").scsi0).toBe(newBootDisk);
    expect(controls.isRunning(vmid("db-2"))).toBe(true);
    await project.succeeds(PLAN);
  },
);

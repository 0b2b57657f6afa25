import { expect, test } from "vitest";
import { disks, Lab, vm } from "./sandbox";

const volumeOf = (drive: string) => drive.split(",")[0];

test("removing a disk changes its slot alone, and its name coming back gets the same volume", async () => {
  const lab = await Lab.start();
  const declare = (...names: string[]) =>
    lab.declare(vm("db", { template: "debian-12", disks: disks(...names) }));
  declare("a", "b", "c");
  await lab.apply();
  const before = await lab.config("db");

  declare("c", "b");
  const printed = await lab.apply();
  const after = await lab.config("db");
  const changed = Object.keys({ ...before, ...after }).filter((key) => before[key] !== after[key]);
  expect(changed.filter((key) => !["digest", "description"].includes(key)).toSorted()).toEqual([
    "scsi1",
    "unused0",
  ]);
  expect(after.unused0).toBe(volumeOf(before.scsi1));
  expect(printed).toMatch(/- +\(scsi1\) +a .*kept/);

  declare("d", "b", "c");
  await lab.apply();
  expect(await lab.config("db")).toHaveProperty("scsi4");
  expect(await lab.config("db")).not.toHaveProperty("scsi1");

  declare("d", "c", "b", "a");
  await lab.apply();
  expect(volumeOf((await lab.config("db")).scsi1)).toBe(volumeOf(before.scsi1));

  declare("a", "b", "c", "d");
  expect(await lab.succeeds("plan main.ts")).toBe("No changes.\n");
});

test("one disk too many is refused before the cluster is asked", async () => {
  const lab = await Lab.start();
  lab.declare(`new VmWithDisks(pve, "nas", { template: "debian-12", count: 31, size: "1G" });`);
  expect(await lab.fails("apply main.ts --yes", { PROXMOX_VE_API_TOKEN: "" })).toMatch(/lab\/pve\/nas.*31/);
});

test("volumes that someone else attached are no change, are avoided, and outlive the VM", async () => {
  const lab = await Lab.start();
  lab.declare(vm("node", { template: "debian-12" }));
  await lab.apply();
  const claim = { vmid: "9999", filename: "vm-9999-pvc-1", size: "2G" };
  const volume = await lab.api("POST", "/nodes/pve1/storage/local-lvm/content", claim);
  await lab.config("node", { scsi1: `${volume},backup=0` });
  const { scsi1 } = await lab.config("node");
  await lab.succeeds("plan main.ts --detailed-exitcode");

  lab.declare(vm("node", { template: "debian-12", bootDisk: { size: "8G" }, disks: disks("logs") }));
  expect(await lab.apply()).toMatch(/scsi1 .*vm-9999-pvc-1 +foreign/);
  expect(await lab.config("node")).toMatchObject({
    scsi0: expect.stringContaining("size=8G"),
    scsi1,
    scsi2: expect.stringContaining("size=1G"),
  });

  expect(await lab.succeeds("destroy main.ts --yes")).toContain(`spares ${volume}`);
  expect(await lab.names()).toEqual([]);
  expect(await lab.volumes()).toContain(volume);
});

test("balloon: false writes balloon=0, and on a running VM waits for a restart without being planned again", async () => {
  const lab = await Lab.start();
  lab.declare(vm("new", { balloon: false }), vm("old"));
  await lab.apply();
  expect((await lab.config("new")).balloon).toBe(0);

  lab.declare(vm("new", { balloon: false }), vm("old", { balloon: false }));
  expect(await lab.apply()).toMatch(/balloon: unset → false +\[at the next restart\]/);
  expect((await lab.config("old")).balloon).toBe(0);
  expect(await lab.succeeds("plan main.ts")).toMatch(/Waiting for a restart.*\n +old: balloon[^]*No changes/);
  expect(await lab.succeeds("status main.ts")).toMatch(/old .*running .*waiting for a restart/);

  expect(await lab.apply("--allow restart")).toContain("Downtime: old");
  expect(await lab.succeeds("status main.ts")).not.toContain("restart");
});

import { Vm, Volume } from "slotwise";
import { expect, test } from "vitest";
import { GiB } from "../../lib/spec/size";
import { simulatorLab } from "../support/proxmox-bed";

async function search(lab) {
  const writes = lab.bed.writeCount();
  const { orphans, gaps } = await lab.withRun({}, (_run, driver) => driver.connection.findOrphans());
  expect(lab.bed.writeCount()).toBe(writes);
  return {
    gaps,
    found: orphans.map(({ volume, node = "shared", doubt = "orphan" }) => `${volume} ${node}: ${doubt}`),
  };
}

test("only what nothing refers to is an orphan", async () => {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  const stack =
    (...names) =>
    (cluster) => {
      new Vm(cluster, "db", { template: "debian-12", disks: names.map((name) => ({ name, size: "1G" })) });
      new Volume(cluster, "media", { size: "1G" });
    };
  await lab.apply(stack("data", "wal"));
  await lab.apply(stack("data"));
  const db = controls.vmids().find((vmid) => controls.config(vmid).name === "db");
  expect(controls.config(db).unused0).toBeDefined();
  // Only the snapshot holds this one, since a volume of another vmid never becomes `unused`.
  controls.addVm("pve1", 300, { scsi1: "ceph:vm-777-disk-0", hotplug: 0 });
  controls.snapshot(300);
  controls.editConfig(300, {}, ["scsi1"]);
  expect(JSON.stringify(controls.config(300))).not.toContain("vm-777");
  controls.setRunning(300, true);
  controls.editConfig(300, { sata0: "ceph:1" });
  expect(controls.pending(300)).toMatchObject({ sata0: expect.any(String) });
  controls.addContainer("pve2", 301, { rootfs: "local-lvm:1" });
  expect(await search(lab)).toEqual({ gaps: [], found: [] });

  controls.removeContainer(301);
  controls.addVolume("pve1", `local-lvm:vm-${db}-disk-77`, GiB);
  controls.addVolume("pve1", "ceph:vm-555-disk-0", GiB);
  expect((await search(lab)).found).toEqual([
    "ceph:vm-555-disk-0 shared: orphan",
    `local-lvm:vm-${db}-disk-77 pve1: orphan`,
    "local-lvm:vm-301-disk-0 pve2: orphan",
  ]);
});

test("a kept disk that only the record names is in use, and in doubt once the record is gone", async () => {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  await lab.apply({ db: { disks: [{ name: "wal", size: "1G" }] } });
  await lab.apply({ db: {} });
  const kept = controls.config(100).unused0;
  controls.editConfig(100, {}, ["unused0"]);
  controls.addVolume("pve1", kept, GiB);
  expect((await search(lab)).found).toEqual([]);
  controls.editConfig(100, { description: "tidied up" });
  expect((await search(lab)).found).toEqual([expect.stringMatching(/VM 100 may keep it, and the record/)]);
});

test("a base is in use while a linked clone's volume rests on it, even an orphaned one", async () => {
  const lab = await simulatorLab();
  lab.bed.controls.addVolume("pve1", "ceph:base-400-disk-0", GiB);
  lab.bed.controls.addVolume("pve1", "ceph:base-400-disk-0/vm-401-disk-0", GiB);
  expect((await search(lab)).found).toEqual(["ceph:base-400-disk-0/vm-401-disk-0 shared: orphan"]);
});

test("a replica is in use, and another copy on another node is in doubt", async () => {
  const lab = await simulatorLab({ world: { storages: [{ id: "tank", type: "zfspool" }] } });
  const { controls } = lab.bed;
  controls.addVm("pve1", 100, { scsi0: "tank:1" });
  controls.addReplication(100, "pve2");
  controls.addVolume("pve3", "tank:vm-100-disk-0", GiB);
  expect((await search(lab)).found).toEqual([
    "tank:vm-100-disk-0 pve3: VM 100 has a volume of this name on another node",
  ]);
});

test("what cannot be known is said", async () => {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  controls.addVm("pve3", 100, { scsi0: "local-lvm:1" });
  controls.addVm("pve1", 101, {});
  controls.setLock(101, "clone");
  for (const volume of [
    "ceph:vm-555-disk-0",
    "local-lvm:vm-101-disk-0",
    "local-lvm:vm-555-disk-0",
    "local-lvm:vm-9999-pvc-1",
  ])
    controls.addVolume("pve1", volume, GiB);
  controls.setNodeOnline("pve3", false);
  expect(await search(lab)).toEqual({
    gaps: ["Node pve3 is down, so its local storages were not searched."],
    found: [
      "ceph:vm-555-disk-0 shared: guest 100 can reach it, and cannot be read (node pve3 is down)",
      expect.stringContaining("vm-101-disk-0 pve1: VM 101 is locked (clone)"),
      "local-lvm:vm-555-disk-0 pve1: orphan",
      expect.stringContaining("pvc-1 pve1: it is a CSI volume"),
    ],
  });

  lab.env = {
    PROXMOX_VE_API_TOKEN: controls.addToken("narrow", {
      "/storage": ["Datastore.Allocate", "Datastore.Audit"],
    }),
  };
  const { found } = await search(lab);
  expect(found.filter((each) => each.endsWith("orphan"))).toEqual([]);
  expect(found).toContainEqual(
    expect.stringContaining("filed under guest 9000, which this login cannot see"),
  );
});

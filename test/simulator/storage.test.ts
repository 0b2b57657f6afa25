import { describe, expect, it } from "vitest";
import type { SimulatorOptions, StorageDescription } from "../../lib/simulator";
import { qemu, simulate } from "./support/api";

const MIB = 1024 ** 2;

const storages: StorageDescription[] = [
  { id: "dir", type: "dir" },
  { id: "nfs", type: "nfs", format: "qcow2" },
  { id: "cifs", type: "cifs" },
  { id: "btrfs", type: "btrfs" },
  { id: "thick", type: "lvm" },
  { id: "chain", type: "lvm", snapshotAsVolumeChain: true },
  { id: "thin", type: "lvmthin" },
  { id: "zfs", type: "zfspool", capacity: "10G" },
  { id: "sparse", type: "zfspool", capacity: "10G", sparse: true },
  { id: "rbd", type: "rbd" },
  { id: "esxi", type: "esxi" },
  { id: "partial", type: "zfspool", inactiveOn: ["pve2"], nodes: ["pve1", "pve2"] },
];

const lab = (options?: SimulatorOptions) => simulate({ ...options, world: { storages } });
const content = (storage: string, node = "pve1") => `/nodes/${node}/storage/${storage}/content`;
const LIVE = { target: "pve2", online: 1, "with-local-disks": 1 };

describe("each type of storage", () => {
  it.each([
    ["dir", "100/vm-100-disk-0.raw", false, "100/base-100-disk-0.raw/101/vm-101-disk-0.qcow2"],
    ["nfs", "100/vm-100-disk-0.qcow2", true, "100/base-100-disk-0.qcow2/101/vm-101-disk-0.qcow2"],
    ["btrfs", "100/vm-100-disk-0.raw", true, "101/vm-101-disk-0.raw"],
    ["thick", "vm-100-disk-0", false, undefined],
    ["chain", "vm-100-disk-0.qcow2", true, undefined],
    ["thin", "vm-100-disk-0", true, "vm-101-disk-0"],
    ["zfs", "vm-100-disk-0", true, "base-100-disk-0/vm-101-disk-0"],
  ])("%s has its own names, snapshots and linked clones", async (storage, name, snapshots, linked) => {
    const { call, task, controls } = await lab();
    controls.addVm("pve1", 100, { scsi0: `${storage}:1` });
    expect(controls.config(100).scsi0).toBe(`${storage}:${name},size=1G`);
    expect((await task(`POST ${qemu(100)}/snapshot`, { snapname: "one" })) === "OK").toBe(snapshots);
    if (snapshots) controls.deleteSnapshot(100, "one");

    await task(`POST ${qemu(100)}/template`);
    const { reason } = await call(`POST ${qemu(100)}/clone`, { newid: 101 });
    if (linked) expect(controls.config(101).scsi0).toBe(`${storage}:${linked},size=1G`);
    else expect(reason).toContain("Linked clone feature is not supported");
  });

  it.each([
    ["thin", { filename: "vm-100-a.qcow2" }, "unsupported format 'qcow2'"],
    ["zfs", { filename: "vm-100-a", format: "qcow2" }, "unsupported format 'qcow2'"],
    ["thick", { filename: "vm-100-a.qcow2" }, "snapshot-as-volume-chain option need to be enabled"],
    ["chain", { filename: "vm-100-a" }, "did you mean 'vm-100-a.qcow2'?"],
    ["chain", { filename: "vm-100-a", format: "raw" }, "OK"],
    ["zfs", { filename: "vm-100-a", size: "20G" }, "No space left"],
    ["sparse", { filename: "vm-100-a", size: "20G" }, "OK"],
    ["esxi", { filename: "vm-100-a.raw" }, "not supported"],
  ])("%s answers the allocation %o with: %s", async (storage, params, answer) => {
    const { call } = await lab();
    expect((await call(`POST ${content(storage)}`, { vmid: 100, size: "1M", ...params })).reason).toContain(
      answer,
    );
  });

  it("lists its formats, in an order that changes", async () => {
    const { data } = await lab();
    const rows = await data("GET /nodes/pve1/storage", { format: 1 });
    expect(rows.find(({ storage }) => storage === "chain")).toMatchObject({
      format: [{ qcow2: 1, raw: 1 }, "qcow2"],
      formats: { supported: ["qcow2", "raw"], default: "qcow2" },
    });
    expect(await data("GET /nodes/pve1/storage", { format: 1 })).not.toEqual(rows);
  });

  it("knows the size of qcow2 on LVM only while it is in use", async () => {
    const { data, controls } = await lab();
    controls.addVm("pve1", 100, { scsi0: "chain:1" });
    const [row] = await data(`GET ${content("chain")}`);
    expect([row.size, row["approximate-size"]]).toEqual([undefined, 1028 * MIB]);
    controls.setRunning(100, true);
    expect(await data(`GET ${content("chain")}`)).toMatchObject([{ size: 1024 * MIB }]);
  });

  it("may be enabled and not active, or not enabled", async () => {
    const { call, data, task, controls } = await lab();
    const rowsOn = (node: string) => data(`GET /nodes/${node}/storage`, { storage: "partial" });
    expect(await rowsOn("pve2")).toMatchObject([{ enabled: 1, active: 0, total: 0 }]);
    expect(await rowsOn("pve3")).toMatchObject([{ enabled: 0, active: 0 }]);
    expect((await call(`GET ${content("partial", "pve2")}`)).reason).toContain("could not activate");
    controls.addVm("pve1", 100, { scsi0: "partial:1" });
    expect((await data(`GET ${qemu(100)}/migrate`)).allowed_nodes).toEqual(["pve2"]);
    expect(await task(`POST ${qemu(100)}/migrate`, { target: "pve2" })).toBe("migration aborted");
  });

  it("takes no file if it is an ESXi host", async () => {
    const { call, data } = await lab();
    expect(await data("GET /nodes/pve1/storage", { content: "import" })).toMatchObject([{ storage: "esxi" }]);
    const file = { content: "import", filename: "a.raw", url: "http://127.0.0.1/a.raw" };
    expect((await call("POST /nodes/pve1/storage/esxi/download-url", file)).reason).toContain("can't upload");
  });
});

it("a disk that a template gains stops linked clones until it is converted", async () => {
  const { call, task, controls } = await simulate();
  controls.addVolume("pve1", "local-lvm:vm-9000-disk-7", 4 * MIB);
  controls.attachVolume(9000, "local-lvm:vm-9000-disk-7", "scsi1");
  expect((await call(`POST ${qemu(9000)}/clone`, { newid: 100 })).reason).toContain("(scsi1)");
  expect(await task(`POST ${qemu(9000)}/template`, { disk: "scsi1" })).toBe("OK");
  expect(await task(`POST ${qemu(9000)}/clone`, { newid: 100 })).toBe("OK");
});

describe("a migration between storages", () => {
  it.each([
    ["zfs:1", "sparse", "TASK OK"],
    ["zfs:1", "thin", "cannot migrate from storage type 'zfspool' to 'lvmthin'"],
    ["dir:1", "zfs", "cannot migrate from storage type 'dir' to 'zfspool'"],
    ["dir:1,format=qcow2", "thin", "unsupported format 'qcow2' for storage type lvmthin"],
    ["chain:1", "chain", "cannot migrate from storage type 'lvm' to 'lvm'"],
    ["dir:1", "thin", "TASK OK"],
    ["thin:1", "thick", "TASK OK"],
  ])("of %s to %s works live, and offline gives: %s", async (scsi0, targetstorage, offline) => {
    const { data, task, outcome, controls } = await lab();
    controls.addVm("pve1", 100, { scsi0 });
    controls.addVm("pve1", 101, { scsi0 }, { running: true });
    const upid = await data(`POST ${qemu(100)}/migrate`, { target: "pve2", targetstorage });
    expect((await outcome(upid)).log).toContain(offline);
    expect(await task(`POST ${qemu(101)}/migrate`, { ...LIVE, targetstorage })).toBe("OK");
  });

  it("sends the cloud-init volume of a running VM the offline way, and undoes its copies", async () => {
    const { task, controls, disksOf } = await lab();
    controls.addVm("pve1", 100, { ide0: "zfs:1", ide2: "zfs:cloudinit" }, { running: true });
    expect(await task(`POST ${qemu(100)}/migrate`, { ...LIVE, targetstorage: "thin" })).toBe(
      "migration aborted",
    );
    expect(disksOf(100).map(({ node }) => node)).toEqual(["pve1", "pve1"]);
  });

  it.each([
    ["zfs", "OK"],
    ["btrfs", "OK"],
    ["thin", "migration aborted"],
    ["chain", "migration aborted"],
  ])("with a snapshot on %s ends: %s", async (storage, status) => {
    const { task, controls } = await lab();
    controls.addVm("pve1", 100, { scsi0: `${storage}:1` });
    controls.snapshot(100);
    expect(await task(`POST ${qemu(100)}/migrate`, { target: "pve2" })).toBe(status);
  });

  it("is not fooled by shared=1 on another VM's volume, though its precondition is", async () => {
    const { data, task, controls } = await lab();
    controls.addVm("pve1", 100, { scsi0: "thin:vm-9999-pvc-1,shared=1" });
    expect((await data(`GET ${qemu(100)}/migrate`)).local_disks).toEqual([]);
    expect(await task(`POST ${qemu(100)}/migrate`, { target: "pve2" })).toBe("migration aborted");
  });
});

it("a replicated VM moves live only to its replica, snapshots and all", async () => {
  const vms = [{ vmid: 100, config: { scsi0: "zfs:vm-100-disk-7" }, replicatedTo: ["pve2"] }];
  const { call, data, task, controls, disksOf } = await simulate({ world: { storages, vms } });
  controls.setRunning(100, true);
  controls.snapshot(100);
  expect((await call(`PUT ${qemu(100)}/config`, { scsi1: "thin:1" })).reason).toContain("non-replicatable");
  expect((await call(`POST ${qemu(100)}/migrate`, { ...LIVE, target: "pve3" })).reason).toContain(
    "not a replication target",
  );
  expect(await task(`POST ${qemu(100)}/migrate`, LIVE)).toBe("OK");
  expect(controls.config(100).scsi0).toContain("vm-100-disk-7");
  expect(await data("GET /cluster/replication")).toMatchObject([{ id: "100-0", guest: 100, target: "pve1" }]);

  controls.setRunning(100, false);
  expect((await call(`DELETE ${qemu(100, "pve2")}`)).reason).toContain("replication job '100-0'");
  expect(await task(`DELETE ${qemu(100, "pve2")}`, { purge: 1 })).toBe("OK");
  expect(disksOf(100)).toMatchObject([{ node: "pve1" }]);
});

it.each([
  [8, "", "thick", false],
  [8, "", "cifs", false],
  [8, ",aio=threads", "thick", true],
  [9, "", "thick", true],
  [9, ",aio=io_uring", "thick", false],
] as const)(
  "on version %i, a live move of thin:1%s to %s works: %s",
  async (version, aio, storage, works) => {
    const { task, controls } = await lab({ version });
    controls.addVm("pve1", 100, { scsi0: `thin:1${aio}` }, { running: true });
    expect(await task(`POST ${qemu(100)}/move_disk`, { disk: "scsi0", storage })).toContain(
      works ? "OK" : "io_uring",
    );
  },
);

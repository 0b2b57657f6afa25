import { describe, expect, it } from "vitest";
import { surplusOf } from "../../lib/simulator/backup/prune";
import { lxc, simulateContainers } from "./support/containers";

describe("on each type of storage", () => {
  it.each([
    ["dir", /^dir:100\/vm-100-disk-0\.raw,/, 0, /Linked clone feature/],
    ["nfs", /^nfs:100\/vm-100-disk-0\.raw,/, 0, /Linked clone feature/],
    ["btrfs", /^btrfs:100\/vm-100-disk-0\.raw,/, 1, /^btrfs:101\/vm-101-disk-0\.raw,/],
    ["lvm", /^lvm:vm-100-disk-0,/, 0, /Template feature/],
    ["lvmthin", /^lvmthin:vm-100-disk-0,/, 1, /^lvmthin:vm-101-disk-0,/],
    ["zfspool", /^zfspool:subvol-100-disk-0,/, 1, /^zfspool:basevol-100-disk-0\/subvol-101-disk-0,/],
    ["rbd", /^rbd:vm-100-disk-0,/, 1, /^rbd:base-100-disk-0\/vm-101-disk-0,/],
    ["drbd", /^drbd:pm-\w{8}_100,/, 1, /Template feature/],
  ])("%s: the root's name, snapshots and linked clones", async (storage, root, hasFeature, linked) => {
    const { create, call, data, controls } = await simulateContainers();
    expect(await create(100, { rootfs: `${storage}:1` })).toBe("OK");
    expect(controls.config(100).rootfs).toMatch(root);
    expect(await data(`GET ${lxc(100)}/feature`, { feature: "snapshot" })).toEqual({ hasFeature });

    await data(`POST ${lxc(100)}/template`);
    const [{ status }] = await data("GET /nodes/pve1/tasks", { typefilter: "vztemplate" });
    const { reason } = await call(`POST ${lxc(100)}/clone`, { newid: 101 });
    expect([status, reason].find((text) => text !== "OK") ?? controls.config(101).rootfs).toMatch(linked);
  });

  it("ZFS rolls back only to the newest snapshot", async () => {
    const { create, task, controls } = await simulateContainers();
    await create(100, { rootfs: "zfspool:1" });
    for (const name of ["one", "two"]) controls.snapshot(100, name);
    expect(await task(`POST ${lxc(100)}/snapshot/one/rollback`)).toContain("not most recent snapshot");
    expect(await task(`POST ${lxc(100)}/snapshot/two/rollback`, { start: 1 })).toBe("OK");
    expect(controls.isRunning(100)).toBe(true);
  });
});

describe("a volume", () => {
  it("that is given to a protected container ends up in no config", async () => {
    const { create, task, controls, volumesOf } = await simulateContainers();
    await create(100, { mp0: "ceph:1,mp=/a", mp1: "ceph:1,mp=/b" });
    await create(101);
    const give = (volume: string) => task(`POST ${lxc(100)}/move_volume`, { volume, "target-vmid": 101 });
    expect(await give("mp0")).toBe("OK");
    expect(controls.config(101).mp0).toBe("ceph:vm-101-disk-0,mp=/a,size=1G");
    controls.editConfig(101, { protection: 1 });
    expect(await give("mp1")).toContain("protection mode enabled");
    expect([controls.config(100).mp1, controls.config(101).mp1, volumesOf(101).length]).toEqual([
      undefined,
      undefined,
      3,
    ]);
  });

  it("whose file system does not grow says so only in the log", async () => {
    const { create, data, outcome, controls } = await simulateContainers();
    await create(100);
    controls.setGuest(100, { growsFileSystems: false });
    const { exitstatus, log } = await outcome(
      await data(`PUT ${lxc(100)}/resize`, { disk: "rootfs", size: "+1G" }),
    );
    expect([exitstatus, controls.config(100).rootfs]).toEqual(["OK", "local-lvm:vm-100-disk-0,size=2G"]);
    expect(log).toContain("Failed to update the container's filesystem");
  });

  it("keeps its data through a restore only with backup=1", async () => {
    const { create, task, controls, volumesOf } = await simulateContainers();
    await create(100, { mp0: "local-lvm:1,mp=/a,backup=1", mp1: "local-lvm:1,mp=/b" });
    const before = volumesOf(100).map(({ mark }) => mark);
    await task("POST /nodes/pve1/vzdump", { vmid: 100, compress: "zstd" });
    const ostemplate = controls.volumes().find(({ content }) => content === "backup")?.volid;
    await task("POST /nodes/pve1/lxc", {
      vmid: 100,
      ostemplate,
      restore: 1,
      force: 1,
      storage: "ceph",
      start: 1,
    });
    expect(volumesOf(100).map(({ mark }) => before.indexOf(mark))).toEqual([0, 1, -1]);
    expect(controls.isRunning(100)).toBe(true);
  });
});

it("pruning keeps the newest backup of each period that no earlier rule has covered", () => {
  const hoursAgo = [0, 1, 2, 24, 25, 48, 72];
  const noon = Date.UTC(2026, 0, 9, 12) / 1000;
  const backups = hoursAgo.map((hours) => ({
    storage: "local",
    name: String(hours),
    size: 1,
    mark: "",
    ctime: noon - hours * 3600,
  }));
  const surplus = surplusOf(backups, { "keep-last": "2", "keep-daily": "2" });
  expect(surplus.map(({ name }) => name)).toEqual(["2", "25", "72"]);
});

describe("a clone to another node", () => {
  it("needs shared storage, which may be the target's alone", async () => {
    const { create, call, task, controls } = await simulateContainers();
    await create(100);
    const params = { newid: 101, target: "pve2" };
    expect((await call(`POST ${lxc(100)}/clone`, params)).reason).toContain("CT uses local storage");
    expect(await task(`POST ${lxc(100)}/clone`, { ...params, storage: "ceph" })).toBe("OK");
    expect(await task(`POST ${lxc(101, "pve2")}/status/start`)).toBe("OK");
    expect(controls.config(100).lock).toBeUndefined();
  });
});

describe("a migration", () => {
  it("of a running container needs `restart`, and takes its data along", async () => {
    const { create, call, task, controls, marksOf } = await simulateContainers();
    await create(100, { mp0: "ceph:1,mp=/a", start: 1 });
    const marks = marksOf(100);
    const migrate = `POST ${lxc(100)}/migrate`;
    expect((await call(migrate, { target: "pve2" })).reason).toContain("without --online or --restart");
    expect(await task(migrate, { target: "pve2", online: 1 })).toBe("migration aborted");
    expect(await task(migrate, { target: "pve2", restart: 1, "target-storage": "dir" })).toBe("OK");
    expect(controls.config(100)).toMatchObject({ rootfs: "dir:100/vm-100-disk-0.raw,size=1G" });
    expect([controls.nodeOf(100), controls.startCount(100), marksOf(100)]).toEqual(["pve2", 2, marks]);
  });

  it.each([
    [{ mp0: "/srv/share,mp=/s" }, {}, "cannot migrate local bind mount point 'mp0'"],
    [{ mp0: "/dev/sdb,mp=/s" }, {}, "cannot migrate local device mount point 'mp0'"],
    [{ mp0: "local-lvm:vm-900-disk-0,mp=/s" }, {}, "owned by other guest (owner = 900)"],
    [
      { mp0: "zfspool:1,mp=/s" },
      { "target-storage": "dir" },
      "cannot migrate from storage type 'zfspool' to 'dir'",
    ],
  ])("with %j fails, and the container runs on where it was", async (config, params, complaint) => {
    const { data, outcome, controls } = await simulateContainers();
    controls.addContainer("pve1", 100, { rootfs: "ceph:1", ...config }, { running: true });
    const upid = await data(`POST ${lxc(100)}/migrate`, { target: "pve2", restart: 1, ...params });
    expect(await outcome(upid)).toEqual({
      exitstatus: "migration aborted",
      log: expect.stringContaining(complaint),
    });
    expect([controls.nodeOf(100), controls.isRunning(100), controls.config(100).lock]).toEqual([
      "pve1",
      true,
      undefined,
    ]);
  });

  it.each([
    ["zfspool", "OK"],
    ["lvmthin", "migration aborted"],
  ])("with a snapshot on %s ends %s", async (storage, exitstatus) => {
    const { create, task, controls } = await simulateContainers();
    await create(100, { rootfs: `${storage}:1` });
    controls.snapshot(100);
    expect(await task(`POST ${lxc(100)}/migrate`, { target: "pve2" })).toBe(exitstatus);
  });
});

describe("HA", () => {
  it("starts a container, moves it by a restart, and recovers it", async () => {
    const { create, call, data, task, controls } = await simulateContainers();
    await create(100, { rootfs: "ceph:1" });
    expect((await call("POST /cluster/ha/resources", { sid: "vm:100" })).status).toBe(500);
    await data("POST /cluster/ha/resources", { sid: "ct:100" });
    await controls.waitForTasks();
    await task(`POST ${lxc(100)}/migrate`, { target: "pve2", restart: 1 });
    expect([controls.nodeOf(100), controls.startCount(100)]).toEqual(["pve2", 2]);
    controls.crashNode("pve2");
    await controls.waitForTasks();
    expect([controls.nodeOf(100), controls.isRunning(100)]).toEqual(["pve1", true]);
    expect((await call(`DELETE ${lxc(100)}`, { force: 1 })).reason).toContain("used in HA resources");
  });

  it("follows a rule that names it", async () => {
    const { create, data, controls } = await simulateContainers();
    await create(100, { start: 1, "ha-managed": 1 });
    await data("POST /cluster/ha/rules", {
      rule: "there",
      type: "node-affinity",
      resources: "ct:100",
      nodes: "pve3",
    });
    await controls.waitForTasks();
    expect([controls.nodeOf(100), controls.isRunning(100)]).toEqual(["pve3", true]);
    expect(await data("GET /cluster/ha/rules/there")).toMatchObject({ resources: "ct:100" });
  });
});

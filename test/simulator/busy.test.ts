import { describe, expect, it, vi } from "vitest";
import { qemu, simulate } from "./support/api";
import { ManualClock } from "./support/manual-clock";

const content = (storage: string, node = "pve1") => `/nodes/${node}/storage/${storage}/content`;
const DISK = { vmid: 100, filename: "vm-100-disk-7", size: "4M" };

describe("the storage lock", () => {
  it("makes destroys on Ceph leave volumes, which stop a later clone", async () => {
    const clock = new ManualClock();
    const { data, outcome, controls, disksOf } = await simulate({
      clock,
      storageLockMs: 40,
      storageLockTimeoutMs: 50,
    });
    const upids: string[] = [];
    for (const [index, node] of ["pve1", "pve2", "pve3"].entries()) {
      controls.addVm(node, 100 + index, { ide2: "ceph:cloudinit" });
      upids.push(await data(`DELETE ${qemu(100 + index, node)}`));
    }
    await clock.runAll();
    const outcomes = await Promise.all(upids.map(outcome));
    expect(outcomes.map(({ exitstatus }) => exitstatus)).toEqual(["OK", "OK", "WARNINGS: 1"]);
    expect([controls.vmids(), disksOf(102)]).toMatchObject([[9000], [{ volid: "ceph:vm-102-cloudinit" }]]);

    const clone = await data(`POST ${qemu(9000)}/clone`, { newid: 102, full: 1, storage: "ceph" });
    await clock.runAll();
    expect((await outcome(clone)).exitstatus).toContain("File exists");
  });

  it("is one for the cluster on shared storage, and one per node on any other", async () => {
    const { call, controls } = await simulate({ storageLockTimeoutMs: 1 });
    const allocate = async (storage: string, node: string) =>
      (await call(`POST ${content(storage, node)}`, DISK)).reason;
    const release = controls.holdStorageLock("ceph");
    controls.holdStorageLock("local-lvm");
    expect(await allocate("ceph", "pve2")).toBe("cfs-lock 'storage-ceph' error: got lock request timeout");
    expect(await allocate("local-lvm", "pve1")).toContain("pve-storage-local-lvm' - got timeout");
    release();
    expect([await allocate("ceph", "pve2"), await allocate("local-lvm", "pve2")]).toEqual(["OK", "OK"]);
  });
});

it.each([
  ["local", {}, "Could not open"],
  ["local", { vmid: 100 }, "OK"],
  ["local", { content: "iso" }, "OK"],
  ["local-lvm", { vmid: 100 }, "lvs"],
  ["ceph", { vmid: 100 }, "listing images failed: (2)"],
])("a listing of %s with %j during someone's deletion answers: %s", async (storage, params, reason) => {
  const { call, controls } = await simulate();
  controls.disturbListings(storage);
  expect((await call(`GET ${content(storage)}`, params)).reason).toContain(reason);
  expect((await call(`GET ${content(storage)}`, params)).status).toBe(200);
});

it("a ZFS allocation that passes its limit fails, and makes the volume", async () => {
  const { call, controls, disksOf } = await simulate({ timeScale: 0.0001 });
  controls.setStorage("tank", { type: "zfspool" });
  controls.slowDownZfs("tank");
  expect((await call(`POST ${content("tank")}`, DISK)).reason).toContain("got timeout");
  expect(disksOf(100)).toHaveLength(1);
});

it("a dead node can be slow to give its 595", async () => {
  const clock = new ManualClock();
  const { call, controls } = await simulate({ clock, deadNodeMs: 30_000 });
  const start = clock.now();
  controls.setNodeOnline("pve2", false);
  const answer = call("GET /nodes/pve2/qemu");
  await vi.waitFor(async () => expect(await clock.fireNext()).toBe(true), 30_000);
  expect([(await answer).status, clock.now() - start]).toEqual([595, 30_000]);
});

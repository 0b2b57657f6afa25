import { describe, expect, it } from "vitest";
import type { Fault } from "../../lib/simulator";
import { qemu, simulate } from "./support/api";
import { ManualClock } from "./support/manual-clock";

const CLONE = [`POST ${qemu(9000)}/clone`, { newid: 100, full: 1, name: "web" }] as const;

async function simulateWith(fault: Fault) {
  const simulation = await simulate();
  simulation.controls.intercept(({ method }) => (method === "POST" ? fault : undefined));
  return simulation;
}

describe("faults", () => {
  it("refuse answers without executing", async () => {
    const { call, controls } = await simulateWith({ type: "refuse", status: 500, message: "busy" });
    expect(await call(...CLONE)).toMatchObject({ status: 500, reason: "busy" });
    expect(controls.vmids()).toEqual([9000]);
    expect(controls.requests).toEqual([
      { method: "POST", path: `${qemu(9000)}/clone`, params: { newid: "100", full: "1", name: "web" } },
    ]);
  });

  it.each([
    ["drop-request", [9000]],
    ["drop-reply", [100, 9000]],
  ] as const)("%s closes the connection and leaves VMs %j", async (type, vmids) => {
    const { call, controls } = await simulateWith({ type });
    await expect(call(...CLONE)).rejects.toThrow("socket hang up");
    expect(controls.vmids()).toEqual(vmids);
  });

  it.each([
    [{ type: "fail-task", message: "disk on fire" }, "disk on fire", [], 0],
    [{ type: "kill-task" }, "unexpected status", ["clone"], 0],
    [{ type: "warn-task" }, "WARNINGS: 1", [undefined], 2],
  ] as const)("%j ends the task with %s", async (fault, status, locks, volumes) => {
    const { task, controls, disksOf } = await simulateWith(fault);
    expect(await task(...CLONE)).toBe(status);
    expect(
      controls
        .vmids()
        .slice(0, -1)
        .map((vmid) => controls.config(vmid).lock),
    ).toEqual(locks);
    expect(disksOf(100)).toHaveLength(volumes);
  });
});

describe("a slow clone", () => {
  it("shows a stub, then a locked config, then the VM", async () => {
    const clock = new ManualClock();
    const { data, controls } = await simulate({ clock, taskMs: 1000 });
    await data(...CLONE);
    expect(controls.config(100)).toEqual({ lock: "clone", description: " qmclone temporary file" });
    expect(await data("GET /nodes/pve1/tasks", { source: "active" })).toMatchObject([
      { type: "qmclone", id: "9000" },
    ]);
    await clock.advance(500);
    expect(controls.config(100)).toMatchObject({ lock: "clone", name: "web" });
    await clock.advance(500);
    expect(controls.config(100)).not.toHaveProperty("lock");
  });
});

describe("outside events", () => {
  it("a CSI volume takes the lowest empty slot, or pushes our disk out of a stated one", async () => {
    const { controls } = await simulate();
    controls.addVm("pve1", 100, { scsi1: "local-lvm:1" }, { running: true });
    const { slot, volid } = controls.attachCsiVolume(100);
    expect(controls.config(100).scsi2).toBe(`${volid},backup=0,iothread=1,size=1G,wwn=0x5056432d49443032`);
    controls.detachCsiVolume(100, slot);
    expect(controls.volumes()).toContainEqual(expect.objectContaining({ volid }));

    controls.setRunning(100, false);
    controls.attachCsiVolume(100, { slot: "scsi1" });
    expect(controls.config(100).unused0).toBe("local-lvm:vm-100-disk-0");
  });

  it("a rollback keeps the description, and sets later disks aside", async () => {
    const { controls } = await simulate();
    controls.addVm("pve1", 100, { scsi0: "ceph:1", description: "old", cores: 1 });
    controls.snapshot(100, "before");
    controls.editConfig(100, { scsi1: "ceph:1", description: "new", cores: 2 });
    controls.rollback(100, "before");
    expect(controls.config(100)).toMatchObject({
      description: "new",
      cores: "1",
      unused0: "ceph:vm-100-disk-1",
    });
  });

  it.each([100, 101])(
    "a restore as VM %i renames volumes, and turns backup=0 lines into notes",
    async (newVmid) => {
      const { controls, disksOf } = await simulate();
      controls.addVm("pve1", 100, { scsi0: "ceph:vm-100-disk-7,serial=abc", description: "notes" });
      const [{ mark }] = disksOf(100);
      const { volid } = controls.attachCsiVolume(100);
      controls.backupAndRestore(100, { newVmid });
      const { scsi0, scsi1, description } = controls.config(newVmid);
      expect([scsi0, scsi1]).toEqual([`ceph:vm-${newVmid}-disk-0,serial=abc,size=1G`, undefined]);
      expect(description).toContain(`notes\nscsi1: ${volid},backup=0`);
      expect(disksOf(newVmid)).toMatchObject([{ mark }]);
    },
  );

  it("a failover keeps volume names, and a clone by hand keeps the description", async () => {
    const { controls, disksOf } = await simulate();
    controls.addVm("pve1", 100, { scsi0: "local-lvm:1", description: "notes" });
    const [{ volid, mark }] = disksOf(100);
    controls.haMove(100, "pve3");
    controls.cloneByHand(100, 101);
    expect([...disksOf(100), ...disksOf(101)]).toMatchObject([
      { volid, mark, node: "pve3" },
      { origin: mark, node: "pve3" },
    ]);
    expect(controls.config(101).description).toBe("notes");
  });

  it("a cloud-init drive that is moved by hand is still one", async () => {
    const { controls } = await simulate();
    controls.addVm("pve1", 100, { ide2: "local-lvm:cloudinit" });
    controls.moveDisk(100, "ide2", "ceph");
    expect(controls.config(100).ide2).toBe("ceph:vm-100-cloudinit,media=cdrom,size=4M");
  });
});

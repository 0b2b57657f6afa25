import { describe, expect, it } from "vitest";
import type { GuestInterface } from "../../lib/simulator";
import { clientOf, qemu, simulate } from "./support/api";
import { ManualClock } from "./support/manual-clock";

const MIB = 1024 ** 2;

describe("storage", () => {
  it.each([
    ["local-lvm", 4 * MIB],
    ["ceph", 2 * MIB],
    ["local", 1049 * 1024],
  ])("%s records the size asked for and allocates %i bytes", async (storage, bytes) => {
    const { task, controls, disksOf } = await simulate();
    await task("POST /nodes/pve1/qemu", { vmid: 100, scsi0: `${storage}:0.001` });
    expect(controls.config(100).scsi0).toContain("size=1049K");
    expect(disksOf(100)).toMatchObject([{ size: bytes }]);
  });

  it("refuses what does not fit, and a failed create frees what it had made", async () => {
    const { task, data, controls, disksOf } = await simulate();
    controls.setStorage("ceph", { capacity: "10G" });
    expect(await task("POST /nodes/pve1/qemu", { vmid: 100, scsi0: "ceph:8", scsi1: "ceph:8" })).toContain(
      "No space left",
    );
    expect([controls.vmids(), disksOf(100)]).toEqual([[9000], []]);
    await task("POST /nodes/pve1/qemu", { vmid: 100, scsi0: "ceph:8" });
    expect(await data("GET /nodes/pve3/storage/ceph/status")).toMatchObject({ avail: 2048 * MIB, shared: 1 });
  });
});

describe("a clone for another node", () => {
  it("needs shared storage, and records where its contents came from", async () => {
    const { call, task, controls, disksOf } = await simulate();
    expect(
      (await call(`POST ${qemu(9000)}/clone`, { newid: 100, full: 1, target: "pve2" })).reason,
    ).toContain("uses local storage");

    controls.addVm("pve1", 9001, { template: 1, scsi0: "ceph:3" });
    expect(await task(`POST ${qemu(9001)}/clone`, { newid: 100, target: "pve2" })).toBe("OK");
    const base = controls.volumes().find(({ volid }) => volid === "ceph:base-9001-disk-0");
    expect(controls.nodeOf(100)).toBe("pve2");
    expect(disksOf(100)).toMatchObject([
      { volid: "ceph:base-9001-disk-0/vm-100-disk-0", origin: base?.mark },
    ]);
  });
});

describe("migration", () => {
  it("renames local disks when live, and keeps their contents", async () => {
    const { call, task, controls, disksOf } = await simulate();
    controls.addVm("pve1", 100, { scsi0: "local-lvm:vm-100-disk-7,size=2G,serial=abc" }, { running: true });
    const [{ mark }] = disksOf(100);
    expect((await call(`POST ${qemu(100)}/migrate`, { target: "pve2" })).reason).toContain(
      "without --online",
    );
    expect(await task(`POST ${qemu(100)}/migrate`, { target: "pve2", online: 1 })).toBe("migration aborted");
    expect(
      await task(`POST ${qemu(100)}/migrate`, { target: "pve2", online: 1, "with-local-disks": 1 }),
    ).toBe("OK");

    expect(controls.config(100).scsi0).toBe("local-lvm:vm-100-disk-0,format=raw,serial=abc,size=2G");
    expect(disksOf(100)).toMatchObject([{ node: "pve2", mark }]);
    expect((await call(`GET ${qemu(100)}/config`)).reason).toContain("does not exist");
  });

  it("keeps names when offline, and maps storages", async () => {
    const { task, controls } = await simulate();
    controls.addVm("pve1", 100, { scsi0: "local-lvm:vm-100-disk-7,size=2G" });
    expect(
      await task(`POST ${qemu(100)}/migrate`, { target: "pve2", targetstorage: "local-lvm:local" }),
    ).toBe("OK");
    expect(controls.config(100).scsi0).toBe("local:100/vm-100-disk-7.raw,size=2G");
  });

  it.each([
    ["local:iso/debian-12.iso,media=cdrom", "local cdrom image"],
    ["local-lvm:vm-9999-pvc-1", "owned by other VM"],
    ["local:9000/base-9000-disk-0.raw/100/vm-100-disk-0.qcow2", "it's a clone of"],
    ["/dev/disk/by-id/example", "local file/device"],
  ])("is blocked by %s", async (scsi1, reason) => {
    const { data, outcome, controls } = await simulate();
    controls.addVm("pve1", 100, { scsi1 });
    expect((await data(`GET ${qemu(100)}/migrate`)).local_disks).toHaveLength(1);
    expect((await outcome(await data(`POST ${qemu(100)}/migrate`, { target: "pve2" }))).log).toContain(
      reason,
    );
    expect([controls.nodeOf(100), controls.config(100).lock]).toEqual(["pve1", undefined]);
  });
});

describe("an HA resource", () => {
  it("moves and stops only some time after its tasks have ended", async () => {
    const clock = new ManualClock();
    const { call, data, controls } = await simulate({ clock });
    controls.addVm("pve1", 100, { scsi0: "ceph:1" }, { running: true });
    await data("POST /cluster/ha/resources", { sid: "vm:100" });
    await clock.runAll();
    expect(await data(`POST ${qemu(100)}/migrate`, { target: "pve2", online: 1 })).toContain(":hamigrate:");
    expect(controls.nodeOf(100)).toBe("pve1");
    await clock.runAll();

    expect(await data(`POST ${qemu(100, "pve2")}/status/stop`)).toContain(":hastop:");
    expect(controls.isRunning(100)).toBe(true);
    await clock.runAll();
    expect(controls.isRunning(100)).toBe(false);
    expect((await call(`DELETE ${qemu(100, "pve2")}`)).reason).toContain("purge parameter not set");
  });
});

describe("an outage", () => {
  it("of a node leaves its VMs listed, nameless and out of reach", async () => {
    const { call, data, controls } = await simulate();
    controls.addVm("pve2", 100, { name: "web" });
    controls.setNodeOnline("pve2", false);
    expect(await data("GET /cluster/resources", { type: "vm" })).toContainEqual({
      id: "qemu/100",
      type: "qemu",
      vmid: 100,
      node: "pve2",
      status: "unknown",
    });
    expect((await call(`GET ${qemu(100, "pve2")}/pending`)).status).toBe(595);
  });

  it("of quorum refuses writes but not reads", async () => {
    const { call, controls } = await simulate();
    controls.setQuorum(false);
    expect((await call(`PUT ${qemu(9000)}/config`, { cores: 2 })).reason).toContain("no quorum");
    expect((await call(`GET ${qemu(9000)}/config`)).body.data.cores).toBe(1);
  });
});

describe("privileges", () => {
  it("on a pool reach the VMs in it, and no others", async () => {
    const { simulator, controls } = await simulate({ world: { pools: ["lab"] } });
    const { task, data, call } = clientOf(
      simulator,
      controls.addToken("lab", { "/pool/lab": ["VM.Allocate", "VM.Audit", "VM.Config.HWType"] }),
    );
    expect(await task("POST /nodes/pve1/qemu", { vmid: 100, pool: "lab" })).toBe("OK");
    expect(await data("GET /cluster/resources", { type: "vm" })).toMatchObject([{ vmid: 100 }]);
    expect(Object.keys(await data("GET /access/permissions"))).toEqual(["/pool/lab", "/vms/100"]);
    expect((await call(`PUT ${qemu(100)}/config`, { hostpci0: "mapping=gpu" })).reason).toContain(
      "/mapping/pci/gpu, Mapping.Use",
    );
  });
});

describe("the guest agent", () => {
  it("reports each NIC's address under its MAC", async () => {
    const { data, controls } = await simulate();
    const nics = {
      net0: "virtio=BC:24:11:00:00:0A",
      net3: "virtio=BC:24:11:00:00:0B",
      net4: "virtio=BC:24:11:00:00:0C",
    };
    controls.addVm(
      "pve1",
      100,
      { ...nics, agent: 1, ide2: "ceph:cloudinit", ipconfig0: "ip=dhcp", ipconfig3: "ip=192.0.2.7/24" },
      { running: true },
    );
    const { result } = await data(`GET ${qemu(100)}/agent/network-get-interfaces`);
    expect(
      result.map((nic: GuestInterface) => [nic["hardware-address"], nic["ip-addresses"]?.[0]["ip-address"]]),
    ).toEqual([
      ["00:00:00:00:00:00", "127.0.0.1"],
      ["bc:24:11:00:00:0a", "198.51.100.102"],
      ["bc:24:11:00:00:0b", "192.0.2.7"],
      ["bc:24:11:00:00:0c", undefined],
    ]);
  });
});

describe("Proxmox VE 8", () => {
  it("differs as the real one does", async () => {
    const { call, data, task, controls } = await simulate({ version: 8 });
    expect((await data("GET /version")).release).toBe("8.4");
    expect(await task("POST /nodes/pve1/qemu", { vmid: 100, tags: "b,A", scsi0: "ceph:1,cyls=1" })).toBe(
      "OK",
    );
    expect(controls.config(100).tags).toBe("b,A");
    expect(await call(`POST ${qemu(100)}/config`, { cores: 2, digest: "0" })).toEqual({
      status: 500,
      reason: "checksum missmatch (file change by other user?)",
      body: { data: null },
    });
    expect(
      Object.keys((await call(`PUT ${qemu(100)}/config`, { agent: "true", "allow-ksm": 1 })).body.errors),
    ).toEqual(["agent", "allow-ksm"]);
    expect((await data("GET /access/permissions"))["/vms"]).toHaveProperty(["VM.Monitor"]);
  });
});

import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import type { SimulatorOptions } from "../../lib/simulator";
import { qemu, simulate } from "./support/api";

const content = (storage: string) => `/nodes/pve1/storage/${storage}/content`;

describe("LINSTOR", () => {
  async function withLinstor() {
    const simulation = await simulate();
    simulation.controls.setStorage("linstor", { type: "drbd" });
    return simulation;
  }

  it("names a clone's disk itself, reports its owner, and erases it with the VM", async () => {
    const { task, data } = await withLinstor();
    await task(`POST ${qemu(9000)}/clone`, { newid: 100, full: 1, storage: "linstor" });
    expect(await data("GET /nodes/pve2/storage/linstor/content", { vmid: 100 })).toMatchObject([
      { volid: "linstor:vm-100-cloudinit", vmid: 100 },
      { volid: expect.stringMatching(/^linstor:pm-[\da-f]{8}_100$/), vmid: 100 },
    ]);
    await task(`DELETE ${qemu(100)}`);
    expect(await data(`GET ${content("linstor")}`)).toEqual([]);
  });

  it("keeps a requested name of a form that it knows, and refuses others", async () => {
    const { data } = await withLinstor();
    const allocate = (filename: string) =>
      data(`POST ${content("linstor")}`, { vmid: 100, filename, size: "1G" });
    expect(await allocate("vm-100-disk-4711")).toBe("linstor:vm-100-disk-4711");
    await expect(allocate("vm-100-disk-4711")).rejects.toThrow("already exists");
    await expect(allocate("vm-100-data")).rejects.toThrow("has to be a valid");
  });

  it("changes only the owner when a disk goes to another VM", async () => {
    const { task, controls } = await withLinstor();
    controls.addVm("pve1", 100, { scsi0: "linstor:pm-1a2b3c4d_100" });
    controls.addVm("pve1", 101, {});
    await task(`POST ${qemu(100)}/move_disk`, { disk: "scsi0", "target-vmid": 101 });
    expect(controls.config(101).scsi0).toContain("linstor:pm-1a2b3c4d_101");
  });

  it("has no linked clones", async () => {
    const { controls } = await withLinstor();
    controls.addVm("pve1", 100, { template: 1, scsi0: "linstor:1" });
    expect(() => controls.cloneByHand(100, 101, { linked: true })).toThrow("not supported");
  });
});

describe("what else uses a volume", () => {
  it.each([
    ["ceph", "ceph:base-100-disk-0/vm-101-disk-0", "base-100-disk-0@__base__"],
    ["local", "local:100/base-100-disk-0.raw/101/vm-101-disk-0.qcow2", "../100/base-100-disk-0.raw"],
  ])("a linked clone on %s shows its base, which cannot be erased", async (storage, volid, parent) => {
    const { controls, data, task } = await simulate();
    controls.addVm("pve1", 100, { template: 1, scsi0: `${storage}:1` });
    controls.cloneByHand(100, 101, { linked: true });
    expect(await data(`GET ${content(storage)}`, { vmid: 101 })).toMatchObject([
      { volid, parent, vmid: 101 },
    ]);
    const base = encodeURIComponent(controls.config(100).scsi0.split(",")[0]);
    expect(await task(`DELETE ${content(storage)}/${base}`)).toContain("still in use by linked clones");
    expect(() => controls.deleteVm(100)).toThrow("still in use");
  });

  it("a snapshot shows its disks, and holds them until it is deleted", async () => {
    const { controls, data } = await simulate();
    controls.addVm("pve1", 100, { scsi0: "ceph:1" });
    controls.snapshot(100, "one");
    controls.editConfig(100, {}, ["scsi0"]);
    expect((await data(`GET ${qemu(100)}/snapshot/one/config`)).scsi0).toBe("ceph:vm-100-disk-0,size=1G");
    const erase = () => data(`PUT ${qemu(100)}/config`, { delete: "unused0" });
    await expect(erase()).rejects.toThrow("still in use (snapshot?)");
    controls.deleteSnapshot(100, "one");
    await erase();
    expect(await data(`GET ${content("ceph")}`)).toEqual([]);
  });

  it("a VM that borrowed a volume points at nothing once its owner is deleted", async () => {
    const { controls, disksOf } = await simulate();
    controls.addVm("pve1", 100, { scsi0: "ceph:1", protection: 1 }, { running: true });
    controls.addVm("pve2", 101, {});
    const slot = controls.attachVolume(101, "ceph:vm-100-disk-0");
    controls.deleteVm(100);
    expect(controls.config(101)[slot]).toContain("ceph:vm-100-disk-0");
    expect(disksOf(100)).toEqual([]);
  });

  it("a container is listed, can be read, and holds its id", async () => {
    const { controls, data } = await simulate();
    const config = { rootfs: "ceph:vm-100-disk-0,size=1G", mp0: "ceph:vm-200-disk-1,mp=/srv" };
    controls.addContainer("pve2", 100, config);
    expect(await data("GET /cluster/resources", { type: "vm" })).toContainEqual(
      expect.objectContaining({ id: "lxc/100", type: "lxc", node: "pve2", vmid: 100 }),
    );
    expect(await data("GET /nodes/pve2/lxc/100/config")).toMatchObject(config);
    await expect(data("GET /nodes/pve1/lxc/100/config")).rejects.toThrow("does not exist");
    expect(await data("GET /cluster/nextid")).toBe("101");
  });
});

describe("work by hand", () => {
  it("moving two disks away and back in the other order swaps their names, and not their data", async () => {
    const { controls, disksOf } = await simulate();
    controls.addVm("pve1", 100, { scsi0: "ceph:1,serial=a", scsi1: "ceph:1,serial=b" });
    const state = () => [
      controls.config(100),
      Object.fromEntries(disksOf(100).map((v) => [v.volid, v.mark])),
    ];
    const before = state();
    for (const slot of ["scsi0", "scsi1"]) controls.moveDisk(100, slot, "local-lvm");
    for (const slot of ["scsi1", "scsi0"]) controls.moveDisk(100, slot, "ceph");
    expect(controls.config(100).scsi0).toBe("ceph:vm-100-disk-1,serial=a,size=1G");
    controls.swapVolumeNames(100, "scsi0", "scsi1");
    expect(state()).toEqual(before);
  });

  it("a guest can be made to come up from no other boot disk", async () => {
    const { controls, call } = await simulate();
    controls.addVm("pve1", 100, { agent: 1, scsi0: "ceph:1" });
    const mend = controls.breakOtherBootDisks(100);
    const ping = async () => (await call(`POST ${qemu(100)}/agent/ping`)).status;
    controls.setRunning(100, true);
    expect(await ping()).toBe(200);
    controls.setRunning(100, false);
    controls.editConfig(100, { scsi0: "ceph:1" });
    controls.setRunning(100, true);
    expect(await ping()).toBe(500);
    mend();
    expect(await ping()).toBe(200);
  });
});

describe("the nodes' fingerprints", () => {
  async function fingerprints(options?: SimulatorOptions): Promise<string[]> {
    const { data, simulator } = await simulate(options);
    const nodes: { ssl_fingerprint: string }[] = await data("GET /nodes");
    await simulator.close();
    return nodes.map((node) => node.ssl_fingerprint);
  }

  it("differ between nodes and clusters", async () => {
    const all = [...(await fingerprints()), ...(await fingerprints())];
    expect(new Set(all).size).toBe(6);
    expect(all[0]).toMatch(/^([\dA-F]{2}:){31}[\dA-F]{2}$/);
  });

  it("last as long as the state file, and are zeros for one without an identity", async () => {
    const folder = mkdtempSync(join(tmpdir(), "slotwise-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const stateFile = join(folder, "world.json");
    expect(await fingerprints({ stateFile })).toEqual(await fingerprints({ stateFile }));

    const state = JSON.parse(readFileSync(stateFile, "utf8"));
    writeFileSync(stateFile, JSON.stringify({ ...state, identity: undefined, containers: undefined }));
    await fingerprints({ stateFile });
    expect((await fingerprints({ stateFile }))[0]).toMatch(/^[0:]{95}$/);
  });
});

import { describe, expect, test } from "vitest";
import { decodeVm } from "../../lib/proxmox/vm/codec/vm";
import { describeProxmoxVm } from "../../lib/proxmox/vm/import/describe";
import { Lab } from "../support/lab";
import { simulatorBed } from "../support/proxmox-bed";
import { runImport, SourceLab } from "./support";

async function startLab(vms: Record<number, object> = {}) {
  const lab = new SourceLab(await simulatorBed());
  const { controls, env } = lab.bed;
  for (const [vmid, config] of Object.entries(vms)) {
    controls.addVm("pve1", Number(vmid), { name: `vm${vmid}`, scsi0: "local-lvm:4", ...config });
  }
  const refusal = async (...args: string[]) => {
    const { code, stdout, stderr } = await runImport({ ...env, ...lab.env }, ...args);
    expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
    return stderr;
  };
  const keys = async (...args: string[]) => lab.keysOf((await lab.import(...args)).stdout);
  return { lab, bed: lab.bed, controls, refusal, keys };
}

describe("choosing VMs", () => {
  test("by vmid, tag and pool, in any mix", async () => {
    const { bed, controls, keys } = await startLab({
      101: { tags: "web" },
      102: { tags: "db;web" },
      103: {},
      104: {},
    });
    controls.addPool("team");
    await bed.api.write("PUT", "/pools", { poolid: "team", vms: "103" });
    expect(await keys("--tag", "WEB")).toEqual(["vm101", "vm102"]);
    expect(await keys("--pool", "team")).toEqual(["vm103"]);
    expect(await keys("104", "104", "102", "--tag", "db", "--pool", "team")).toEqual([
      "vm102",
      "vm103",
      "vm104",
    ]);
  });

  test.each([
    [[], /No VM is named/],
    [["web"], /"web" is not a vmid/],
    [["../100"], /is not a vmid/],
    [[""], /is empty/],
    [["555"], /There is no VM 555/],
    [["--tag", "none"], /No guest that this login can see has the tag "none"/],
    [["--pool", "none"], /is in the pool "none"/],
    [["--folder", "a"], /Proxmox has no folders/],
    [["--all", "--datacenter", "a"], /Proxmox has no datacenter/],
    [["--all", "--stack", "a b"], /cannot be a stack's name/],
  ])("%j is refused", async (args, message) => {
    expect(await (await startLab()).refusal(...args)).toMatch(message);
  });

  test("a VM that cannot be read is not called missing", async () => {
    const { lab, controls, refusal, keys } = await startLab({ 101: {}, 102: {} });
    controls.addVm("pve2", 103, { name: "away" });
    controls.setNodeOnline("pve2", false);
    controls.setLock(102, "clone");
    expect(await refusal("102", "103")).toMatch(/clone task is still running.*node pve2 is down/s);

    lab.env.PROXMOX_VE_API_TOKEN = controls.addToken("reader", { "/vms/101": ["VM.Audit"] });
    expect(await keys("--all")).toEqual(["vm101"]);
    expect(await refusal("9000")).toMatch(/this login cannot see it.*VM.Audit on \/vms\/9000/s);
  });

  test("--json holds the source and the VMs", async () => {
    const { lab } = await startLab({ 101: {} });
    expect(JSON.parse((await lab.import("101", "--json")).stdout)).toMatchObject({
      ok: true,
      source: (await lab.import("101")).stdout,
      vms: [{ key: "vm101", id: "101", name: "vm101" }],
    });
  });
});

describe("a VM's state", () => {
  test("its pool and HA are stated, and HA may go on moving it", async () => {
    const { lab, bed, controls } = await startLab({ 101: { scsi0: "ceph:4" } });
    controls.addPool("team");
    await bed.api.write("PUT", "/pools", { poolid: "team", vms: "101" });
    await bed.api.write("POST", "/cluster/ha/resources", { sid: "vm:101", max_restart: 3 });
    await controls.waitForTasks();
    const { stdout } = await lab.import("101");
    expect(stdout).toContain('proxmox: { pool: "team", ha: { maxRestart: 3 } }');
    expect((await lab.apply(stdout)).changes).toHaveLength(2);

    controls.haMove(101, "pve2");
    expect(await lab.changes(stdout)).toEqual([]);
    const takeover = new SourceLab(bed);
    const again = await takeover.import("101", "--stack", "other");
    const renamed = again.stdout.replace('pve, "vm101"', 'pve, "renamed"');
    expect(await takeover.changes(renamed, { allow: ["takeover"] })).toHaveLength(2);
  });

  test("a lock is a warning", async () => {
    const { lab, controls } = await startLab({ 101: {} });
    controls.setLock(101, "backup");
    expect((await lab.import("101")).stderr).toMatch(/Warning: vm101: It is locked \(backup\)/);
  });

  test("pending changes of a stopped VM are a warning, since adopting it applies them", () => {
    const warningsOf = (running: boolean) => {
      const facts = { id: "101", node: "pve1", owner: "", membership: {}, running };
      return describeProxmoxVm(decodeVm([{ key: "cores", value: 2, pending: 4 }], facts)).warnings;
    };
    expect(warningsOf(true)).toEqual([]);
    expect(warningsOf(false)).toMatchObject([
      { summary: expect.stringContaining("pending changes (cores)") },
    ]);
  });

  test("notes that leave no room for the record keep it out", async () => {
    const { refusal } = await startLab({ 101: { description: "x".repeat(8100) } });
    expect(await refusal("101")).toMatch(/Left out. The VM's Notes and our record would need/);
  });

  test("a damaged record is named", async () => {
    const { refusal } = await startLab({ 101: { description: '<!-- slotwise {"v":1 -->' } });
    expect(await refusal("101")).toMatch(/Its slotwise record is damaged/);
  });
});

describe("VMs that slotwise manages", () => {
  const db = {
    vmid: 120,
    template: "debian-12",
    disks: [{ name: "wal", size: "1G" }],
    nics: [{ name: "lan", ipv4: "dhcp" }],
    preventDestroy: true,
  };

  test("--all steps around them, but not around a copy made by hand", async () => {
    const { lab, bed, controls } = await startLab();
    await new Lab(bed).apply({ db });
    controls.cloneByHand(120, 121);
    const { stdout, stderr } = await lab.import("--all");
    expect(lab.specOf(stdout).resources.map(({ vmid }) => vmid)).toEqual([121, 9000]);
    expect(stderr).toMatch(/VM 120 \("db"\): Left out. slotwise already manages it, for "lab-pve"/);
    await lab.apply(stdout);
  });

  test("one that is asked for keeps its devices' names, paths and protection", async () => {
    const { lab, bed } = await startLab();
    const first = new Lab(bed);
    await first.apply({ db });
    const { disks } = await first.vm({ db }, "db");
    const { stdout, stderr } = await lab.import("120");
    expect(stderr).toMatch(/Applying this stack takes it away.*\s+.*--allow takeover/);
    await lab.apply(stdout, { allow: ["takeover"] });
    const adopted = await lab.vm(stdout, "db");
    expect(adopted.disks).toEqual(disks);
    expect(adopted.live.record).toMatchObject({ owner: "imported-120-pve", preventDestroy: true });
    expect(await first.changes({})).toEqual([]);
  });

  test("a new stack never takes the name of one that has other VMs", async () => {
    const { lab } = await startLab({ 101: {}, 102: {} });
    await lab.apply((await lab.import("101", "102")).stdout);
    expect((await lab.import("101")).stdout).toContain('TerraformStack(app, "imported-101-2")');
    expect((await lab.import("101", "--stack", "imported-101")).stderr).toMatch(/also has VM 102.*destroy/);
  });
});

describe("adopting with a stack written by hand", () => {
  test("a clone whose stack still names its template is not replaced", async () => {
    const { bed, controls } = await startLab();
    controls.cloneByHand(9000, 130);
    const [{ scsi0 }, volumes] = [controls.config(130), controls.volumes()];
    const { changes } = await new Lab(bed).apply({ old: { adopt: true, vmid: 130, template: "debian-12" } });
    expect(changes).toEqual([
      expect.stringMatching(/^adopt the VM/),
      expect.stringMatching(/^tags.slotwise/),
    ]);
    expect([controls.config(130).scsi0, controls.volumes()]).toEqual([scsi0, volumes]);
  });

  test("an EFI disk that matches the stack is no change", async () => {
    const efidisk0 = "local-lvm:1,efitype=4m,pre-enrolled-keys=1";
    const { bed, controls } = await startLab({ 101: { bios: "ovmf", efidisk0 } });
    const before = controls.config(101).efidisk0;
    const old = { adopt: true, vmid: 101, firmware: "uefi", secureBoot: true, bootDisk: { size: "4G" } };
    expect((await new Lab(bed).apply({ old })).changes).toHaveLength(2);
    expect(controls.config(101).efidisk0).toBe(before);
  });
});

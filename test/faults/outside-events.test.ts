import { Secret, VmFleet } from "slotwise";
import { describe, expect, test } from "vitest";
import { branchOf, disks } from "../scenarios/neutral";
import { Lab, textOf } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { dataByName, expectNoDuplicate, leakedVolumes, managedVms } from "./audit";
import { applyWithFault } from "./inject";

const db = (props = {}) => ({ db: { template: "debian-12", disks: disks("a", "b"), ...props } });

/** VM 100, with two data disks. */
async function labWithVm(props = {}) {
  const lab = await simulatorLab();
  await lab.apply(db(props));
  const { controls } = lab.bed;
  return { lab, controls, data: () => dataByName(controls, managedVms(controls)[0]) };
}

describe("a record edited by hand", () => {
  const VICTIM = "local-lvm:vm-200-disk-0";

  test.each([
    ["as a kept disk", (record) => (record.disks[0][3] = VICTIM)],
    ["as a blank new disk", (record) => record.disks[0].splice(3, 4, VICTIM, "1G", 0, { isNew: true })],
    ["as the boot disk that a rebuild replaced", (record) => (record.replaced = { volume: VICTIM })],
    ["as an inherited disk", (record) => record.inherited.push(["scsi9", VICTIM])],
  ])("cannot make us erase another VM's volume by naming it %s", async (_how, forge) => {
    const { lab, controls } = await labWithVm();
    const without = db({ disks: disks("b") });
    await lab.apply(without);
    controls.addVm("pve1", 200, { scsi0: `${VICTIM},size=1G` });
    const { record } = managedVms(controls)[0];
    forge(record);
    controls.editConfig(100, { description: `<!-- slotwise ${JSON.stringify(record)} -->` }, ["unused0"]);

    await lab.apply(without, { mode: "prune" });
    await lab.apply(without);
    await lab.apply({});
    expect(await lab.bed.volumeExists(VICTIM)).toBe(true);
    expect(
      lab.bed.writes().filter((request) =>
        JSON.stringify(request)
          .replace(/"description":".*?-->/, "")
          .includes("vm-200"),
      ),
    ).toEqual([]);
  });

  test("cannot make us detach or erase a CSI volume", async () => {
    const { lab, controls } = await labWithVm();
    const { slot, volid } = controls.attachCsiVolume(100);
    const { record } = managedVms(controls)[0];
    record.disks[0].splice(1, 3, "0".repeat(14), slot, volid);
    controls.editConfig(100, { description: `<!-- slotwise ${JSON.stringify(record)} -->` });
    await lab.apply(db({ disks: disks("b") }));
    await lab.apply(db({ disks: disks("b") }), { mode: "prune" });
    expect(controls.config(100)[slot]).toContain(volid);
  });
});

describe("between plan and apply", () => {
  test("a change that calls for other work stops that VM, and the others go ahead", async () => {
    const { lab, controls } = await labWithVm({ cores: 2 });
    const stack = { ...db({ cores: 2, tags: ["x"] }), web: {} };
    const { problems, result } = await lab.tryApply(stack, {
      between: () => controls.editConfig(100, { cores: 8 }),
    });
    expect(problems).toContain('has changed since the plan, and now also needs "cores: 8 → 2"');
    expect(result.resources.map(({ status }) => status)).toEqual(["failed", "done"]);
    expect(controls.config(100).tags).not.toContain("x");
  });

  test("a disk added by hand stops the destroy", async () => {
    const { lab, controls } = await labWithVm();
    const { problems } = await lab.tryApply(
      {},
      { between: () => controls.editConfig(100, { scsi7: "local-lvm:1" }) },
    );
    expect(problems).toContain("(scsi7), which slotwise did not make");
    expect(controls.isRunning(100)).toBe(true);
  });

  test("a disk added by hand while the VM stops also does", async () => {
    const { lab, controls } = await labWithVm();
    controls.intercept(({ path }) =>
      path.endsWith("/stop") ? controls.editConfig(100, { scsi7: "local-lvm:1" }) : undefined,
    );
    expect((await lab.tryApply({})).problems).toContain("(scsi7), which slotwise did not make");
    expect(controls.vmids()).toContain(100);
  });

  test("another VM at the same vmid is not destroyed in its place", async () => {
    const { lab, controls } = await labWithVm();
    const between = async () => {
      await branchOf(lab).apply({});
      controls.addVm("pve1", 100, { name: "theirs" });
    };
    expect((await lab.tryApply({}, { between })).problems).toContain("no longer carries our record");
    expect(controls.config(100).name).toBe("theirs");
  });

  test("a backup's lock is waited out", async () => {
    const { lab, controls } = await labWithVm();
    let refused = 0;
    controls.intercept(({ method }) => {
      if (method !== "GET") controls.setLock(100, ++refused < 3 ? "backup" : undefined);
    });
    await lab.apply(db({ disks: disks("a", "b", "c") }));
    expect(refused).toBeGreaterThan(3);
  });
});

test("a removal that someone staged with force stops any change to the stopped VM", async () => {
  const { lab, controls } = await labWithVm({ disks: [{ name: "a", size: "1G", bus: "sata" }] });
  await lab.bed.edit("100", { delete: "sata0", force: true });
  const stack = db({ disks: [{ name: "a", size: "1G", bus: "sata" }], power: "stopped" });
  expect(await lab.refusal(stack)).toContain("that erases a volume");
  await lab.apply(db({ disks: [{ name: "a", size: "1G", bus: "sata" }] }));
  expect(controls.pending(100)).toEqual({});
});

test("an unplug that the guest refuses fails the run, holds its slot, and is tried again", async () => {
  const { lab, controls, data } = await labWithVm();
  const before = data();
  controls.setGuest(100, { releasesDevices: false });
  expect((await lab.tryApply(db({ disks: disks("b") }))).problems).toContain("The removal stays staged");
  expect(await lab.changes(db({ disks: disks("b", "c") }))).toEqual([
    expect.stringContaining('detach disk "a"'),
    expect.stringContaining("at scsi3"),
  ]);

  const { result } = await lab.apply(db());
  expect([controls.pending(100), data()]).toEqual([{}, before]);
  expect(result.resources[0].warnings).toEqual([expect.stringContaining('took disk "a" from the guest')]);
});

test("a SATA disk's removal waits for a restart, and can be called off", async () => {
  const sata = (...names) => db({ disks: names.map((name) => ({ name, size: "1G", bus: "sata" })) });
  const { lab, controls } = await labWithVm(sata("a", "b").db);
  expect((await lab.apply(sata("b"))).next.resources[0].waiting).toEqual(["remove sata0"]);
  expect((await lab.apply(sata("a", "b"))).next.resources[0].waiting).toEqual([]);
  await lab.apply(sata("b"), { allow: ["restart"] });
  expect(controls.config(100)).toMatchObject({ unused0: expect.any(String) });
  expect(controls.isRunning(100)).toBe(true);
});

test("CSI overwriting the slot that we have just filled costs no data", async () => {
  const { lab, controls, data } = await labWithVm();
  const before = data();
  await lab.apply(db({ disks: disks("b") }));
  let csi;
  const remove = controls.intercept(({ params }) =>
    params.scsi1
      ? { type: "after", run: () => (remove(), (csi = controls.attachCsiVolume(100, { slot: "scsi1" }))) }
      : undefined,
  );
  await lab.apply(db());
  expect(controls.config(100).scsi1).toContain(csi.volid);
  expect(data()).toEqual(before);
});

test("a rollback and a restore leave every name with its data", async () => {
  const { lab, controls, data } = await labWithVm();
  controls.snapshot(100);
  const stack = db({ disks: disks("b", "c") });
  await lab.apply(stack);
  const before = data();
  controls.rollback(100);
  await lab.apply(stack);
  expect(data()).toEqual(before);
  controls.backupAndRestore(100);
  expect((await lab.apply(stack)).changes).toEqual(["start"]);
  expect(data()).toEqual(before);
});

test("a copy made by hand is not ours, and two VMs with one key stop work on it", async () => {
  const { lab, controls } = await labWithVm();
  controls.cloneByHand(100, 300);
  expect(await lab.changes(db())).toEqual([]);
  controls.editConfig(300, {
    description: controls.config(300).description.replace('"id":"100"', '"id":"300"'),
  });
  expect((await lab.plan({})).resources).toMatchObject([
    { action: "blocked", steps: [], blocked: { code: "duplicate-key" } },
  ]);
});

test("a VM that the login may not see is unknown, not gone", async () => {
  const { lab, controls } = await labWithVm();
  const blind = new Lab(
    lab.bed,
    lab.lock,
    {},
    { PROXMOX_VE_API_TOKEN: controls.addToken("blind", { "/vms/9000": ["VM.Audit"] }) },
  );
  for (const stack of [db(), {}]) {
    const { result, plan } = await blind.tryApply(stack);
    expect([result.ok, plan.resources[0].blocked.summary]).toEqual([
      false,
      expect.stringContaining("no VM.Audit on /vms/100"),
    ]);
  }
  expect(await lab.changes({})).toEqual(["destroy the VM"]);
});

test.each([0, 5, 20, 60])(
  "two applies at once make each VM once, though their stacks differ (%i ms tasks)",
  async (taskMs) => {
    const lab = await simulatorLab({ taskMs, statisticsMs: Infinity });
    await lab.apply({});
    const fleet = (omit) => (cluster) => new VmFleet(cluster, "web", { count: 6, omit, vm: db().db });
    await Promise.all([lab.tryApply(fleet([])), branchOf(lab).tryApply(fleet([0, 3]))]);
    expectNoDuplicate(lab.bed.controls);
    await lab.apply(fleet([]));
    expect(leakedVolumes(lab.bed.controls)).toEqual([]);
  },
);

test("a disk that its storage refused can be given another storage, or another size", async () => {
  const { lab, controls } = await labWithVm();
  const stack = (props) => db({ disks: [...disks("a", "b"), { name: "c", size: "2G", ...props }] });
  controls.intercept(({ method, path }) =>
    method === "POST" && path.includes("local-lvm/content")
      ? { type: "refuse", status: 500, message: "no space left" }
      : undefined,
  );
  expect((await lab.tryApply(stack({}))).problems).toContain("no space left");
  await applyWithFault(lab, stack({ storage: "ceph" }), {}, "stop after", 1);
  await lab.apply(stack({ storage: "ceph", size: "1G" }));
  expect(controls.config(100).scsi3).toMatch(/^ceph:.*size=1G/);
  expect(leakedVolumes(controls)).toEqual([]);
});

test("too little memory, and a format that the storage lacks, are refused before any write", async () => {
  const lab = await simulatorLab();
  expect(() => lab.specOf(db({ memory: "8M" }))).toThrow("less than the 16M");
  expect(await lab.refusal(db({ disks: [{ name: "a", size: "1G", format: "qcow2" }] }))).toContain(
    "holds only raw volumes",
  );
});

test("a missing secret lets a plan be made, and stops an apply before any write", async () => {
  const lab = await simulatorLab();
  const stack = db({ cloudInit: { password: Secret.fromEnv("NOT_SET") } });
  expect(textOf(await lab.plan(stack), "warning")).toContain("NOT_SET");
  await expect(lab.tryApply(stack)).rejects.toThrow("NOT_SET is missing");
  expect(lab.bed.writes()).toEqual([]);
});

test("destroy finds a VM by its record, whatever vmid the stack now states", async () => {
  const { lab, controls } = await labWithVm();
  expect(await lab.refusal(db({ vmid: 150 }))).toContain("no edit replaces a VM");
  await lab.apply(db({ vmid: 150 }), { mode: "destroy" });
  expect(controls.vmids()).toEqual([9000]);
});

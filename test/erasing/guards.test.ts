import { expect, test } from "vitest";
import { parseNotes, printNotes } from "../../lib/proxmox/codec/notes";
import { memoryLock } from "../../lib/slots/lock-file";
import { disks } from "../cli/sandbox";
import { changesOf, Lab, textOf } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";

const db = (props = {}) => ({ db: { template: "debian-12", ...props } });

function editRecord({ controls }, vmid: number, changes: (record) => object) {
  const { record, text } = parseNotes(controls.config(vmid).description, String(vmid));
  controls.editConfig(vmid, { description: printNotes({ ...record, ...changes(record) }, text) });
}

test.for([
  ["the VM", { preventDestroy: true }],
  ["its boot disk", { bootDisk: { preventDestroy: true } }],
] as const)("a rebuild is refused while only the record protects %s", async ([, props]) => {
  const lab = await simulatorLab();
  await lab.apply(db(props));
  const { diagnostics, resources } = await lab.plan(db(), { rebuild: ["db"] });
  expect(diagnostics.map(({ code }) => code)).toEqual(["cannot-rebuild"]);
  expect(resources[0].steps).toEqual([]);
});

test("another project's VM is left alone, though the lock knows its key", async () => {
  const lab = await simulatorLab();
  await lab.apply({ ...db(), web: {} });
  editRecord(lab.bed, 100, () => ({ project: "theirs" }));
  const plan = await lab.plan({ web: {} }, { allow: ["takeover"] });
  expect(textOf(plan, "warning")).toContain("It belongs to another project");
  expect(changesOf(plan)).toEqual([]);
});

test("prune passes over a kept disk that the lock has never known", async () => {
  const lab = await simulatorLab();
  await lab.apply(db());
  const colleague = new Lab(lab.bed, memoryLock());
  colleague.lock.write("lab-pve", lab.lock.read("lab-pve"));
  await colleague.apply(db({ disks: disks("theirs") }));
  await colleague.apply(db());
  expect(await lab.changes(db(), { mode: "prune" })).toEqual([]);
  expect(await colleague.changes(db(), { mode: "prune" })).toHaveLength(1);
});

test("prune does not apply a forced removal that someone has staged", async () => {
  const lab = await simulatorLab();
  const { controls, edit } = lab.bed;
  const stays = { name: "stays", size: "1G", bus: "sata" };
  await lab.apply(db({ disks: [stays, ...disks("old")] }));
  await lab.apply(db({ disks: [stays] }));
  await edit("100", { delete: "sata0", force: true });
  const { delete: staged } = controls.pending(100);
  expect(staged).toBe("!sata0");
  // As after a crash of its node: it is down, and nothing has applied what was staged.
  const spec = lab.specOf(db({ disks: [stays] }));
  const plan = await lab.withRun(db({ disks: [stays] }), async (run, driver) => {
    const { vms } = driver.kinds[0].driver;
    const { observe } = vms;
    vms.observe = async (search) => {
      const inventory = await observe(search);
      return { ...inventory, found: inventory.found.map((vm) => ({ ...vm, running: false })) };
    };
    return run.plan({ mode: "prune" });
  });
  expect(plan.diagnostics).toMatchObject([{ code: "staged-erase", path: spec.resources[0].path }]);
});

test("a record cannot claim a volume of another VM", async () => {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  await lab.apply(db({ disks: disks("old") }));
  await lab.apply(db());
  controls.addVolume("pve1", "local-lvm:vm-300-disk-0", 2 ** 30);
  controls.editConfig(100, { unused5: "local-lvm:vm-300-disk-0" });
  editRecord(lab.bed, 100, (record) => ({
    disks: record.disks.map((disk) =>
      disk.name === "old" ? { ...disk, volume: "local-lvm:vm-300-disk-0" } : disk,
    ),
  }));
  expect(await lab.changes(db(), { mode: "prune" })).toEqual([expect.stringMatching(/^forget disk "old"/)]);
});

test("a destroy stops at a disk that a colleague has added since the review", async () => {
  const lab = await simulatorLab();
  await lab.apply(db({ disks: disks("a") }));
  await lab.apply(db());
  const between = () => lab.apply(db({ disks: disks("a", "b") }));
  const { result } = await lab.tryApply(db(), { mode: "destroy", between });
  expect(result.ok).toBe(false);
  expect(lab.bed.controls.isRunning(100)).toBe(true);
});

test("of two finished VMs with one key, a run that meets both discards neither", async () => {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  const between = async () => {
    await lab.apply(db({ power: "stopped" }));
    controls.cloneByHand(100, 101);
    editRecord(lab.bed, 101, () => ({ id: "101" }));
  };
  await lab.apply({});
  const { result } = await lab.tryApply(db({ power: "stopped" }), { between });
  expect(result.resources[0].problems.map(({ code }) => code)).toEqual(["duplicate-key"]);
  expect(controls.vmids()).toEqual([100, 101, 9000]);
});

test("a volume that goes while the gate looks for its users fails no prune", async () => {
  const lab = await simulatorLab();
  const { controls, api } = lab.bed;
  await lab.apply(db({ disks: disks("a") }));
  await lab.apply(db());
  const volume = controls.config(100).unused0;
  const between = () => {
    const remove = controls.intercept(async ({ path }) => {
      if (!path.endsWith("/9000/pending")) return;
      remove();
      await api.write("DELETE", `/nodes/pve1/storage/local-lvm/content/${volume}`);
    });
  };
  expect((await lab.tryApply(db(), { mode: "prune", between })).problems).toBe("");
});

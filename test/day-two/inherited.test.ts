import { Vm } from "slotwise";
import { expect, test } from "vitest";
import { type Lab } from "../support/lab";
import { type SimulatorBed, simulatorLab } from "../support/proxmox-bed";
import { applyVm, debian, idsOf, injectFault, volumeOf } from "./support";

/** The simulator's template, with a second disk, a CD drive and a second NIC. */
async function labWithFullTemplate() {
  const lab = await simulatorLab();
  await lab.bed.edit("9000", { scsi1: "local-lvm:2", ide3: "none,media=cdrom", net1: "virtio,bridge=vmbr1" });
  return lab;
}

const PINS = {
  disks: [{ name: "data", slot: "scsi1", size: "4G" }],
  cdroms: [{ name: "tools", slot: "ide3" }],
  nics: [{ name: "back", slot: "net1", vlan: 7 }, { name: "front" }],
};

test("pins take over a template's devices on a new VM", async () => {
  const { config, changes, next } = await applyVm(await labWithFullTemplate(), debian(PINS));
  expect(changes.join("\n")).not.toMatch(/add (disk|CD|NIC)/);
  expect(config.scsi1).toMatch(/serial=.*size=4G/);
  expect(config.net1).toContain("tag=7");
  const named = next.resources[0].slots.filter(({ status }) => status === "ours");
  expect(named.map(({ name, slot }) => `${name} ${slot}`)).toEqual([
    "boot scsi0",
    "data scsi1",
    "tools ide3",
    "front net0",
    "back net1",
  ]);
});

test("pins take them over on a VM that exists, and the guest's paths stay", async () => {
  const lab = await labWithFullTemplate();
  const before = (await applyVm(lab, debian())).config;
  const { config, changes } = await applyVm(lab, debian(PINS));
  expect(changes.join("\n")).toContain('take over scsi1 as disk "data"');
  expect(config.scsi1).toBe(before.scsi1.replace("2G", "4G"));
  expect(config.net1).toBe(`${before.net1},tag=7`);
});

test.each([
  ["the system disk", { disks: [{ name: "data", slot: "scsi0", size: "4G" }] }],
  ["the cloud-init drive", { cdroms: [{ name: "tools", slot: "ide2" }] }],
  ["a device of another kind", { disks: [{ name: "data", slot: "ide3", size: "4G" }] }],
])("a pin does not take over %s", async (_what, props) => {
  expect(await (await labWithFullTemplate()).refusal({ db: debian(props) })).toContain("claimed by both");
});

test("a pin does not take over a disk that was added by hand", async () => {
  const lab = await simulatorLab();
  const { id } = await applyVm(lab, debian());
  await lab.bed.edit(String(id), { scsi1: "local-lvm:2" });
  expect(await lab.refusal({ db: debian({ disks: PINS.disks }) })).toContain("claimed by both");
});

test("empty lists remove a new VM's inherited CD drives, and neither its cloud-init drive nor a disk", async () => {
  const { config } = await applyVm(await labWithFullTemplate(), debian({ cdroms: [], disks: [] }));
  expect(config.ide3).toBeUndefined();
  expect(config.boot).not.toContain("ide3");
  expect([config.ide2, config.scsi1]).toEqual([expect.stringContaining("cloudinit"), expect.any(String)]);
});

test("a disk may have the slot of a CD drive that is removed", async () => {
  const disks = [{ name: "data", slot: "ide3", size: "1G" }];
  const { config } = await applyVm(await labWithFullTemplate(), debian({ cdroms: [], disks }));
  expect(config.ide3).toContain("size=1G");
});

test("a VM that exists keeps its inherited CD drives", async () => {
  const lab = await labWithFullTemplate();
  expect((await applyVm(lab, debian())).config.ide3).toBeDefined();
  expect(await lab.changes({ db: debian({ cdroms: [] }) })).toEqual([]);
});

const golden =
  (props, hasClone = false) =>
  (pve) => {
    const template = new Vm(pve, "base", debian({ proxmox: { isTemplate: true }, ...props }));
    if (hasClone) new Vm(pve, "web", { template, clone: "linked" });
  };
const DATA = { disks: [{ name: "data", size: "1G" }] };

async function volumeOfBase(lab: Lab<SimulatorBed>, stack, slot: string, options?) {
  const { next } = await lab.apply(stack, options);
  return volumeOf(lab.bed.controls.config(idsOf(next).base)[slot]);
}

test.each([
  ["scsi1", DATA],
  ["efidisk0", { firmware: "uefi" }],
  ["tpmstate0", { tpm: true }],
])("a template that gains %s serves a linked clone in the same apply", async (slot, props) => {
  const lab = await simulatorLab();
  await lab.apply(golden({}));
  expect(await volumeOfBase(lab, golden(props, true), slot)).toContain(":base-");
});

test("a rebuilt template's boot disk is converted", async () => {
  const lab = await simulatorLab();
  await lab.apply(golden({}));
  const options = { rebuild: ["base"], allow: ["data-loss"] };
  expect(await volumeOfBase(lab, golden({}), "scsi0", options)).toContain(":base-");
});

test("the next apply converts a disk that a failed run has attached", async () => {
  const lab = await simulatorLab();
  await lab.apply(golden({}));
  const fault = injectFault(lab.bed, /POST .*\/template/, { type: "refuse", status: 403, message: "denied" });
  expect((await lab.tryApply(golden(DATA))).result.ok).toBe(false);
  expect(fault.count).toBe(1);
  expect(await lab.changes(golden(DATA))).toHaveLength(1);
  expect(await volumeOfBase(lab, golden(DATA, true), "scsi1")).toContain(":base-");
});

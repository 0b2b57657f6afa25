import { expect, test } from "vitest";
import { simulatorLab } from "../support/proxmox-bed";
import { applyVm, debian, volumeAt } from "./support";

const blank = (props = {}) => ({ power: "stopped", bootDisk: { size: "1G" }, ...props });

test("an EFI disk and a TPM can be added later, and nothing ever remakes them", async () => {
  const lab = await simulatorLab();
  const secure = (props = {}) => debian({ secureBoot: true, tpm: true, restart: "auto", ...props });
  await applyVm(lab, debian());
  const { id } = await applyVm(lab, secure());
  const marks = () => ["efidisk0", "tpmstate0"].map((slot) => volumeAt(lab.bed, id, slot).mark);
  const before = marks();

  await applyVm(lab, secure(), { rebuild: ["db"] });
  await applyVm(lab, secure({ node: "pve2", bootDisk: { storage: "ceph" } }));
  await applyVm(lab, secure({ secureBoot: undefined, firmware: "bios" }));
  await applyVm(lab, debian());
  await applyVm(lab, secure());
  expect(marks()).toEqual(before);
  expect(await lab.refusal({ db: secure({ tpm: false }) })).toContain("discard the keys");
  expect(await lab.refusal({ db: secure({ firmware: "uefi", secureBoot: false }) })).toContain(
    "never remade",
  );

  await lab.apply({});
  expect(lab.bed.controls.volumes().filter(({ mark }) => before.includes(mark))).toEqual([]);
});

test("a staged TPM is made once, however often it is applied", async () => {
  const lab = await simulatorLab();
  await applyVm(lab, debian());
  const { next } = await applyVm(lab, debian({ tpm: true }));
  expect(next.resources[0].waiting).toEqual([expect.stringContaining("tpmstate0")]);
  const volumes = lab.bed.controls.volumes();
  await applyVm(lab, debian({ tpm: true }), { allow: ["restart"] });
  expect(lab.bed.controls.volumes()).toEqual(volumes);
});

test.each([9, 8] as const)("on Proxmox VE %i, a pinned Windows machine is no drift", async (version) => {
  const lab = await simulatorLab({ version });
  const windows = (machine?) => blank({ proxmox: { osType: "win11", machine } });
  const { id, config } = await applyVm(lab, windows());
  expect(config.machine).toMatch(/^pc-i440fx-\d/);
  expect((await applyVm(lab, windows("i440fx"))).config.machine).toBe(config.machine);
  expect((await applyVm(lab, windows("q35"))).config.machine).toContain("q35");
  lab.bed.controls.editConfig(id, { machine: "pc-q35-8.1" });
  expect(await lab.changes({ db: windows("q35") })).toEqual([]);
  expect((await applyVm(lab, windows("pc-q35-9.0"))).config.machine).toMatch(/^pc-q35-9.0/);
});

test("a VM that stops being Windows loses its pinned machine in the same plan", async () => {
  const lab = await simulatorLab();
  await applyVm(lab, blank({ power: "stopped", proxmox: { osType: "win11" } }));
  const { config } = await applyVm(lab, blank({ power: "stopped", proxmox: { machine: "i440fx" } }));
  expect(config.machine).toBe("pc");
});

test("a VM that migrates by a restart gets a local ISO only on its next node", async () => {
  const lab = await simulatorLab({ world: { pciMappings: ["gpu"] } });
  await applyVm(lab, blank({ proxmox: { pci: [{ mapping: "gpu" }] } }));
  const cdroms = [{ name: "cd", iso: "local:iso/win11.iso" }];
  const { id } = await applyVm(lab, blank({ node: "pve2", cdroms, restart: "auto" }));
  expect(lab.bed.controls.nodeOf(id)).toBe("pve2");
});

test("there can be more CD drives than IDE has slots, and each keeps its own", async () => {
  const lab = await simulatorLab();
  const drives = (...names) => blank({ cdroms: names.map((name) => ({ name, iso: "local:iso/win11.iso" })) });
  const slotsOf = ({ config }) =>
    Object.keys(config)
      .filter((key) => config[key].includes("media=cdrom"))
      .toSorted();
  expect(slotsOf(await applyVm(lab, drives("a", "b", "c", "d", "e", "f")))).toEqual([
    "ide0",
    "ide1",
    "ide2",
    "ide3",
    "sata0",
    "sata1",
  ]);
  expect(slotsOf(await applyVm(lab, drives("f", "e", "c", "a")))).toEqual(["ide0", "ide2", "sata0", "sata1"]);
});

test("the boot order goes by name, follows a device to another slot, and gains no new CD drive", async () => {
  const lab = await simulatorLab();
  const ordered = (slot?, ...cdroms) =>
    blank({
      nics: [{ name: "pxe", slot }],
      cdroms: ["installer", ...cdroms].map((name) => ({ name, iso: "local:iso/debian-12.iso" })),
      bootOrder: ["pxe", "installer", "boot"],
    });
  expect((await applyVm(lab, ordered())).config.boot).toBe("order=net0;ide0;scsi0");
  expect((await applyVm(lab, ordered("net4", "tools"))).config.boot).toBe("order=net4;ide0;scsi0");
});

test("changing an ISO that is not in the boot order leaves nothing waiting", async () => {
  const lab = await simulatorLab();
  const loaded = (iso) => blank({ power: "running", cdroms: [{ name: "cd", iso }], bootOrder: ["boot"] });
  await applyVm(lab, loaded("local:iso/win11.iso"));
  const { id, config } = await applyVm(lab, loaded("local:iso/virtio-win.iso"));
  expect([config.ide0, lab.bed.controls.pending(id)]).toEqual([expect.stringContaining("virtio-win"), {}]);
});

test("mapped PCI devices keep their slots, and wait for a restart", async () => {
  const lab = await simulatorLab();
  const passing = (...mappings) => debian({ proxmox: { pci: mappings.map((mapping) => ({ mapping })) } });
  await applyVm(lab, passing("gpu", "hba"));
  expect((await applyVm(lab, passing("hba"))).next.resources[0].waiting).toEqual(["remove hostpci0"]);
  const { config } = await applyVm(lab, passing("hba"), { allow: ["restart"] });
  expect([config.hostpci0, config.hostpci1]).toEqual([undefined, "mapping=hba"]);
});

test("a mapped USB device is plugged and unplugged live", async () => {
  const lab = await simulatorLab();
  const { id } = await applyVm(lab, debian());
  const plugged = await applyVm(lab, debian({ restart: "auto", proxmox: { usb: [{ mapping: "zigbee" }] } }));
  expect([plugged.changes, plugged.config.usb0]).toEqual([
    ['add USB device "zigbee" at usb0'],
    "mapping=zigbee",
  ]);
  expect((await applyVm(lab, debian())).config.usb0).toBeUndefined();
  expect(lab.bed.controls.startCount(id)).toBe(1);
});

test("root passes raw devices and host disks through, and a token can take a host disk away or destroy the VM", async () => {
  const lab = await simulatorLab();
  const proxmox = { pci: [{ name: "nic", host: "0000:01:00" }], usb: [{ name: "key", host: "1050:0407" }] };
  const disks = ["a", "b"].map((name) => ({ name, device: `/dev/disk/by-id/ata-${name}` }));
  lab.env = lab.bed.rootLogin;
  const { config } = await applyVm(lab, debian({ proxmox, disks }));
  expect(config).toMatchObject({ hostpci0: expect.stringContaining("0000:01:00"), usb0: "host=1050:0407" });

  lab.env = {};
  const after = (await applyVm(lab, debian({ proxmox, disks: disks.slice(1) }))).config;
  expect([after.scsi1, after.scsi2, after.unused0]).toEqual([undefined, config.scsi2, undefined]);
  await lab.apply({});
});

test("the start order changes live, part by part", async () => {
  const lab = await simulatorLab();
  const startup = async (value) =>
    (await applyVm(lab, debian({ proxmox: { startup: value } }))).config.startup;
  expect(await startup({ order: 0, upSeconds: 30 })).toBe("order=0,up=30");
  expect(await startup({ order: 2, downSeconds: 60 })).toBe("order=2,down=60");
  expect(await startup(undefined)).toBeUndefined();
});

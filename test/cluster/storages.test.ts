import { describe, expect, test } from "vitest";
import { applyVm, debian, volumeAt } from "../day-two/support";
import { leakedVolumes } from "../faults/audit";
import { textOf } from "../support/lab";
import { disk, labWith, STORAGES } from "./support";

describe("a blank disk", () => {
  test.each([
    ["directory", undefined, "qcow2"],
    ["directory", "raw", "raw"],
    ["btrfs", undefined, "raw"],
    ["chains", undefined, "qcow2"],
    ["chains", "raw", "raw"],
    ["thick", undefined, "raw"],
  ])("on %s, stated as %s, is %s", async (kind, format, expected) => {
    const lab = await labWith({ it: STORAGES[kind] });
    await applyVm(lab, { disks: [disk("it", { format })] });
    expect(await lab.bed.get("/nodes/pve1/storage/it/content")).toMatchObject([{ format: expected }]);
  });

  test.each(["thick", "thin", "zfs", "rbd", "plugin"])("on %s is refused as qcow2", async (kind) => {
    const lab = await labWith({ it: STORAGES[kind] });
    expect(await lab.refusal({ db: { disks: [disk("it", { format: "qcow2" })] } })).toContain(
      "only raw volumes",
    );
  });
});

/** Only pve1 has `from`, and only pve2 has `to`. */
const apart = (from, to) =>
  labWith({
    from: { ...STORAGES[from], shared: false, nodes: ["pve1"] },
    to: { ...STORAGES[to], nodes: ["pve2"] },
  });

describe("a migration to another storage", () => {
  test.each([
    ["zfs", "thin", "only from and to ZFS"],
    ["thin", "zfs", "only from and to ZFS"],
    ["directory", "thin", "copies qcow2 only between storages of files"],
    ["directory", "rbd", "copies qcow2 only between storages of files"],
    ["chains", "chains", "copies qcow2 only between storages of files"],
  ])("from %s to %s is refused for a stopped VM, and works live", async (from, to, why) => {
    const lab = await apart(from, to);
    const on = (node, storage, power) => ({ node, power, disks: [disk(storage)] });
    await applyVm(lab, on("pve1", "from", "stopped"));
    expect(await lab.refusal({ db: on("pve2", "to", "stopped") })).toContain(why);
    await applyVm(lab, on("pve1", "from", "running"));
    expect((await applyVm(lab, on("pve2", "to", "running"))).config.scsi0).toMatch(/^to:/);
  });

  test.each([undefined, { userData: "#cloud-config\n" }])(
    "takes a kept disk along, which can then come back, with %j",
    async (cloudInit) => {
      const lab = await apart("thin", "directory");
      const on = (node, storage, ...more) => ({
        node,
        cloudInit,
        power: "stopped",
        disks: [disk(storage), ...more],
      });
      const { id } = await applyVm(lab, on("pve1", "from", disk("from", { name: "old" })));
      const { mark } = volumeAt(lab.bed, id, "scsi1");
      await applyVm(lab, on("pve1", "from"));
      expect((await applyVm(lab, on("pve2", "to"))).config.description).not.toContain("migrating");
      expect(await lab.refusal({}, { mode: "destroy" })).toBe("");
      await applyVm(lab, on("pve2", "to", disk("to", { name: "old" })));
      expect(volumeAt(lab.bed, id, "scsi1").mark).toBe(mark);
    },
  );

  test("is refused where the target has the storage, but not active", async () => {
    const lab = await labWith({ it: { type: "lvmthin", inactiveOn: ["pve2"] } });
    await applyVm(lab, { disks: [disk("it")] });
    expect(await lab.refusal({ db: { node: "pve2", disks: [disk("it")] } })).toContain(
      '"it" for the guest\'s volumes is not active on pve2',
    );
  });

  test("is refused with a foreign local volume, although that is marked shared", async () => {
    const lab = await labWith({});
    const { id } = await applyVm(lab, debian());
    const { slot, volume } = await lab.bed.attachForeignDisk(String(id));
    await lab.bed.edit(String(id), { [slot]: `${volume},shared=1` });
    expect(await lab.refusal({ db: debian({ node: "pve2" }) })).toContain("is not the VM's to move");
  });
});

describe("a template on another node", () => {
  async function labWithTemplate(from, to) {
    const lab = await apart(from, to);
    const format = from === "directory" ? ",format=qcow2" : "";
    lab.controls.addVm("pve1", 9001, {
      name: "gold",
      template: 1,
      scsi0: `from:1${format}`,
      ide2: "from:cloudinit",
    });
    return lab;
  }
  const clone = { template: "gold", node: "pve2", bootDisk: { storage: "to" } };

  test("is cloned and rebuilt from, as raw where qcow2 could not travel", async () => {
    const lab = await labWithTemplate("directory", "thin");
    await applyVm(lab, clone);
    const { config } = await applyVm(lab, clone, { rebuild: ["db"], allow: ["data-loss"] });
    expect(config.scsi0).toMatch(/^to:/);
    expect(leakedVolumes(lab.controls)).toEqual([]);
  });

  test.each([[[]], [[{ name: "cd", slot: "ide3" }]]])(
    "leaves its local ISO behind with cdroms %j",
    async (cdroms) => {
      const lab = await labWith({});
      lab.controls.editConfig(9000, { ide3: "local:iso/win11.iso,media=cdrom" });
      const stated = cdroms.map((each) => ({ ...each, iso: "none" }));
      const { id, config } = await applyVm(lab, debian({ node: "pve2", cdroms: stated }));
      expect([lab.controls.nodeOf(id), config.ide3 ?? ""]).toEqual([
        "pve2",
        expect.not.stringContaining("win11"),
      ]);
    },
  );

  test.each([
    ["zfs", "thin"],
    ["thin", "zfs"],
  ])("is refused from %s to %s, for a clone and for a rebuild", async (from, to) => {
    const lab = await labWithTemplate(from, to);
    expect(await lab.refusal({ db: clone })).toContain("only from and to ZFS");
    await applyVm(lab, { node: "pve2", bootDisk: { storage: "to", size: "1G" } });
    expect(await lab.refusal({ db: clone }, { rebuild: ["db"] })).toContain("only from and to ZFS");
  });
});

test.each([
  ["directory", "stopped", ""],
  ["zfs", "stopped", ""],
  ["thin", "stopped", "which cannot leave"],
  ["zfs", "running", "cannot be moved live"],
])("a migration with snapshots on %s, %s", async (kind, power, why) => {
  const lab = await labWith({ it: STORAGES[kind] });
  const on = (node) => ({ node, power, disks: [disk("it")] });
  lab.controls.snapshot((await applyVm(lab, on("pve1"))).id, "before");
  if (why) expect(await lab.refusal({ db: on("pve2") })).toContain(why);
  else expect(lab.controls.nodeOf((await applyVm(lab, on("pve2"))).id)).toBe("pve2");
});

test("a replicated VM migrates live only to its replica, and takes no disk that cannot be replicated", async () => {
  const lab = await labWith({ tank: STORAGES.zfs });
  const on = (node, ...more) => ({ node, disks: [disk("tank"), ...more] });
  lab.controls.addReplication((await applyVm(lab, on("pve1"))).id, "pve2");
  expect(await lab.refusal({ db: on("pve3") })).toContain("is replicated to pve2");
  expect(await lab.refusal({ db: on("pve1", disk("local-lvm", { name: "more" })) })).toContain(
    "replicate: false",
  );
  await applyVm(lab, on("pve2"));
  await applyVm(lab, on("pve2", disk("local-lvm", { name: "more", replicate: false })));
  expect(textOf(await lab.plan({}), "warning")).toContain("Its replicas on");
});

test.each(["thick", "cifs"])("a live move to %s is refused only under io_uring", async (kind) => {
  const lab = await labWith({ it: STORAGES[kind] });
  const at = (storage, more) => ({
    db: { disks: [disk(storage, { aio: "io_uring" }), disk(more, { name: "more" })] },
  });
  await lab.apply(at("ceph", "ceph"));
  expect(await lab.refusal(at("it", "ceph"))).toContain("uses io_uring");
  await lab.apply(at("ceph", "it"));
});

test("thick LVM has no linked clones", async () => {
  const lab = await labWith({ it: STORAGES.thick });
  lab.controls.addVm("pve1", 9001, { name: "gold", template: 1, scsi0: "it:1" });
  expect(await lab.refusal({ db: { template: "gold", clone: "linked" } })).toContain("has no linked clones");
});

test("of two shared storages for a seed, every run takes the same, and never one of ESXi's", async () => {
  const lab = await labWith({
    nas2: STORAGES.nfs,
    nas1: STORAGES.nfs,
    "a-esxi": { type: "esxi", shared: true },
  });
  for (const key of ["one", "two", "three", "four"]) {
    const { next } = await lab.apply(
      { [key]: debian({ cloudInit: { userData: "#cloud-config\n" } }) },
      { allow: ["data-loss"] },
    );
    expect(Object.values(lab.controls.config(Number(next.resources[0].id))).join()).toContain(
      "nas1:iso/slotwise-seed",
    );
  }
});

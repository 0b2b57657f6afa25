import { describe, expect, test } from "vitest";
import { memoryLock } from "../../lib/slots/lock-file";
import { disks, vm } from "../cli/sandbox";
import { applyWithFault } from "../faults/inject";
import { Lab } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { clone, ERASE, LOCK, Site } from "./support";

describe("two equal adopted disks trade their volumes' names", () => {
  const old = (...list: object[]) => vm("old", { adopt: true, vmid: 200, disks: list });
  const [a, b] = [
    { name: "a", slot: "scsi1" },
    { name: "b", slot: "scsi2" },
  ];

  async function swapped(optionsOf: (name: string) => string) {
    const site = await Site.start();
    const drives = {
      scsi0: "local-lvm:2",
      scsi1: `local-lvm:1${optionsOf("A")}`,
      scsi2: `local-lvm:1${optionsOf("B")}`,
    };
    site.controls.addVm("pve1", 200, { name: "old", ...drives });
    await site.apply(old(a, b));
    const marks = { a: site.markAt(200, "scsi1"), b: site.markAt(200, "scsi2") };
    site.controls.swapVolumeNames(200, "scsi1", "scsi2");
    return { site, marks };
  }

  test.for([
    ["serials", (name: string) => `,serial=${name}`],
    ["wwns", (name: string) => `,wwn=0x600000000000000${name}`],
  ] as const)("their own %s tell which is which", async ([, optionsOf]) => {
    const { site, marks } = await swapped(optionsOf);
    await site.apply(old(a));
    await site.succeeds(`prune main.ts ${ERASE}`);
    expect(site.markAt(200, "scsi1")).toBe(marks.a);
    expect(site.marks()).not.toContain(marks.b);
  });

  test("without any, the VM stops until the stack says", async () => {
    const { site, marks } = await swapped(() => "");
    const other = vm("other");
    site.declare(old(a), other);
    const told = await site.refuses("apply main.ts --yes");
    expect(told).toContain('knows disk "a" as local-lvm:vm-200-disk-1 (scsi1, 1G)');
    expect(told).toContain('bindTo: "local-lvm:vm-200-disk-2"');
    expect(site.controls.vmids()).toContain(100);
    expect(await site.refuses("destroy main.ts --yes --only old")).toContain("The evidence disagrees");

    await site.apply(
      old({ ...a, bindTo: "local-lvm:vm-200-disk-2" }, { ...b, bindTo: "local-lvm:vm-200-disk-1" }),
      other,
    );
    await site.apply(old(a), other);
    await site.succeeds(`prune main.ts ${ERASE}`);
    expect(site.markAt(200, "scsi1")).toBe(marks.a);
    expect(site.marks()).not.toContain(marks.b);
  });
});

test.for([
  ["larger, with its own serial", "ceph:5,serial=THEIRS"],
  ["larger", "ceph:5"],
  ["of the same size", "ceph:1"],
])("a disk that gets a kept disk's name and is %s stays", async ([, drive]) => {
  const site = await Site.start();
  const data = (storage) => clone("db", { disks: [{ name: "data", size: "1G", storage }] });
  await site.apply(data("local-lvm"));
  await site.apply(data("ceph"));
  const name = site.volumeAt(100, "scsi1");
  await site.apply(clone("db"));
  site.controls.editConfig(100, {}, ["unused0"]);
  site.controls.editConfig(100, { scsi1: drive });
  expect(site.volumeAt(100, "scsi1")).toBe(name);
  const theirs = site.markAt(100, "scsi1");

  await site.apply(clone("db"));
  await site.succeeds(`prune main.ts ${ERASE}`);
  expect(await site.refuses("destroy main.ts --yes")).toContain(name);
  expect(site.markAt(100, "scsi1")).toBe(theirs);
});

describe("a name that is used again", () => {
  test.for(["apply", "synth"])("is another disk, minted by %s", async (command) => {
    const site = await Site.start();
    const db = (...names: string[]) => clone("db", { disks: disks(...names) });
    await site.apply(db("scratch"));
    await site.apply(db());
    await site.succeeds(`prune main.ts ${ERASE}`);
    const branch = site.branch();
    site.declare(db("scratch"));
    if (command === "synth") await site.succeeds("synth main.ts");
    const frozen = command === "synth" ? " --frozen" : "";
    await site.succeeds(`apply main.ts --yes${frozen}`);
    const theirs = site.markAt(100, "scsi1");

    expect(await branch.succeeds("apply main.ts --yes")).toContain("is left alone");
    await branch.succeeds(`prune main.ts ${ERASE}`);
    expect(await branch.refuses("destroy main.ts --yes")).toContain("which the lock does not know");
    expect(site.markAt(100, "scsi1")).toBe(theirs);

    await site.apply(db());
    await branch.succeeds(`prune main.ts ${ERASE}`);
    expect(site.marks()).toContain(theirs);
    await site.succeeds(`prune main.ts ${ERASE}${frozen}`);
    expect(site.marks()).not.toContain(theirs);
  });

  test("is another VM, also where only a synth ever writes the lock", async () => {
    const site = await Site.start();
    const deploy = async (...vms: string[]) => {
      site.declare(vm("keep"), ...vms);
      await site.succeeds("synth main.ts");
      await site.succeeds(`apply main.ts ${ERASE} --frozen`);
    };
    await deploy(vm("db", { vmid: 150 }));
    const declaring = site.branch();
    await deploy();
    const removing = site.branch();
    await deploy(vm("db", { vmid: 150 }));

    expect(await removing.succeeds(`apply main.ts ${ERASE}`)).toContain(
      "The lock knows another VM of this key",
    );
    expect(await declaring.refuses("destroy main.ts --yes --only db")).toContain(
      "not the one that the lock knows",
    );
    expect(site.controls.vmids()).toContain(150);
    await deploy();
    expect(site.controls.vmids()).not.toContain(150);
  });

  test("only at synth is still the disk that the lock may remove", async () => {
    const site = await Site.start();
    await site.apply(vm("db", { disks: disks("data") }));
    for (const names of [[], ["data"], []]) {
      site.declare(vm("db", { disks: disks(...names) }));
      await site.succeeds("synth main.ts");
    }
    expect(await site.succeeds("apply main.ts --yes --frozen")).toContain('detach disk "data"');
  });

  test("by two branches at once is known to their merge", async () => {
    const site = await Site.start();
    await site.apply(vm("db"));
    const branch = site.branch();
    await branch.apply(vm("db", { disks: disks("data") }));
    site.declare(vm("db", { disks: disks("data") }));
    await site.succeeds("synth main.ts");
    const [ours, theirs] = [site, branch].map((each) => each.read(LOCK).match(/.*"name":"data".*/)[0]);
    expect(ours).not.toBe(theirs);
    site.write(LOCK, site.read(LOCK).replace(ours, `${ours}\n${theirs}`));
    expect(await site.apply(vm("db"))).toContain('detach disk "data"');
  });
});

test("older Notes do not hide a disk that carries its id, nor a rebuilt one", async () => {
  const site = await Site.start();
  await site.apply(clone("db", { disks: disks("data") }));
  const { description } = site.controls.config(100);
  site.declare(clone("db", { disks: disks("data", "wal") }));
  await site.succeeds(`apply main.ts ${ERASE} --rebuild db`);
  const before = site.marks();
  site.controls.editConfig(100, { description });

  const told = await site.succeeds("apply main.ts --yes");
  expect(told).toMatch(/bind disk "boot" to .*bind disk "wal" to .*carries its id/);
  expect(site.marks()).toEqual(before);
  await site.succeeds("destroy main.ts --yes");
});

test("a disk that was grown and detached by hand is named, and can be bound again", async () => {
  const site = await Site.start();
  await site.apply(clone("db", { disks: disks("data") }));
  const [volume, mark] = [site.volumeAt(100, "scsi1"), site.markAt(100, "scsi1")];
  site.controls.growDisk(100, "scsi1", "2G");
  site.controls.editConfig(100, {}, ["scsi1"]);
  const told = await site.refuses("apply main.ts --yes");
  expect(told).toContain(`${volume} (unused0, 2G)`);
  expect(told).toContain(`bindTo: "${volume}"`);

  site.declare(clone("db", { disks: [{ name: "data", size: "2G", bindTo: "local-lvm:nothing" }] }));
  expect(await site.refuses("plan main.ts")).toContain('has no volume "local-lvm:nothing"');
  await site.apply(clone("db", { disks: [{ name: "data", size: "2G", bindTo: volume }] }));
  expect(site.markAt(100, "scsi1")).toBe(mark);
  expect(await site.succeeds("plan main.ts --detailed-exitcode")).toContain("Take it out");
});

test("an inherited disk that was replaced by hand is foreign", async () => {
  const site = await Site.start();
  site.controls.addVm("pve1", 9001, { name: "two", template: 1, scsi0: "local-lvm:1", scsi1: "local-lvm:1" });
  await site.apply(vm("db", { template: "two", power: "stopped" }));
  site.controls.editConfig(100, {}, ["scsi1"]);
  site.controls.editConfig(100, {}, ["unused0"]);
  site.controls.editConfig(100, { scsi1: "local-lvm:8" });
  expect(await site.refuses("destroy main.ts --yes")).toContain("(scsi1), which slotwise did not make");
});

describe("on a storage that names volumes in its own way", () => {
  const world = {
    storages: [
      { id: "local-lvm", type: "lvmthin" },
      { id: "linstor", type: "drbd" },
    ],
    vms: [
      { vmid: 9000, config: { name: "debian-12", template: 1, scsi0: "local-lvm:3", boot: "order=scsi0" } },
    ],
    files: [],
  } as const;
  const db = (...names: string[]) =>
    clone("db", {
      bootDisk: { storage: "linstor" },
      disks: names.map((name) => ({ name, size: "1G", storage: "linstor" })),
    });

  test("the storage says whose they are", async () => {
    const site = await Site.start({ world });
    await site.apply(db("data"));
    const boot = site.volumeAt(100, "scsi0");
    expect(boot).toMatch(/^linstor:pm-[0-9a-f]{8}_100$/);
    expect(Object.keys(site.controls.config(100)).filter((key) => /^scsi\d/.test(key))).toHaveLength(2);
    await site.succeeds(`apply main.ts ${ERASE} --rebuild db`);
    expect(site.controls.volumes().map(({ volid }) => volid)).not.toContain(boot);

    site.controls.addVm("pve1", 300, { scsi0: "linstor:1" });
    site.controls.attachVolume(100, site.volumeAt(300, "scsi0"));
    const slot = site.controls.attachVolume(100, "linstor:1");
    expect(await site.refuses("destroy main.ts --yes")).toContain(`(${slot}), which slotwise did not make`);
    site.controls.editConfig(100, {}, [slot]);
    site.controls.editConfig(100, {}, ["unused0"]);
    const told = await site.succeeds("destroy main.ts --yes");
    expect(told).toContain("2 volumes");
    expect(told).toContain(`spares ${site.volumeAt(300, "scsi0")}`);
  });

  test("one that it does not speak for is never spared", async () => {
    const site = await Site.start({ world });
    await site.apply(db());
    site.controls.intercept(({ path }) =>
      path.endsWith("linstor/content")
        ? { type: "refuse", status: 403, message: "Permission check failed" }
        : undefined,
    );
    const told = await site.refuses("destroy main.ts --yes");
    expect(told).toContain("The storage has not said whether");
    expect(told).not.toContain("spares");
    expect(site.controls.vmids()).toContain(100);
  });
});

describe("a disk is not taken for ours", () => {
  const db = (props = {}) => ({ db: { template: "debian-12", power: "stopped", ...props } });

  test("because it has the boot disk's name and slot", async () => {
    const lab = await simulatorLab();
    const { controls } = lab.bed;
    await lab.apply(db());
    for (const key of ["scsi0", "unused0"]) controls.editConfig(100, {}, [key]);
    controls.editConfig(100, { scsi0: "local-lvm:50" });
    expect((await lab.plan(db())).resources[0].blocked.summary).toContain(
      "nothing proves that it is the same disk",
    );
    await lab.apply(db({ bootDisk: { size: "50G" } }));
  });

  test("because it is a copy of a kept one", async () => {
    const lab = await simulatorLab();
    const { controls } = lab.bed;
    await lab.apply(db({ disks: disks("a") }));
    const [volume, serial] = [/^[^,]+/, /serial=\w+/].map((part) => part.exec(controls.config(100).scsi1)[0]);
    await lab.apply(db());
    controls.editConfig(100, { scsi6: `local-lvm:1,${serial}` });
    expect(await lab.changes(db())).toEqual([]);
    expect(await lab.changes(db(), { mode: "prune" })).toEqual([expect.stringContaining(`erase ${volume} `)]);
  });

  test("because it was added while a run that made the VM was cut off", async () => {
    const lab = await simulatorLab();
    await applyWithFault(lab, db(), {}, "stop after", 0);
    await lab.bed.controls.waitForTasks();
    lab.bed.controls.editConfig(100, { scsi7: "local-lvm:300" });
    await lab.apply(db());
    expect(await lab.refusal({})).toContain("(scsi7), which slotwise did not make");
  });

  test("because it was then the only disk of a blank VM", async () => {
    const lab = await simulatorLab();
    const blank = { db: { bootDisk: { size: "1G" } } };
    await applyWithFault(lab, blank, {}, "stop after", 0);
    await lab.bed.controls.waitForTasks();
    lab.bed.controls.editConfig(100, { scsi5: "local-lvm:1" });
    await lab.apply(blank);
    expect(await lab.refusal({})).toContain("(scsi5), which slotwise did not make");
  });

  test("because it is larger, though that is no change while nothing is asked of it", async () => {
    const lab = await simulatorLab();
    const old = (bootDisk = {}) => ({
      old: { adopt: true, vmid: 200, bootDisk: { slot: "scsi0", ...bootDisk } },
    });
    lab.bed.controls.addVm("pve1", 200, { name: "old", scsi0: "local-lvm:4" });
    await lab.apply(old());
    lab.bed.controls.growDisk(200, "scsi0", "8G");
    expect((await lab.apply(old())).changes).toEqual([]);
    expect(await lab.refusal({})).toContain("nothing proves that it is the same disk");
    await lab.apply(old({ size: "8G" }));
    await lab.apply({});
  });

  test("because a stale branch has made it under a name that was pruned", async () => {
    const lab = await simulatorLab();
    await lab.apply(db({ disks: disks("a") }));
    const stale = new Lab(lab.bed, memoryLock());
    stale.lock.write("lab-pve", lab.lock.read("lab-pve"));
    await lab.apply(db());
    await lab.apply(db(), { mode: "prune" });
    await stale.apply(db({ disks: disks("a") }));
    expect(await lab.changes(db())).toEqual([]);
  });
});

test.for([
  ["attached", []],
  ["unused", ["scsi7"]],
])("a disk that was added by hand and is %s can be made ours, as the refusal says", async ([, detached]) => {
  const lab = await simulatorLab();
  const db = (...list) => ({ db: { template: "debian-12", disks: list } });
  await lab.apply(db());
  lab.bed.controls.editConfig(100, { scsi7: "local-lvm:4" });
  if (detached.length > 0) lab.bed.controls.editConfig(100, {}, detached);
  const [, bindTo] = /bindTo: "(\S+)"/.exec(await lab.refusal({}));
  await lab.apply(db({ name: "mine", size: "4G", bindTo }));
  expect((await lab.vm(db(), "db")).disks).toMatchObject({
    boot: { slot: "scsi0" },
    mine: { volume: bindTo },
  });
  await lab.apply({});
});

test("`formerly` onto a kept disk's name renames nothing, and does what its plan says", async () => {
  const lab = await simulatorLab();
  const db = (...list) => ({ db: { disks: list } });
  await lab.apply(db(...disks("data", "new")));
  await lab.apply(db(...disks("new")));
  await lab.apply(db({ name: "data", formerly: "new", size: "1G" }));
  expect(Object.keys((await lab.vm(db(), "db")).disks)).toEqual(["data"]);
});

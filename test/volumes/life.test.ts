import { App, TerraformStack, Testing } from "cdktf";
import { IsoImage, ProxmoxCluster, Vm, Volume, VsphereCluster } from "slotwise";
import { simulate, specOf } from "slotwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { collect, useLock } from "../../constructs/collect";
import { importVms } from "../../lib/import/import";
import { memoryLock } from "../../lib/slots/lock-file";
import { Lab, textOf } from "../support/lab";
import { holderOf, idOf, ON_CEPH, stackOf, usersOf, volumeLab, volumesOf } from "./support";

const GiB = 2 ** 30;
const onDb = (volume = ON_CEPH, props = {}) => stackOf({ db: { has: ["data"], ...props } }, { data: volume });

test("a protected holder with no disks keeps it through its VM's rebuild, destroy and return", async () => {
  const lab = await volumeLab();
  const stack = onDb(ON_CEPH, { template: "debian-12", bootDisk: undefined });
  const { next } = await lab.apply(stack);
  expect(next.diagnostics).toEqual([]);
  const before = volumesOf(lab);
  expect(before).toMatchObject([
    { size: 10 * GiB, volid: expect.stringMatching(/^ceph:vm-100-disk-\d{6,}$/) },
  ]);
  expect(lab.controls.config(100)).toMatchObject({ protection: "1" });
  expect(lab.controls.survey().guests.find(({ vmid }) => vmid === 100)).toMatchObject({
    references: [],
    isRunning: false,
  });

  await lab.apply(stack, { rebuild: ["db"] });
  await lab.apply(stack, { mode: "destroy", only: ["db"] });
  expect(usersOf(lab)).toEqual([]);
  await lab.apply(stack);
  expect([volumesOf(lab), usersOf(lab)]).toEqual([before, ["db"]]);
});

test("its device path is known at synth, and the same on every VM and after a rename", async () => {
  const lab = await volumeLab();
  const paths = new Set();
  const stack = (vm, key, formerly?) => (pve) => {
    const volume = new Volume(pve, key, { ...ON_CEPH, formerly });
    paths.add(new Vm(pve, vm, { disks: [{ name: `${vm}-disk`, volume }] }).disk(`${vm}-disk`).devicePath);
  };
  for (const args of [
    ["a", "data"],
    ["b", "data"],
    ["b", "pg", "data"],
    ["c", "pg"],
  ]) {
    await lab.apply(stack(...args));
    paths.add((await lab.vm(stack(...args), args[0])).disks[`${args[0]}-disk`].devicePath);
  }
  expect([...paths]).toEqual([expect.stringMatching(/^\/dev\/disk\/by-id\/wwn-0x50[\da-f]{14}$/)]);

  await lab.apply((pve) => [stack("c", "pg")(pve), stack("d", "data")(pve)]);
  expect(paths.size).toBe(2);
  expect(paths).toContain((await lab.vm(stack("d", "data"), "d")).disks["d-disk"].devicePath);
});

test("it grows through its VM, or when it is next attached, and neither shrinks nor moves", async () => {
  const lab = await volumeLab();
  await lab.apply(onDb());
  const { changes } = await lab.apply(onDb({ ...ON_CEPH, size: "20G" }));
  expect(changes).toEqual(['grow disk "data" 10G → 20G']);
  const { next } = await lab.apply(stackOf({ db: {} }, { data: { ...ON_CEPH, size: "30G" } }));
  expect(textOf(next, "note")).toContain("grows to 30G when a VM next attaches it");
  await lab.apply(onDb({ size: "30G" }));
  expect(volumesOf(lab)).toMatchObject([{ size: 30 * GiB }]);
  expect(await lab.refusal(onDb())).toContain("shrinking would cut off data");
  expect(await lab.refusal(onDb({ size: "30G", storage: "local" }))).toContain('cannot move to "local"');
});

test("on local storage it is made where its VM is, and ties that to its node", async () => {
  const lab = await volumeLab();
  const local = { data: { size: "1G", storage: "local" } };
  await lab.apply(stackOf({ db: { node: "pve2" } }, {}));
  await lab.apply(stackOf({ db: { has: ["data"] } }, local));
  expect(volumesOf(lab)).toMatchObject([{ node: "pve2", volid: expect.stringMatching(/\.qcow2$/) }]);
  expect(await lab.refusal(onDb(local.data, { node: "pve3" }))).toContain("a VM on pve3 cannot have it");
  expect(await lab.refusal(onDb({ ...local.data, node: "pve3" }))).toContain("cannot move to pve3");

  await lab.bed.api.write("POST", `${await lab.bed.vmPath(String(holderOf(lab)))}/migrate`, {
    target: "pve3",
  });
  await lab.apply(stackOf({ next: { has: ["data"] } }, local));
  expect([lab.controls.nodeOf(idOf(lab, "next")), usersOf(lab)]).toEqual(["pve2", ["next"]]);
});

test("out of the stack it is kept, comes back with its key, and goes with a prune", async () => {
  const lab = await volumeLab();
  await lab.apply(onDb());
  const before = volumesOf(lab);
  const without = stackOf({ db: {} }, {});
  expect(await lab.refusal(without, { mode: "prune" })).toContain("is in use by VM");
  const { next } = await lab.apply(without);
  expect(textOf(next, "note")).toContain(`${before[0].volid} is kept`);
  await lab.apply(onDb());
  expect(await lab.changes(onDb(), { mode: "prune" })).toEqual([]);
  expect(volumesOf(lab)).toEqual(before);

  await lab.apply(without);
  const unconfirmed = await lab.withRun(without, async (run) => run.apply(await run.plan({ mode: "prune" })));
  expect(unconfirmed.resources[0].problems).toMatchObject([{ code: "consent-missing" }]);
  await lab.apply(without, { mode: "prune" });
  expect([holderOf(lab), await lab.bed.volumeExists(before[0].volid)]).toEqual([undefined, false]);
});

test("destroy erases it after its VM, unless it is protected, in use, or its holder has a disk", async () => {
  const lab = await volumeLab();
  const { controls } = lab;
  const empty = controls.volumes();
  const destroying = { mode: "destroy" };
  await lab.apply(onDb({ ...ON_CEPH, preventDestroy: true }));
  expect(await lab.refusal(onDb(), destroying)).toContain("The Volume is marked preventDestroy");
  await lab.apply(onDb({ ...ON_CEPH, preventDestroy: false }));
  expect(await lab.refusal(onDb(), { ...destroying, only: ["data"] })).toContain("is in use by VM");

  await lab.bed.edit("100", { scsi3: "ceph:1" });
  expect(await lab.refusal(onDb(), destroying)).toContain("Someone has given its holder");
  await lab.bed.edit("100", { protection: 0 });
  await lab.bed.edit("100", { delete: "scsi3" });
  await lab.bed.edit("100", { delete: "unused0" });
  expect((await lab.apply(onDb())).changes).toEqual(["protect its holder again"]);

  const [{ volid }] = volumesOf(lab);
  lab.stopWatching();
  const between = () => controls.addVm("pve2", 500, { scsi0: volid });
  expect((await lab.tryApply(onDb(), { ...destroying, between })).problems).toContain("is in use by VM 500");
  controls.deleteVm(500);
  await lab.apply(onDb(), destroying);
  expect([controls.volumes(), controls.vmids()]).toEqual([empty, [9000]]);
});

test("a volume or a holder that has vanished is never replaced by a blank one", async () => {
  const lab = await volumeLab();
  const alone = stackOf({});
  await lab.apply(alone);
  const { description } = lab.controls.config(100);
  lab.controls.editConfig(100, { description: "mine now" });
  expect((await lab.tryApply(onDb())).problems).toContain("has lost the record");
  lab.controls.editConfig(100, { description: description.replace("vm-100-", "vm-9000-") });
  expect((await lab.tryApply(alone, { mode: "destroy" })).problems).toContain("not filed under VM 100");
  lab.controls.editConfig(100, { description });

  const path = `/nodes/pve1/storage/ceph/content/${volumesOf(lab)[0].volid}`;
  await lab.bed.api.erase({ permit: { demand() {} }, things: [path] }, "DELETE", path);
  expect((await lab.tryApply(alone)).problems).toContain("is missing, and is never replaced");
  expect(volumesOf(lab)).toEqual([]);

  lab.controls.editConfig(100, {}, ["protection"]);
  lab.controls.deleteVm(100);
  expect(await lab.refusal(alone)).toContain("--allow recreate");
  await lab.apply(alone, { allow: ["recreate"] });
  expect(volumesOf(lab)).toHaveLength(1);
});

test("a copy that a restore has put in its place is neither swapped out nor erased", async () => {
  const lab = await volumeLab();
  await lab.apply(onDb(ON_CEPH, { power: "stopped" }));
  lab.controls.backupAndRestore(idOf(lab, "db"));
  expect((await lab.tryApply(onDb())).problems).toContain("a copy of its own");
  expect(await lab.refusal(onDb(), { mode: "destroy" })).toContain("a copy of its own");
});

test("a holder is no VM to adopt or import, and another stack has its own under the same key", async () => {
  const lab = await volumeLab();
  await lab.apply(stackOf({}));
  const other = new Lab(lab.bed, memoryLock(), { owner: "other" });
  expect((await other.tryApply({ thief: { adopt: true, vmid: 100 } })).problems).toContain(
    'only holds the Volume "data"',
  );
  const selection = { vms: ["100"], tags: [], pools: [], folders: [], all: false };
  const imported = await other.withRun({}, (_run, driver) => importVms(driver, { selection }));
  expect(imported).toMatchObject({ vms: [], diagnostics: [{ code: "holds-volume" }] });

  await other.apply(stackOf({}));
  await other.apply(stackOf({}), { mode: "destroy" });
  const before = volumesOf(lab);
  const adopting = onDb({ ...ON_CEPH, adopt: true });
  expect(await other.refusal(adopting)).toContain("--allow takeover");
  await other.apply(adopting, { allow: ["takeover"] });
  expect([volumesOf(lab), usersOf(lab)]).toEqual([before, ["db"]]);
});

test("its record finds it without the lock, and a lock that never knew it cannot erase it", async () => {
  const lab = await volumeLab();
  await lab.apply(onDb());
  const before = volumesOf(lab);
  lab.controls.editConfig(100, { name: "renamed" });
  const stale = lab.lock;
  lab.lock = memoryLock();
  expect((await lab.apply(onDb(), { allow: ["takeover"] })).changes).toEqual([]);
  lab.controls.editConfig(100, { name: "slotwise-volume-data" });
  expect(volumesOf(lab)).toEqual(before);

  await lab.apply(onDb(), { mode: "destroy" });
  await lab.apply(stackOf({}));
  lab.lock = stale;
  expect(await lab.refusal(stackOf({}), { mode: "destroy" })).toContain("not the one that the lock knows");
});

test("mistakes are refused before any write", async () => {
  const lab = await volumeLab();
  const withDisk = (disk) => (pve) =>
    new Vm(pve, "db", { disks: [{ name: "data", volume: new Volume(pve, "data", ON_CEPH), ...disk }] });
  const cases = [
    [onDb({ storage: "ceph" }), "This is required"],
    [onDb({ size: 10 }), "has no unit"],
    [onDb({ size: "1G", storage: "nope" }), 'has no storage "nope"'],
    [onDb({ size: "1G", node: "pve9" }), 'no node "pve9"'],
    [onDb({ ...ON_CEPH, format: "qcow2" }), "holds only raw"],
    [onDb({ ...ON_CEPH, size: "900T" }), "free space"],
    [onDb(ON_CEPH, { proxmox: { isTemplate: true } }), "A template cannot have a Volume"],
    [stackOf({ a: { has: ["data"] }, b: { has: ["data"] } }), 'The Volume "data" is also used by'],
    [stackOf({ a: { has: { x: "data", y: "data" } } }), "another of its own devices"],
    [withDisk({ size: "1G" }), "takes no size"],
    [withDisk({ volume: "ceph:vm-1-disk-0" }), "is not a Volume of this cluster"],
  ];
  for (const [stack, words] of cases) await expect(async () => lab.tryApply(stack)).rejects.toThrow(words);
  expect(lab.bed.writes()).toEqual([]);
});

test("a plan names the privileges that it lacks", async () => {
  const lab = await volumeLab();
  const onVms = [
    "Allocate",
    "Audit",
    "PowerMgmt",
    "Config.Options",
    "Config.Disk",
    "Config.Network",
    "Config.HWType",
    "Config.CPU",
    "Config.Memory",
  ];
  const all = [...onVms.map((each) => `VM.${each}`), "Datastore.Audit", "Datastore.AllocateSpace", "SDN.Use"];
  const login = (name, privileges) =>
    (lab.env.PROXMOX_VE_API_TOKEN = lab.controls.addToken(name, { "/": privileges }));
  login(
    "blind",
    all.filter((each) => each !== "VM.Config.Disk"),
  );
  expect(await lab.refusal(stackOf({}))).toContain("lacks VM.Config.Disk on /vms/100");
  login("usual", all);
  await lab.apply(onDb());
  expect(await lab.refusal(onDb(), { mode: "destroy" })).toContain(
    "lacks Datastore.Allocate on /storage/ceph",
  );
});

test("a plan with no changes costs one request for each holder", async () => {
  const costOf = async (count) => {
    const lab = await volumeLab();
    const stack = stackOf(
      {},
      Object.fromEntries(Array.from({ length: count }, (_, index) => [`v${index}`, ON_CEPH])),
    );
    await lab.apply(stack);
    const before = lab.controls.requests.length;
    await lab.plan(stack);
    return lab.controls.requests.length - before;
  };
  // Besides them: two listings of the cluster, and one of the storage.
  expect([await costOf(1), await costOf(4)]).toEqual([4, 7]);
});

test("a blank disk that takes the name of one which another VM loses gets a hint", async () => {
  const lab = await volumeLab();
  const disks = [{ name: "data", size: "1G" }];
  await lab.apply({ old: { disks } });
  for (const stack of [{ next: { disks } }, { old: {}, next: { disks } }])
    expect(textOf(await lab.plan(stack), "note")).toContain("declare a Volume");
  expect(textOf(await lab.plan({ old: { disks }, next: { disks } }), "note")).toBe("");
});

test.each([
  [VsphereCluster, {}, "only Proxmox has"],
  [ProxmoxCluster, { terraform: "telmate" }, "writes only VMs"],
])("another platform or route refuses a Volume and a file", (Cluster, props, words) => {
  const app = Testing.app();
  useLock(app, memoryLock());
  const stack = new TerraformStack(app, "lab");
  const cluster = new Cluster(stack, "c", { defaults: { node: "n", storage: "s" }, ...props });
  const volume = new Volume(cluster, "data", ON_CEPH);
  const iso = new IsoImage(cluster, "tools", { file: "t.iso" });
  new Vm(cluster, "db", { disks: [{ name: "data", volume }], cdroms: [{ name: "cd", iso }] });
  expect(() => Testing.synth(stack, true)).toThrow(
    new RegExp(`c/tools.*${words}[^]*c/data.*${words}|c/data.*${words}[^]*c/tools.*${words}`),
  );
  expect(collect(app).clusters).toHaveLength(1);
});

test("slotwise/testing shows it, and counts it as data loss", async () => {
  const simulation = await simulate();
  onTestFinished(() => simulation.close());
  const declare = (app) => {
    const pve = new ProxmoxCluster(new TerraformStack(app, "lab"), "pve");
    return new Vm(pve, "db", { disks: [{ name: "data", volume: new Volume(pve, "data", ON_CEPH) }] });
  };
  expect(specOf(declare(new App())).disks).toMatchObject([{ volume: { key: "data" } }]);
  const { text } = await simulation.apply(declare);
  expect(text).toContain("make a volume of 10G on ceph");
  expect(simulation.vm("db").disks.data).toMatchObject({ storage: "ceph", sizeBytes: 10 * GiB });
  expect((await simulation.destroy(declare)).text).toContain("Data loss: 1 volume (10G)");
});

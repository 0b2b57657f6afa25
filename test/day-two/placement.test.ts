import { VmFleet } from "slotwise";
import { expect, test } from "vitest";
import { textOf } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { actionsOf, applyVm, debian, idsOf, injectFault, NODES, volumeAt, writesDuring } from "./support";

const inHa = (props = {}) => debian({ bootDisk: { storage: "ceph" }, proxmox: { ha: true }, ...props });

const haResources = (lab) => lab.bed.get("/cluster/ha/resources");

test("a VM migrates live with all its disks, and is then addressed on its new node", async () => {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  const data = (size) => ({ name: "data", size });
  const old = { name: "old", size: "1G" };
  const { id } = await applyVm(lab, debian({ disks: [data("1G"), old] }));
  const marks = () => ["scsi0", "scsi1", "scsi2"].map((slot) => volumeAt(lab.bed, id, slot).mark);
  const before = marks();
  await applyVm(lab, debian({ disks: [data("1G")] }));

  const writes = await writesDuring(lab.bed, () =>
    applyVm(lab, debian({ node: "pve2", disks: [data("2G")] })),
  );
  expect(writes.map(({ path }) => path).filter((path) => !path.endsWith("/config"))).toEqual([
    `/nodes/pve1/qemu/${id}/migrate`,
    `/nodes/pve2/qemu/${id}/resize`,
  ]);
  await applyVm(lab, debian({ node: "pve2", disks: [data("2G"), old] }));
  expect(marks()).toEqual(before);
  expect(controls.startCount(id)).toBe(1);
});

test("a migration takes disks to another storage where the new node lacks theirs", async () => {
  const lab = await simulatorLab();
  lab.bed.controls.setStorage("tank", { type: "zfspool", nodes: ["pve1"] });
  await applyVm(lab, debian({ disks: [{ name: "data", size: "1G", storage: "tank" }] }));
  const { config } = await applyVm(
    lab,
    debian({ node: "pve2", disks: [{ name: "data", size: "1G", storage: "local-lvm" }] }),
  );
  expect(config.scsi1).toMatch(/^local-lvm:/);
});

test("a VM with a mapped device migrates only with a restart", async () => {
  const lab = await simulatorLab();
  const on = (node) => debian({ node, proxmox: { pci: [{ mapping: "gpu" }] } });
  const { id } = await applyVm(lab, on("pve1"));
  expect((await applyVm(lab, on("pve2"))).next.resources[0].waiting).toEqual(["migrate pve1 → pve2"]);
  await applyVm(lab, on("pve2"), { allow: ["restart"] });
  expect([lab.bed.controls.nodeOf(id), lab.bed.controls.isRunning(id)]).toEqual(["pve2", true]);
});

test.each([
  [
    "a local ISO",
    (controls, id) => controls.editConfig(id, { ide2: "local:iso/win11.iso,media=cdrom" }),
    "Eject it first",
  ],
  ["a foreign local volume", (controls, id) => controls.attachCsiVolume(id), "is not the VM's to move"],
  ["a snapshot of local disks", (controls, id) => controls.snapshot(id), "has snapshots"],
  [
    "a raw PCI device",
    (controls, id) => controls.editConfig(id, { hostpci0: "0000:01:00" }),
    "hostpci0 is given by its address",
  ],
  [
    "a bridge that the new node lacks",
    (controls, id) => controls.editConfig(id, { net1: "virtio,bridge=vmbr7" }),
    'pve2 has no bridge "vmbr7"',
  ],
])("%s refuses a migration at plan", async (_, prepare, message) => {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  const { id } = await applyVm(lab, debian({ power: "stopped" }));
  prepare(controls, id);
  if (message === "has snapshots") controls.setRunning(id, true);
  expect(await lab.refusal({ db: debian({ node: "pve2" }) })).toContain(message);
});

test.each([false, true])("a migration that fails says why, with ha: %s", async (ha) => {
  const lab = await simulatorLab();
  const { id } = await applyVm(lab, inHa({ proxmox: { ha } }));
  injectFault(lab.bed, /migrate$/, () => void lab.bed.controls.attachCsiVolume(id));
  const { problems } = await lab.tryApply({ db: inHa({ node: "pve2", proxmox: { ha } }) });
  expect(problems).toMatch(/migration aborted.*owned by other VM/);
});

test("a move by HA is no change on an allowed node, and is undone on any other", async () => {
  const lab = await simulatorLab();
  const { id } = await applyVm(lab, inHa());
  lab.bed.controls.haMove(id, "pve3");
  expect(await lab.changes({ db: inHa() })).toEqual([]);
  expect(await lab.changes({ db: inHa({ node: ["pve1", "pve3"] }) })).toEqual([]);
  expect(await lab.changes({ db: inHa({ node: ["pve1", "pve2"] }) })).toEqual(["migrate pve3 → pve1"]);
});

test("an HA migration is waited for, beyond the task that only files it", async () => {
  const lab = await simulatorLab({ timeScale: 0.03, haRoundMs: 1 });
  const { id } = await applyVm(lab, inHa());
  const writes = await writesDuring(lab.bed, () => applyVm(lab, inHa({ node: "pve2", tags: ["moved"] })));
  expect(lab.bed.controls.nodeOf(id)).toBe("pve2");
  expect(writes.filter(({ path }) => path.endsWith("/migrate"))).toHaveLength(1);
});

test("a VM that HA moves between plan and apply is followed", async () => {
  const lab = await simulatorLab();
  const { id } = await applyVm(lab, inHa());
  const { config } = await applyVm(lab, inHa({ disks: [{ name: "data", size: "1G", storage: "ceph" }] }), {
    between: () => lab.bed.controls.haMove(id, "pve2"),
  });
  expect([config.scsi1, lab.bed.controls.nodeOf(id)]).toEqual([expect.stringMatching(/^ceph:/), "pve2"]);
});

test.each([9, 8] as const)(
  "on Proxmox VE %i, HA membership comes, changes and goes without a restart",
  async (version) => {
    const lab = await simulatorLab({ version });
    const resourcesWith = async (ha) => {
      await applyVm(lab, inHa({ proxmox: { ha } }));
      return haResources(lab);
    };
    expect(await resourcesWith({ maxRestart: 0 })).toMatchObject([{ state: "started", max_restart: 0 }]);
    const [changed] = await resourcesWith({ maxRelocate: 2 });
    expect([changed.max_restart, changed.max_relocate]).toEqual([undefined, 2]);
    expect(await resourcesWith(undefined)).toEqual([]);
    await lab.bed.controls.waitForTasks();
    expect(lab.bed.controls.startCount(100)).toBe(1);
  },
);

test("HA that someone else has set up is left alone, and HA on local disks gets a warning", async () => {
  const lab = await simulatorLab();
  const { id } = await applyVm(lab, debian());
  expect(textOf(await lab.plan({ db: debian({ proxmox: { ha: true } }) }), "warning")).toContain(
    'local storage "local-lvm"',
  );
  await lab.bed.api.write("POST", "/cluster/ha/resources", { sid: `vm:${id}` });
  await applyVm(lab, debian({ tags: ["db"] }));
  expect(await haResources(lab)).toHaveLength(1);
});

test("a VM joins, changes and leaves pools, which are made when needed and never removed", async () => {
  const lab = await simulatorLab();
  const poolWith = async (pool) => {
    await applyVm(lab, debian({ proxmox: { pool } }));
    return (await lab.bed.get("/cluster/resources", { type: "vm" })).find(({ vmid }) => vmid === 100).pool;
  };
  expect(textOf(await lab.plan({ db: debian({ proxmox: { pool: "a" } }) }), "note")).toContain(
    '"a" does not exist yet',
  );
  expect([await poolWith("a"), await poolWith("b"), await poolWith(undefined)]).toEqual([
    "a",
    "b",
    undefined,
  ]);
  expect(await lab.bed.get("/pools")).toHaveLength(2);
});

test("with a node down, its VMs are unknown and the rest goes ahead", async () => {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  const fleet =
    (count, omit = []) =>
    (pve) =>
      new VmFleet(pve, "web", { count, omit, nodes: NODES, vm: debian() });
  const ids = idsOf((await lab.apply(fleet(3))).next);
  controls.setNodeOnline("pve3", false);

  const { plan, problems } = await lab.tryApply(fleet(5));
  expect(actionsOf(plan)).toEqual({ "web-2": "blocked", "web-3": "create", "web-4": "create" });
  expect(problems).toMatch(/^lab\/pve\/web\S*2: Its state is unknown.*node pve3 is down.*$/);
  expect(actionsOf(await lab.plan(fleet(5, [2])))).toEqual({ "web-2": "blocked" });

  controls.setNodeOnline("pve3", true);
  const { changes, next } = await lab.apply(fleet(5));
  expect(changes).toEqual([]);
  expect(idsOf(next)).toMatchObject(ids);
});

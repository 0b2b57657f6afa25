import { CloudImage, Vm, VmFleet } from "slotwise";
import { expect, test } from "vitest";
import { GiB } from "../../lib/spec/size";
import { textOf } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { applyVm, debian, idsOf, injectFault, NODES, volumeAt } from "./support";

const OFFLINE_IMAGE = { url: "https://images.example.com/os.img" };

/** A template and three clones of it, one on each node. */
const golden =
  (templateProps, cloneProps = {}) =>
  (pve) => {
    const image = new CloudImage(pve, "os", OFFLINE_IMAGE);
    const template = new Vm(pve, "base", {
      image,
      cores: 3,
      proxmox: { isTemplate: true },
      ...templateProps,
    });
    new VmFleet(pve, "web", { count: 3, nodes: NODES, vm: { template, ...cloneProps } });
  };

test("a template that the same apply makes on one node's storage serves every node", async () => {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  const { next } = await lab.apply(
    golden({ bootDisk: { size: "2G" } }, { bootDisk: { size: "5G" }, cloudInit: { user: "ops" } }),
  );
  const { base, ...members } = idsOf(next);
  expect([controls.config(base).template, controls.startCount(base)]).toEqual(["1", 0]);
  expect(Object.values(members).map((id) => controls.nodeOf(id))).toEqual(NODES);
  const serials = new Set();
  for (const id of Object.values(members)) {
    expect(controls.config(id)).toMatchObject({ cores: "3", ciuser: "ops" });
    expect(volumeAt(lab.bed, id, "scsi0")).toMatchObject({
      origin: volumeAt(lab.bed, base, "scsi0").mark,
      size: 5 * GiB,
    });
    serials.add(/serial=\w+/.exec(controls.config(id).scsi0)[0]);
  }
  expect(serials.size).toBe(3);
});

test("a clone gives an address to the NIC of a template that the same apply makes", async () => {
  const lab = await simulatorLab();
  const { next } = await lab.apply(golden({}, { nics: [{ name: "lan", ipv4: "dhcp", vlan: 20 }] }));
  expect(lab.bed.controls.config(idsOf(next)["web-0"]).net0).toMatch(/bridge=vmbr0,tag=20$/);
});

test("without a default storage, a clone's TPM goes beside the disk of a template that is yet to be made", async () => {
  const lab = await simulatorLab();
  lab.clusterProps = { defaults: { node: "pve1", network: "vmbr0" } };
  const { next } = await lab.apply(golden({ bootDisk: { storage: "ceph" } }, { tpm: true }));
  expect(lab.bed.controls.config(idsOf(next)["web-0"]).tpmstate0).toMatch(/^ceph:/);
});

test("a template can be a clone of another", async () => {
  const lab = await simulatorLab();
  const { config, changes } = await applyVm(lab, debian({ proxmox: { isTemplate: true } }));
  expect(changes).toContain("template: unset → 1");
  expect(config.template).toBe("1");
});

test("an adopted VM keeps its disks when it becomes a template, which renames their volumes", async () => {
  const lab = await simulatorLab();
  lab.bed.controls.addVm("pve1", 200, { name: "db", scsi0: "local-lvm:1" });
  const adopted = { adopt: true, bootDisk: { slot: "scsi0" }, proxmox: { isTemplate: true } };
  expect((await applyVm(lab, adopted)).config.scsi0).toContain("base-200-disk-0");
  await lab.apply({});
});

test("linked clones of a shared template go to every node, and are destroyed before it", async () => {
  const lab = await simulatorLab();
  const stack = golden({ bootDisk: { storage: "ceph" } }, { clone: "linked" });
  const { base, ...members } = idsOf((await lab.apply(stack)).next);
  for (const id of Object.values(members))
    expect(lab.bed.controls.config(id).scsi0).toMatch(new RegExp(`^ceph:base-${base}-disk-\\d+/vm-${id}-`));
  expect(lab.bed.writes().filter(({ path }) => path.endsWith("/migrate"))).toEqual([]);
  await lab.apply(stack, { mode: "destroy" });
  expect(await lab.bed.volumes("ceph")).toEqual([]);
});

test("a linked clone of a local template is made beside it, and refused elsewhere", async () => {
  const lab = await simulatorLab();
  expect(await lab.refusal({ db: debian({ clone: "linked", node: "pve2" }) })).toContain('Use clone: "full"');
  await applyVm(lab, debian({ clone: "linked" }));
  expect(lab.bed.writes().find(({ path }) => path.endsWith("/clone")).params.full).toBe("0");
});

test("a clone reaches a storage that its template's node does not have", async () => {
  const lab = await simulatorLab();
  lab.bed.controls.setStorage("tank", { type: "lvmthin", nodes: ["pve2"] });
  const { config } = await applyVm(lab, debian({ node: "pve2", bootDisk: { storage: "tank" } }));
  expect([config.scsi0, config.ide2]).toEqual([
    expect.stringMatching(/^tank:/),
    expect.stringMatching(/^tank:/),
  ]);
});

test("a clone keeps its template's q35, UEFI and CPU, and gets the cloud-init drive that it lacks", async () => {
  const lab = await simulatorLab();
  const inherited = { machine: "q35", bios: "ovmf", cpu: "host" };
  lab.bed.controls.addVm("pve1", 9001, {
    name: "uefi",
    template: 1,
    virtio0: "local-lvm:2",
    efidisk0: "local-lvm:1,efitype=4m",
    ...inherited,
  });
  const { config } = await applyVm(lab, { template: "uefi", node: "pve3", cloudInit: { user: "ops" } });
  expect(config).toMatchObject({
    ...inherited,
    efidisk0: expect.stringContaining("efitype=4m"),
    scsi30: expect.stringContaining("cloudinit"),
  });
});

const database = (props = {}) =>
  debian({ bootDisk: { size: "8G" }, disks: [{ name: "data", size: "1G" }], ...props });

/** A database VM, and a newer template on pve1 that is as awkward as templates come. */
async function dueForRebuild(node, storage = "local-lvm") {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  const { id, config } = await applyVm(lab, database({ node }));
  const awkward = {
    protection: 1,
    onboot: 1,
    ide0: "local:iso/debian-12.iso,media=cdrom",
    ide2: `${storage}:cloudinit`,
  };
  controls.addVm("pve1", 9001, { name: "debian-13", template: 1, scsi0: `${storage}:4`, ...awkward });
  const data = volumeAt(lab.bed, id, "scsi1");
  const volumeCount = controls.volumes().length;
  const expectRebuilt = () => {
    const { scsi0: _disk, description: _record, ...rest } = config;
    expect(controls.config(id)).toMatchObject(rest);
    expect(volumeAt(lab.bed, id, "scsi0").size).toBe(8 * GiB);
    expect(controls.config(id).description).toContain("template debian-13");
    expect(volumeAt(lab.bed, id, "scsi1")).toEqual(data);
    expect([controls.nodeOf(id), controls.isRunning(id)]).toEqual([node, true]);
    expect([controls.vmids(), controls.volumes().length]).toEqual([[id, 9000, 9001], volumeCount]);
  };
  return { lab, id, expectRebuilt, stack: { db: database({ node, template: "debian-13" }) } };
}

test("a rebuild from a template swaps the boot disk, and keeps everything else", async () => {
  const { lab, id, stack, expectRebuilt } = await dueForRebuild("pve1");
  expect(await lab.changes(stack)).toEqual([]);
  await lab.apply(stack, { rebuild: ["db"] });
  expectRebuilt();
  expect(volumeAt(lab.bed, id, "scsi0").origin).toBe(volumeAt(lab.bed, 9001, "scsi0").mark);
});

test.each(["local-lvm", "ceph"])(
  "a rebuild takes a template on another node's %s through a courier",
  async (storage) => {
    const { lab, id, stack, expectRebuilt } = await dueForRebuild("pve2", storage);
    let carried;
    injectFault(lab.bed, /shutdown$/, () => {
      const courier = lab.bed.controls.vmids().find((each) => each !== id && each < 9000);
      carried = { node: lab.bed.controls.nodeOf(courier), disk: volumeAt(lab.bed, courier, "scsi0") };
    });
    const { plan } = await lab.apply(stack, { rebuild: ["db"] });
    expect(textOf(plan, "note")).toContain("a clone brings the disk over");
    expectRebuilt();
    expect(carried).toMatchObject({ node: "pve2", disk: { origin: volumeAt(lab.bed, 9001, "scsi0").mark } });
    expect(volumeAt(lab.bed, id, "scsi0").origin).toBe(carried.disk.mark);
  },
);

/** The run gets no further than its `last` write. Returns whether it had more to do. */
async function cutOffAfter(lab, last, stack) {
  let writes = 0;
  const restore = lab.bed.controls.intercept(({ method }) =>
    method !== "GET" && ++writes > last ? { type: "refuse", status: 500, message: "cut off" } : undefined,
  );
  await lab.tryApply(stack, { rebuild: ["db"] });
  restore();
  return writes > last;
}

test("a rebuild through a courier can be cut off after any write, and leaves none behind", async () => {
  let last = 1;
  for (let isCutOff = true; isCutOff; last++) {
    const { lab, stack, expectRebuilt } = await dueForRebuild("pve2");
    isCutOff = await cutOffAfter(lab, last, stack);
    if (isCutOff) await lab.apply(stack, { rebuild: ["db"] });
    expectRebuilt();
  }
  expect(last).toBeGreaterThan(10);
});

test.each(["apply", "destroy"] as const)(
  "the courier of a rebuild that is given up goes with the next %s",
  async (mode) => {
    const { lab, id, stack } = await dueForRebuild("pve2");
    await cutOffAfter(lab, 2, stack);
    expect(lab.bed.controls.vmids()).toHaveLength(4);
    await lab.apply(stack, { mode });
    expect(lab.bed.controls.vmids()).toEqual([...(mode === "apply" ? [id] : []), 9000, 9001]);
  },
);

test("someone's VM at the courier's vmid is left alone", async () => {
  const { lab, id, stack } = await dueForRebuild("pve2");
  await cutOffAfter(lab, 1, stack);
  lab.bed.controls.addVm("pve1", id + 1, { name: "theirs" });
  expect(lab.bed.controls.config(id).description).toContain(`"courier":"${id + 1}"`);
  await lab.apply(stack);
  expect(lab.bed.controls.config(id + 1).name).toBe("theirs");
});

test("a courier is needed because Proxmox imports no disk of a VM on another node, even a shared one", async () => {
  const { lab, id } = await dueForRebuild("pve2", "ceph");
  const scsi5 = `ceph:0,import-from=${volumeAt(lab.bed, 9001, "scsi0").volid}`;
  await expect(lab.bed.edit(String(id), { scsi5 })).rejects.toThrow("owner VM 9001 not on local node");
});

test("a linked clone on local file storage is refused a migration", async () => {
  const lab = await simulatorLab();
  lab.bed.controls.addVm("pve1", 9001, { name: "on-files", template: 1, scsi0: "local:1" });
  const linked = { template: "on-files", clone: "linked" };
  await applyVm(lab, linked);
  expect(await lab.refusal({ db: { ...linked, node: "pve2" } })).toContain("(scsi0) is a linked clone");
});

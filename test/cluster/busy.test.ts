import { VmFleet } from "slotwise";
import { describe, expect, test, vi } from "vitest";
import { actionsOf, applyVm, debian, injectFault } from "../day-two/support";
import { leakedVolumes } from "../faults/audit";
import { disk, labWith, STORAGES } from "./support";

const onCeph = debian({ bootDisk: { storage: "ceph" } });
const statusesOf = ({ resources }) => Object.fromEntries(resources.map(({ key, status }) => [key, status]));

describe("Ceph's one lock", () => {
  test("is not crowded by six destroys on three nodes", async () => {
    const lab = await labWith({}, { storageLockMs: 25, storageLockTimeoutMs: 120 });
    await lab.apply(
      (cluster) => new VmFleet(cluster, "web", { count: 6, nodes: ["pve1", "pve2", "pve3"], vm: onCeph }),
    );
    const { result } = await lab.tryApply({}, { mode: "destroy" });
    expect(result.resources.flatMap(({ warnings }) => warnings)).toEqual([]);
    expect(
      lab.bed.writes().filter(({ method, path }) => method === "DELETE" && path.includes("/content")),
    ).toEqual([]);
    expect(await lab.bed.volumes("ceph")).toEqual([]);
  });

  async function destroyWhileLocked(lab, release) {
    await applyVm(lab, onCeph);
    const unlock = lab.controls.holdStorageLock("ceph");
    lab.controls.intercept(({ method, path }) => {
      if (method === "DELETE" && path.includes("/content")) release(unlock);
    });
    return lab.tryApply({}, { mode: "destroy" });
  }

  test("that someone else holds during a destroy leaves no volume", async () => {
    const lab = await labWith({}, { storageLockTimeoutMs: 1 });
    await destroyWhileLocked(lab, (unlock) => unlock());
    expect(await lab.bed.volumes("ceph")).toEqual([]);
  });

  test("that stays held is told of, with the volumes that are left", async () => {
    const lab = await labWith({}, { storageLockTimeoutMs: 1 });
    const { result } = await destroyWhileLocked(lab, () => undefined);
    expect(result.resources[0].warnings.join()).toContain("pvesm free ceph:vm-100-cloudinit");
  });

  test("has left a cloud-init volume, whose vmid a clone skips or is refused", async () => {
    const lab = await labWith({});
    await lab.bed.api.write("POST", "/nodes/pve1/storage/ceph/content", {
      vmid: 100,
      filename: "vm-100-cloudinit",
      size: "4M",
    });
    expect(await lab.refusal({ db: { ...onCeph, vmid: 100 } })).toContain(
      "has left ceph:vm-100-cloudinit behind",
    );
    expect((await applyVm(lab, onCeph)).id).toBe(101);
  });
});

test.each(["directory", "thin", "rbd"])(
  "a listing of %s that fails for a while is asked for again",
  async (kind) => {
    const lab = await labWith({ it: STORAGES[kind] });
    await applyVm(lab, { disks: [disk("it")] });
    await applyVm(lab, { disks: [] });
    lab.controls.disturbListings("it", 4);
    expect(actionsOf(await lab.plan({ db: { disks: [] } }))).toEqual({});
  },
);

test("a plan lists only a VM's own files, and no storage that holds only backups", async () => {
  const lab = await labWith({ it: STORAGES.directory, pbs: { type: "dir", content: ["backup"] } });
  await applyVm(lab, { disks: [disk("it")] });
  await applyVm(lab, { disks: [] });
  const listings = lab.controls.requests.filter(
    ({ method, path }) => method === "GET" && /\/(?:content|storage)$/.test(path),
  );
  expect(listings.filter(({ params }) => !params.vmid && params.content !== "images,iso,import")).toEqual([]);
  expect(await lab.refusal({ db: { disks: [disk("pbs")] } })).toContain(
    'does not take the content type "images"',
  );
});

test("a ZFS allocation that passes its limit is looked at again, and not made twice", async () => {
  const lab = await labWith({ tank: STORAGES.zfs });
  lab.controls.slowDownZfs("tank");
  await applyVm(lab, { disks: [disk("tank")] });
  expect(await lab.bed.volumes("tank")).toHaveLength(1);
  expect(leakedVolumes(lab.controls)).toEqual([]);
});

test("a lock that stays is not answered with advice to run again", async () => {
  const lab = await labWith({});
  lab.controls.setLock((await applyVm(lab, {})).id, "backup");
  const { problems } = await lab.tryApply({ db: { cores: 3 } });
  expect(problems).toContain("qm unlock");
  expect(problems).not.toMatch(/again/i);
});

describe("a dead node", () => {
  const asked = (lab, from) =>
    lab.controls.requests.slice(from).filter(({ path }) => path.startsWith("/nodes/pve3/"));

  test("holds up only a VM that HA has recovered from it, and one that is to be made there, and is not asked", async () => {
    const lab = await labWith({});
    const recovered = { node: "pve3", disks: [disk("ceph")], proxmox: { ha: true } };
    const { id } = await applyVm(lab, recovered);
    await vi.waitFor(() => expect(lab.controls.haState(id)).toBe("started"));
    lab.controls.crashNode("pve3");
    await vi.waitFor(() => expect(lab.controls.nodeOf(id)).not.toBe("pve3"), 10_000);
    const from = lab.controls.requests.length;
    const { result, problems } = await lab.tryApply({ db: recovered, late: { node: "pve3" }, web: debian() });
    expect(statusesOf(result)).toEqual({ db: "skipped", late: "skipped", web: "done" });
    expect(problems).toContain("Node pve3 is down, so the VM waits on pve");
    expect(asked(lab, from)).toEqual([]);
  });

  test("holds up only the clones of a template that is on it", async () => {
    const lab = await labWith({});
    lab.controls.addVm("pve3", 9001, { name: "gold", template: 1, scsi0: "local-lvm:1" });
    lab.controls.setNodeOnline("pve3", false);
    const { result } = await lab.tryApply({ db: { template: "gold" }, web: debian() });
    expect(statusesOf(result)).toEqual({ db: "skipped", web: "done" });
  });

  test("that is not yet missed costs a few requests, however many VMs it has", async () => {
    const lab = await labWith({});
    const fleet = (cluster) =>
      new VmFleet(cluster, "web", { count: 40, vm: { node: "pve3", power: "stopped" } });
    await lab.apply(fleet);
    injectFault(
      lab.bed,
      /^GET \/nodes\/pve3\//,
      { type: "refuse", status: 595, message: "No route to host" },
      Infinity,
    );
    const from = lab.controls.requests.length;
    Object.assign(lab.bed, { pace: 0.2 });
    expect(new Set(Object.values(actionsOf(await lab.plan(fleet))))).toEqual(new Set(["blocked"]));
    expect(asked(lab, from).length).toBeLessThan(50);
  });
});

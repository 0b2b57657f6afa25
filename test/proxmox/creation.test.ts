import { expect, test, vi } from "vitest";
import { Vmids } from "../../lib/proxmox/vm/read/vmids";
import { dataByName, leakedVolumes, managedVms } from "../faults/audit";
import { Lab } from "../support/lab";
import { simulatorBed, simulatorLab } from "../support/proxmox-bed";

const disks = (...names: string[]) => names.map((name) => ({ name, size: "1G" }));
const BLANK = { bootDisk: { size: "1G" }, disks: disks("a", "b", "c"), nics: [{ name: "lan" }] };

const fleet = (count: number, props) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`vm-${index}`, props]));

/** At the real pace, which decides how many VMs share a listing. */
async function requestsOfApply(stack, taskMs = 0) {
  const bed = await simulatorBed({ taskMs });
  const lab = new Lab({ ...bed, pace: 1 });
  expect((await lab.tryApply(stack)).problems).toBe("");
  const paths = bed.controls.requests.map(({ path }) => path);
  expect(await lab.changes(stack)).toEqual([]);
  expect(managedVms(bed.controls).every(({ vmid }) => bed.controls.isRunning(vmid))).toBe(true);
  return paths;
}

const isEdit = ({ params }) => params.digest !== undefined;
const isListing = (path: string) => path === "/cluster/resources";

test.each([
  { name: "a boot disk and three more", props: BLANK },
  { name: "four data disks and the default NIC", props: { disks: disks("a", "b", "c", "d") } },
])("50 blank VMs with $name cost at most 15 requests each", async ({ props }) => {
  expect((await requestsOfApply(fleet(50, props))).length).toBeLessThanOrEqual(50 * 15);
});

test("a clone with four disks costs three more, for its template and its id", async () => {
  const paths = await requestsOfApply(fleet(50, { template: "debian-12", disks: disks("a", "b", "c", "d") }));
  expect(paths.length).toBeLessThanOrEqual(50 * 18);
});

test("a run does not wait for its own stubs, which a shared listing shows", async () => {
  const paths = await requestsOfApply(fleet(50, BLANK), 30);
  expect(paths.filter((path) => path.endsWith("/tasks"))).toEqual([]);
});

test("nothing is allocated until a listing after the create, and a write with a digest, rule a duplicate out", async () => {
  const lab = await simulatorLab();
  await lab.apply({ db: BLANK });
  const { requests } = lab.bed.controls;
  const order = [
    requests.findIndex(({ method, path }) => method === "POST" && path.endsWith("/qemu")),
    requests.findLastIndex(({ path }, index) => isListing(path) && !requests.slice(0, index).some(isEdit)),
    requests.findIndex(isEdit),
    requests.findIndex(({ method, path }) => method === "POST" && path.endsWith("/content")),
  ];
  expect(order).toEqual(order.toSorted((a, b) => a - b));
  expect(order).not.toContain(-1);
});

test("a write that fails after staging the finished record is finished by the next run", async () => {
  const lab = await simulatorLab();
  const { controls, simulator } = lab.bed;
  const remove = controls.intercept(async ({ params }) => {
    if (!params.scsi2) return;
    const [volume] = params.scsi2.split(",");
    await fetch(`${simulator.endpoint}/api2/json/nodes/pve1/storage/local-lvm/content/${volume}`, {
      method: "DELETE",
      headers: { Authorization: `PVEAPIToken=${simulator.apiToken}` },
    });
  });
  expect((await lab.tryApply({ db: BLANK })).result.ok).toBe(false);
  remove();
  expect(controls.pending(100).description).not.toContain("creatingOn");

  await lab.apply({ db: BLANK });
  const [vm] = managedVms(controls);
  expect(Object.keys(dataByName(controls, vm)).toSorted()).toEqual(["a", "b", "boot", "c"]);
  expect(vm.config.boot).toBe("order=scsi0;net0");
  expect(leakedVolumes(controls)).toEqual([]);
});

test("a finished record that was staged ahead of the boot order does not come in with the next write", async () => {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  // Proxmox stages a write's keys in random order.
  const remove = controls.intercept(({ params: { description, scsi0, scsi2 } }) => {
    if (!scsi2) return undefined;
    remove();
    expect(() => controls.editConfig(100, { description, scsi0, scsi2: "local-lvm:vm-100-disk-9" })).toThrow(
      "vm-100-disk-9",
    );
    return { kind: "refuse", status: 500, message: "can't activate LV" };
  });
  await lab.apply({ db: BLANK });
  expect(controls.config(100).boot).toBe("order=scsi0;net0");
  expect(leakedVolumes(controls)).toEqual([]);
});

test("a new VM that someone starts before we do is still finished", async () => {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  const remove = controls.intercept(async ({ method, path }) => {
    if (method !== "POST" || !path.endsWith("/content")) return;
    remove();
    await lab.bed.api.write("POST", "/nodes/pve1/qemu/100/status/start");
  });
  expect((await lab.tryApply({ db: BLANK })).problems).toBe("");
  expect(Object.keys(dataByName(controls, managedVms(controls)[0]))).toHaveLength(4);
  expect(leakedVolumes(controls)).toEqual([]);
});

test("a rival run is noticed at an id whose VM of ours it has discarded", async () => {
  const keys = { 100: "web-1", 101: "web-2" };
  const read = async (id) => ({ id, record: { id, owner: "lab", key: keys[id], creatingOn: "pve1" } });
  const catalog = { listing: { guests: new Map(Object.keys(keys).map((id) => [id, { id }])) } };
  const vmids = new Vmids(undefined, catalog, { read }, { owner: "lab" });
  await vmids.claim("100", "web-2", async () => undefined);
  expect(await vmids.newcomersOf("web-1")).toEqual(["100"]);
});

test("a lost reply is not taken for a rival run, which would have every new VM read again and again", async () => {
  const read = vi.fn(async (id) => ({ id, record: { id, owner: "lab", key: "web", creatingOn: "pve1" } }));
  const catalog = { listing: { guests: new Map(["100", "101"].map((id) => [id, { id }])) } };
  const vmids = new Vmids(undefined, catalog, { read }, { owner: "lab" });
  await vmids.claim("100", "db", async () => undefined);
  await expect(vmids.claim("101", "web", () => Promise.reject(new Error("lost")))).rejects.toThrow("lost");
  await vmids.newcomersOf("web");
  expect(read.mock.calls).toEqual([["101"]]);
});

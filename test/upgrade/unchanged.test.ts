import { expect, test } from "vitest";
import { decodeRecord, encodeRecord } from "../../lib/kinds/guest/record-format";
import { connectedProject, fixture, LOCK, simulatedProject } from "./project";

test.each(["", " --frozen"])("plan and apply%s change neither the cluster nor the lock", async (flag) => {
  const { project, writes } = await connectedProject();
  expect(await project.succeeds(`plan main.ts --detailed-exitcode${flag}`)).toContain("No changes");
  expect(await project.succeeds(`apply main.ts --yes${flag}`)).toContain("No changes");
  expect(writes()).toEqual([]);
  expect(project.read(LOCK)).toBe(fixture(LOCK));
});

test("the plan has no remark, such as that a VM's image has changed", async () => {
  const { project } = await connectedProject();
  const { clusters, diagnostics } = await project.json("plan main.ts");
  expect(diagnostics).toEqual([]);
  expect(clusters).toMatchObject([{ diagnostics: [], strays: [] }]);
});

test.each(["0", "1"])("synth with SLOTWISE_FROZEN=%s leaves the lock as it is", async (SLOTWISE_FROZEN) => {
  const { project } = await connectedProject();
  await project.succeeds("synth main.ts", { SLOTWISE_FROZEN });
  expect(project.read(LOCK)).toBe(fixture(LOCK));
});

test("--simulate goes on in the world that it had", async () => {
  const project = simulatedProject();
  expect(await project.succeeds("apply main.ts --simulate --yes --frozen")).toContain("No changes");
  expect(project.read(`.slotwise/${LOCK}`)).toBe(fixture(LOCK));
  const { vms, volumes } = JSON.parse(fixture("simulator.json"));
  expect(JSON.parse(project.read(".slotwise/simulator.json"))).toMatchObject({ vms, volumes });
});

test("a new VM is made from the image that is already stored", async () => {
  const project = simulatedProject();
  const images = () =>
    JSON.parse(project.read(".slotwise/simulator.json")).volumes.filter(({ name }) => name.includes("noble"));
  const before = images();
  expect(before).toHaveLength(2);
  const printed = await project.succeeds("apply main.ts --simulate --yes --only from-noble", {
    EDITS: "more-images",
  });
  expect(printed).not.toContain("is fetched");
  expect(images()).toEqual(before);
});

test("a lost lock is rebuilt from the records", async () => {
  const { project, erased } = await connectedProject();
  project.write(LOCK, '{ "version": 1, "entries": [] }');
  await project.succeeds("apply main.ts --yes --allow takeover");
  await project.succeeds("plan main.ts --detailed-exitcode --frozen");
  const disksIn = (lock) =>
    JSON.parse(lock).entries.filter(({ kind, removed }) => kind === "disk" && !removed);
  expect(disksIn(project.read(LOCK))).toMatchObject(disksIn(fixture(LOCK)));
  expect(erased()).toEqual([]);
});

test("a vSphere record opens whole", () => {
  const text = fixture("vsphere/record.txt");
  const { record } = decodeRecord(text);
  expect(record.disks.map(({ name }) => name)).toEqual(["boot", "data", "removed", "wal"]);
  expect(encodeRecord(record)).toBe(text);
});

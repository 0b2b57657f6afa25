import { writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { Container, ContainerTemplate, IsoImage, Secret, Vm } from "slotwise";
import { expect, test } from "vitest";
import { memoryLock } from "../../lib/slots/lock-file";
import { applyWithFault, FAULTS } from "../faults/inject";
import { textOf } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { isoStack, localFile, nodesOf, ourFiles, serve, sha256 } from "./support";

const SHARED = {
  storages: [
    { id: "local", type: "dir", content: ["iso", "vztmpl"] },
    { id: "local-lvm", type: "lvmthin" },
    { id: "nas", type: "nfs", content: ["iso", "vztmpl"] },
  ],
};
const callsTo = (lab, ending) => lab.bed.writes().filter(({ path }) => path.endsWith(ending));
const template = (props) => (pve) => new ContainerTemplate(pve, "debian", props);

test("the node downloads it where its guests are, before them, and it follows them", async () => {
  const lab = await simulatorLab();
  const source = { url: `${await serve({ "/t.iso": "one" })}/t.iso`, sha256: sha256("one") };
  await lab.apply(isoStack(source, { a: { node: "pve2" } }));
  expect(nodesOf(lab)).toEqual(["pve2"]);
  const [{ volid }] = ourFiles(lab);
  expect(volid).toMatch(/^local:iso\/slotwise-[\da-f]{12}-tools-[\da-f]{12}\.iso$/);
  expect(Object.values(lab.bed.controls.config(100)).join()).toContain(volid);
  expect(callsTo(lab, "/upload")).toEqual([]);

  await lab.apply(isoStack(source, { a: { node: "pve2" }, b: { node: ["pve3", "pve1"] } }));
  expect(nodesOf(lab)).toEqual(["pve2", "pve3"]);
  const stack = isoStack(source, { a: { node: "pve2", proxmox: { ha: true } }, b: {} });
  await lab.apply(stack);
  expect(nodesOf(lab)).toEqual(["pve1", "pve2", "pve3"]);
  const outputs = await lab.withRun(stack, (run) => run.outputs());
  expect(outputs.get("iso-image").get("tools")).toEqual({
    volume: volid,
    storage: "local",
    nodes: nodesOf(lab),
  });
});

test("shared storage gets one copy, and a file stays on the storage that it has", async () => {
  const lab = await simulatorLab({ world: SHARED });
  const file = localFile("t.iso", "one");
  const vms = { a: { node: "pve2" }, b: { node: "pve3" } };
  await lab.apply(isoStack({ file }, vms));
  expect(ourFiles(lab).map(({ volid }) => volid.split(":")[0])).toEqual(["nas"]);
  await lab.apply(isoStack({ file, storage: "local" }, vms));
  await lab.apply(isoStack({ file, storage: "local" }, vms), { mode: "prune" });
  expect(await lab.changes(isoStack({ file }, vms))).toEqual([]);
  expect(nodesOf(lab)).toEqual(["pve2", "pve3"]);
});

test("a changed source is a new file, and the old one stays until a prune finds it unused", async () => {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  const file = localFile("t.iso", "one");
  const stack = isoStack({ file });
  await lab.apply(stack);
  const [old] = ourFiles(lab);
  controls.snapshot(100);
  writeFileSync(file, "two");
  await lab.apply(stack);
  expect(ourFiles(lab)).toHaveLength(2);

  const { plan } = await lab.apply(stack, { mode: "prune" });
  expect(textOf(plan, "note")).toMatch(/is kept.*snapshot/);
  controls.deleteSnapshot(100);
  const between = () => controls.addVm("pve1", 500, { ide2: `${old.volid},media=cdrom` });
  const { result } = await lab.apply(stack, { mode: "prune", between });
  expect(result.resources[0].warnings.join()).toContain("is kept");
  expect(ourFiles(lab)).toHaveLength(2);

  controls.deleteVm(500);
  await lab.apply(stack, { mode: "prune" });
  expect(ourFiles(lab).map(({ volid }) => controls.fileBytes("pve1", volid).toString())).toEqual(["two"]);
});

test.each([
  ["its drive is emptied", isoStack(undefined), {}],
  ["its drive goes", isoStack(undefined, { a: { cdroms: [] } }), {}],
  ["its VM goes", {}, {}],
  ["all is destroyed", undefined, { mode: "destroy" }],
])("it is deleted after its user when %s, and others' files stay", async (_, next, options) => {
  const lab = await simulatorLab();
  const before = lab.bed.controls.volumes();
  const stack = isoStack({ file: localFile("t.iso", "one") });
  await lab.apply(stack);
  await lab.apply(next ?? stack, options);
  expect(lab.bed.controls.volumes()).toEqual(before);
  expect(lab.lock.read("lab-pve").resources.has("tools")).toBe(false);
});

test("the lock remembers a file that is still in use, or on a node that is down", async () => {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  await lab.apply(isoStack({ file: localFile("t.iso", "one") }, { a: { node: "pve2" } }));
  controls.addVm("pve2", 500, { ide2: `${ourFiles(lab)[0].volid},media=cdrom` });
  await lab.apply({});
  controls.deleteVm(500);
  controls.setNodeOnline("pve2", false);
  await lab.apply({});
  expect(nodesOf(lab)).toEqual(["pve2"]);
  controls.setNodeOnline("pve2", true);
  await lab.apply({});
  expect(nodesOf(lab)).toEqual([]);
});

test("a rename keeps the file, and protection outlasts the prop", async () => {
  const lab = await simulatorLab();
  const file = localFile("d.tar.zst", "one");
  await lab.apply(template({ file, preventDestroy: true }));
  const before = ourFiles(lab);
  expect(before[0].volid).toMatch(/^local:vztmpl\/.*-debian-[\da-f]{12}\.tar\.zst$/);
  const renamed = (props) => (pve) => new ContainerTemplate(pve, "base", { file, ...props });
  await lab.apply(renamed({ formerly: "debian" }));
  await lab.apply(renamed());
  expect(ourFiles(lab)).toEqual(before);
  expect(await lab.refusal({})).toContain("preventDestroy");

  await lab.apply((pve) => [renamed({ preventDestroy: false })(pve), template({ file })(pve)]);
  expect(ourFiles(lab)).toHaveLength(2);
  await lab.apply({});
  expect(ourFiles(lab)).toEqual([]);
});

test("a container is made from its template, and a new source rebuilds it only when asked", async () => {
  const lab = await simulatorLab();
  const file = localFile("d.tar.zst", "one");
  const stack = (pve) => new Container(pve, "dns", { node: "pve3", template: template({ file })(pve) });
  const originOfRoot = () => lab.bed.controls.volumes().find(({ volid }) => volid.includes("-100-")).origin;
  await lab.apply(stack);
  expect(ourFiles(lab)).toMatchObject([{ node: "pve3", mark: originOfRoot() }]);
  writeFileSync(file, "two");
  const { next } = await lab.apply(stack);
  expect(textOf(next, "note")).toContain("--rebuild");
  await lab.apply(stack, { mode: "prune" });
  await lab.apply(stack, { rebuild: ["dns"] });
  expect(ourFiles(lab)).toMatchObject([{ node: "pve3", mark: originOfRoot() }]);
});

test("after the lock is lost, a takeover finds the file where it is", async () => {
  const lab = await simulatorLab();
  const file = localFile("t.iso", "one");
  await lab.apply(isoStack({ file }));
  const before = ourFiles(lab);
  lab.lock = memoryLock();
  expect((await lab.apply(isoStack({ file }), { allow: ["takeover"] })).changes).toEqual([]);
  expect(ourFiles(lab)).toEqual(before);
});

test("a new signature on a link is no new source", async () => {
  const lab = await simulatorLab();
  const url = `${await serve({ "/t.iso": "one" })}/t.iso?X-Amz-Signature=`;
  await lab.apply(isoStack({ url: `${url}first` }));
  expect(await lab.changes(isoStack({ url: `${url}second` }))).toEqual([]);
});

test.each([
  ["t.iso", "inside"],
  ["t.iso.gz", gzipSync("inside")],
])("the Secret URL of %s reaches neither the plan nor the node", async (name, body) => {
  const lab = await simulatorLab();
  lab.env.URL = `${await serve({ [`/hush-hush/${name}`]: body })}/hush-hush/${name}`;
  const { plan } = await lab.apply(isoStack({ url: Secret.fromEnv("URL") }));
  expect(JSON.stringify([plan, lab.bed.controls.requests, ourFiles(lab)])).not.toContain("hush");
  expect(lab.bed.controls.fileBytes("pve1", ourFiles(lab)[0].volid).toString()).toBe("inside");
});

test("a template whose name does not tell its packing is stored with gzip", async () => {
  const lab = await simulatorLab();
  const tar = Buffer.alloc(20_480);
  tar.write("ustar", 257);
  await lab.apply(template({ url: `${await serve({ "/latest": tar })}/latest` }));
  expect(ourFiles(lab)).toMatchObject([
    { volid: expect.stringMatching(/\.tar\.gz$/), size: gzipSync(tar).length },
  ]);
});

test("a simulation fetches nothing from another host", async () => {
  const lab = await simulatorLab();
  await lab.apply(template({ url: "https://files.invalid/d.tar.xz", sha256: sha256("any") }));
  expect(ourFiles(lab)).toHaveLength(1);
  expect(callsTo(lab, "/download-url")).toEqual([]);
});

test("a download with another checksum leaves nothing, and holds up its guests", async () => {
  const lab = await simulatorLab();
  const url = `${await serve({ "/t.iso": "one" })}/t.iso`;
  const { problems } = await lab.tryApply(isoStack({ url, sha256: sha256("two") }));
  expect(problems).toContain(`has the checksum ${sha256("one")}`);
  expect([ourFiles(lab), lab.bed.controls.vmids()]).toEqual([[], [9000]]);
});

test("mistakes are refused before any write", async () => {
  const lab = await simulatorLab();
  const file = localFile("t.iso", "one");
  const cases = [
    [isoStack({}), "either a `url` or a `file`"],
    [isoStack({ url: "ftp://x/y.iso" }), "not an http or https URL"],
    [isoStack({ file, adopt: true }), "cannot be adopted"],
    [isoStack({ file: `${file}.gone` }), "cannot be read"],
    [isoStack({ file, sha256: sha256("two") }), "has the checksum"],
    [isoStack({ file: localFile("t.iso", "<!doctype html>") }), "is a web page"],
    [isoStack({ file, storage: "nope" }), 'has a storage "nope"'],
    [isoStack({ file, storage: "ceph" }), 'does not take the content type "iso"'],
    [isoStack({ url: Secret.fromEnv("UNSET_URL") }), "UNSET_URL"],
    [template({ file: localFile("d.tar.xz", gzipSync("x")) }), "packed with gz, though its name"],
    [(pve) => new Vm(pve, "a", { cdroms: [{ name: "cd", iso: template({ file })(pve) }] }), "an IsoImage"],
  ];
  for (const [stack, words] of cases) await expect(async () => lab.tryApply(stack)).rejects.toThrow(words);
  expect((await lab.tryApply(isoStack({ file }), { only: ["a"] })).problems).toContain("--only tools");
  expect(lab.bed.writes()).toEqual([]);
});

test("a plan names the privileges for putting and deleting, and a login without network access uploads", async () => {
  const lab = await simulatorLab();
  const login = (name, ...privileges) => {
    lab.env.PROXMOX_VE_API_TOKEN = lab.bed.controls.addToken(name, {
      "/": ["VM.Audit", "Datastore.Audit", ...privileges],
    });
  };
  const stack = template({ url: `${await serve({ "/d.tar.zst": "one" })}/d.tar.zst` });
  login("reader");
  expect(await lab.refusal(stack)).toContain("lacks Datastore.AllocateTemplate on /storage/local");
  login("writer", "Datastore.AllocateTemplate");
  await lab.apply(stack);
  expect(callsTo(lab, "/upload")).toHaveLength(1);
  expect(await lab.refusal({})).toContain("lacks Datastore.Allocate on /storage/local");
});

test("a plan with no changes costs the same for one file as for many", async () => {
  const file = localFile("t.iso", "one");
  const costOf = async (count) => {
    const lab = await simulatorLab();
    const stack = (pve) =>
      Array.from({ length: count }, (_, index) => new IsoImage(pve, `iso-${index}`, { file }));
    await lab.apply(stack);
    const before = lab.bed.controls.requests.length;
    await lab.plan(stack);
    return lab.bed.controls.requests.length - before;
  };
  // Two listings of the cluster, one of each node's storage, and its tasks.
  expect([await costOf(1), await costOf(5)]).toEqual([6, 6]);
});

test.each(FAULTS)("after %s at a download, an upload or a deletion, the next run finishes", async (fault) => {
  const lab = await simulatorLab();
  const sources = [{ url: `${await serve({ "/t.iso": "one" })}/t.iso` }, { file: localFile("t.iso", "two") }];
  const runs = [
    ...sources.map((source, index) => [isoStack(source, {}), {}, index + 1]),
    [isoStack(sources[1], {}), { mode: "prune" }, 1],
    [{}, {}, 0],
  ];
  for (const [stack, options, count] of runs) {
    const { result } = await applyWithFault(lab, stack, options, fault, 0);
    if (fault === "drop reply") expect(result.ok).toBe(true);
    await lab.bed.controls.waitForTasks();
    await lab.apply(stack, options);
    expect(ourFiles(lab)).toHaveLength(count);
  }
});

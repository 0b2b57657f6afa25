import { describe, expect, test } from "vitest";
import { disks, vm } from "../cli/sandbox";
import { textOf } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { clone, ERASE, Site } from "./support";

describe("a kept volume", () => {
  async function kept(storage = "local-lvm", before = (_site: Site) => {}) {
    const site = await Site.start();
    await site.apply(clone("db", { disks: [{ name: "data", size: "1G", storage }] }));
    const [volume, mark] = [site.volumeAt(100, "scsi1"), site.markAt(100, "scsi1")];
    before(site);
    await site.apply(clone("db"));
    return { site, volume, mark };
  }

  const addOther = ({ controls }: Site, volume: string) => {
    controls.addVm("pve1", 300, { name: "other" });
    return controls.attachVolume(300, volume);
  };

  test.for([
    ["another VM", addOther, 'in use by VM 300 ("other")'],
    [
      "another VM's snapshot",
      (site: Site, volume: string) => {
        const slot = addOther(site, volume);
        site.controls.snapshot(300, "before");
        site.controls.editConfig(300, {}, [slot]);
      },
      'the snapshot "before" of VM 300',
    ],
    [
      "a container",
      ({ controls }: Site, volume: string) =>
        controls.addContainer("pve1", 301, { mp0: `${volume},mp=/srv` }),
      "container 301",
    ],
    [
      "a VM that has it by its path",
      (site: Site, volume: string) => addOther(site, `/dev/pve/${volume.split(":")[1]}`),
      "VM 300",
    ],
  ] as const)("that %s uses is neither pruned nor destroyed", async ([, share, words]) => {
    const { site, volume, mark } = await kept();
    share(site, volume);
    expect(await site.refuses(`prune main.ts ${ERASE}`)).toContain(words);
    expect(await site.refuses("destroy main.ts --yes")).toContain(words);
    expect(site.marks()).toContain(mark);
  });

  test("that its own VM's snapshot holds is refused at plan, and goes with a destroy", async () => {
    const { site, mark } = await kept("local-lvm", ({ controls }) => controls.snapshot(100, "nightly"));
    site.controls.requests.length = 0;
    expect(await site.refuses(`prune main.ts ${ERASE}`)).toContain('the snapshot "nightly"');
    expect(site.controls.requests.filter(({ method }) => method !== "GET")).toEqual([]);
    await site.succeeds("destroy main.ts --yes");
    expect(site.marks()).not.toContain(mark);
  });

  test.for([
    ["ceph", true],
    ["local-lvm", false],
  ] as const)("on %s is held up by a dead node's guest: %s", async ([storage, isHeld]) => {
    const { site, mark } = await kept(storage);
    site.controls.addVm("pve3", 300, { name: "far" });
    site.controls.setNodeOnline("pve3", false);
    if (isHeld)
      expect(await site.refuses(`prune main.ts ${ERASE}`)).toMatch(/guest 300 .*--allow unreadable/);
    await site.succeeds(`prune main.ts ${ERASE}${isHeld ? ",unreadable" : ""}`);
    expect(site.marks()).not.toContain(mark);
  });
});

test.for([
  ["a destroy", {}, {}],
  ["a move", { db: { disks: [{ name: "data", size: "1G", storage: "ceph" }] } }, {}],
] as const)("%s looks again just before the call", async ([, stack]) => {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  await lab.apply({ db: { disks: disks("data") } });
  const { volume } = (await lab.vm({ db: { disks: disks("data") } }, "db")).disks.data;
  const between = () => {
    controls.addVm("pve1", 300, {});
    controls.attachVolume(300, volume);
  };
  expect((await lab.tryApply(stack, { between })).problems).toContain("in use by VM 300");
  expect([await lab.bed.volumeExists(volume), controls.isRunning(100)]).toEqual([true, true]);
});

test("a migration does not free a local volume that another VM uses", async () => {
  const site = await Site.start();
  await site.apply(clone("db", { disks: disks("data") }));
  site.controls.addVm("pve1", 300, { name: "other" });
  site.controls.attachVolume(300, site.volumeAt(100, "scsi1"));
  site.declare(clone("db", { node: "pve2", disks: disks("data") }));
  expect(await site.refuses("apply main.ts --yes")).toContain('in use by VM 300 ("other")');
  expect(site.controls.nodeOf(100)).toBe("pve1");
});

test("a seed that only has the VM's id in its name is not its own", async () => {
  const lab = await simulatorLab();
  const db = (text) => ({
    db: { template: "debian-12", cloudInit: { userData: `#cloud-config\nruncmd: [${text}]\n` } },
  });
  const theirs = "local:iso/slotwise-seed-100-0123456789ab.iso";
  lab.bed.controls.addVolume("pve1", theirs, 4096);
  await lab.apply(db("one"));
  await lab.apply(db("two"));
  await lab.apply({});
  expect(lab.bed.controls.volumes().flatMap(({ volid }) => (volid.includes("seed") ? volid : []))).toEqual([
    theirs,
  ]);
});

test("a seed that was uploaded and never attached is deleted too", async () => {
  const lab = await simulatorLab();
  const db = (text) => ({
    db: { template: "debian-12", cloudInit: { userData: `#cloud-config\nruncmd: [${text}]\n` } },
  });
  await lab.apply(db("one"));
  const remove = lab.bed.controls.intercept(({ params }) =>
    params.ide2 ? { type: "refuse", status: 400, message: "no" } : undefined,
  );
  expect((await lab.tryApply(db("two"))).result.ok).toBe(false);
  remove();
  await lab.apply(db("three"));
  expect(lab.bed.controls.volumes().filter(({ volid }) => volid.includes("seed"))).toHaveLength(1);
});

test("a VM is destroyed after another of the run that uses its disk", async () => {
  const lab = await simulatorLab();
  const stack = { a: { disks: disks("data") }, b: {} };
  await lab.apply(stack);
  lab.bed.controls.attachVolume(101, (await lab.vm(stack, "a")).disks.data.volume);
  await lab.apply({});
  expect(
    lab.bed
      .writes()
      .filter(({ method }) => method === "DELETE")
      .map(({ path }) => path.split("/").at(-1)),
  ).toEqual(["101", "100"]);
});

test("an old seed is deleted as the plan says, and stays while any guest names it", async () => {
  const site = await Site.start();
  const db = (text: string) => clone("db", { cloudInit: { userData: `#cloud-config\nruncmd: [${text}]\n` } });
  await site.apply(db("one"));
  const [first] = site.seeds();
  expect(await site.apply(db("two"))).toContain(`delete ${first} on pve1`);
  const [second] = site.seeds();
  expect(site.seeds()).toEqual([second]);

  site.controls.cloneByHand(100, 300);
  expect(await site.apply(db("three"))).toMatch(/is kept.*in use by VM 300/s);
  site.controls.requests.length = 0;
  await site.succeeds("plan main.ts --detailed-exitcode");
  expect(site.controls.requests.filter(({ path }) => path.includes("/9000/"))).toEqual([]);

  const third = site.seeds().find((each) => each !== second);
  expect(await site.succeeds("destroy main.ts --yes")).toContain(`deletes ${third}`);
  expect(site.seeds()).toEqual([second]);
  site.controls.setRunning(300, true);
});

test("a seed that a guest comes to name after the review stays, and stops nothing", async () => {
  const lab = await simulatorLab();
  const db = (text) => ({
    db: { template: "debian-12", cloudInit: { userData: `#cloud-config\nruncmd: [${text}]\n` } },
  });
  await lab.apply(db("one"));
  await lab.apply(db("two"), { between: () => lab.bed.controls.cloneByHand(100, 300) });
  expect(lab.bed.controls.volumes().filter(({ volid }) => volid.includes("seed"))).toHaveLength(2);
});

test("a template with linked clones is neither rebuilt nor destroyed", async () => {
  const site = await Site.start();
  const base = clone("base", { bootDisk: { storage: "ceph" }, proxmox: { isTemplate: true } });
  await site.apply(base);
  site.controls.cloneByHand(100, 300, { linked: true });
  site.controls.cloneByHand(100, 301, { linked: true });
  expect(await site.refuses(`apply main.ts ${ERASE} --rebuild base`)).toMatch(
    /VM 300 .*a linked clone.*VM 301 .*a linked clone/,
  );
  expect(await site.refuses("destroy main.ts --yes")).toMatch(/VM 300 .*a linked clone/);
  await site.apply(base, vm("next"));
});

test("only a plan that erases pays for the search", async () => {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  await lab.apply({ db: { disks: disks("a", "b") } });
  controls.addVm("pve1", 300, {});
  const asksOthers = async (stack, options?) => {
    controls.requests.length = 0;
    expect(textOf(await lab.plan(stack, options))).toBe("");
    return controls.requests.some(({ path }) => path.includes("/300/"));
  };
  expect(await asksOthers({ db: { cores: 2, disks: disks("a") } })).toBe(false);
  expect(await asksOthers({})).toBe(true);
});

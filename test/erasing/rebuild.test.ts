import { VmFleet } from "slotwise";
import { describe, expect, test } from "vitest";
import { vm } from "../cli/sandbox";
import { volumeAt } from "../day-two/support";
import { textOf } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { clone, ERASE, Site } from "./support";

test("the old boot disk stays while the guest is not back, and goes once it is", async () => {
  const site = await Site.start();
  await site.apply(clone("db"));
  const old = site.markAt(100, "scsi0");
  const mend = site.controls.breakOtherBootDisks(100);
  for (const flags of [" --rebuild db", ""]) {
    const run = site.start(`apply main.ts ${ERASE}${flags}`);
    await run.sees(/waiting for the guest to come back/);
    run.child.kill("SIGINT");
    await run.ended;
    expect(site.marks()).toContain(old);
  }
  const rebuilt = site.markAt(100, "scsi0");
  mend();
  await site.succeeds(`apply main.ts ${ERASE} --rebuild db`);
  expect(site.marks()).not.toContain(old);
  expect(site.markAt(100, "scsi0")).toBe(rebuilt);
});

describe("a guest that does not come back", () => {
  const db = (props = {}) => ({ db: { template: "debian-12", ...props } });

  async function stuck(props = {}) {
    const lab = await simulatorLab();
    await lab.apply(db(props));
    const old = volumeAt(lab.bed, 100, "scsi0").mark;
    const mend = lab.bed.controls.breakOtherBootDisks(100);
    const { problems } = await lab.tryApply(db(props), { rebuild: ["db"] });
    expect(problems).toMatch(/old boot disk \S+ is kept/);
    const has = (mark: string) => lab.bed.controls.volumes().some((each) => each.mark === mark);
    expect(has(old)).toBe(true);
    return { lab, old, mend, has };
  }

  test("is not back because someone has stopped it", async () => {
    const { lab, old, has } = await stuck({
      waitFor: { timeout: "5s" },
      nics: [{ name: "lan", ipv4: "dhcp" }],
    });
    lab.bed.controls.setRunning(100, false);
    expect((await lab.tryApply(db({ power: "unmanaged" }))).problems).toContain("It is not running");
    expect(has(old)).toBe(true);
  });

  test("can be rebuilt from another source, and then both old disks go", async () => {
    const { lab, old, mend, has } = await stuck();
    const failed = volumeAt(lab.bed, 100, "scsi0").mark;
    lab.bed.controls.addVm("pve1", 9001, { name: "good", template: 1, scsi0: "local-lvm:3" });
    mend();
    await lab.apply(db({ template: "good" }), { rebuild: ["db"] });
    expect([old, failed].filter(has)).toEqual([]);
  });

  test("or from the same one, if that is asked for by name", async () => {
    const { lab, old, mend, has } = await stuck();
    const failed = volumeAt(lab.bed, 100, "scsi0").mark;
    expect(textOf(await lab.plan(db(), { rebuild: ["db"] }), "note")).toContain("--allow recreate");
    mend();
    await lab.apply(db(), { rebuild: ["db"], allow: ["recreate"] });
    expect([old, failed].filter(has)).toEqual([]);
  });

  test("can be given its old disk back by hand", async () => {
    const { lab, old, has } = await stuck();
    const { controls } = lab.bed;
    const failed = volumeAt(lab.bed, 100, "scsi0").mark;
    controls.setRunning(100, false);
    controls.editConfig(100, { scsi0: controls.config(100).unused0 });
    expect((await lab.apply(db())).changes[0]).toContain("call off the rebuild");
    expect([volumeAt(lab.bed, 100, "scsi0").mark, has(failed)]).toEqual([old, true]);
  });

  test("can be vouched for", async () => {
    const { lab, old, has } = await stuck();
    await lab.apply(db(), { allow: ["no-answer"] });
    expect(has(old)).toBe(false);
  });

  test("keeps its old disk under preventDestroy", async () => {
    const { lab, old, has } = await stuck();
    const { next } = await lab.apply(db({ preventDestroy: true }));
    expect(textOf(next, "note")).toContain("is kept, because of preventDestroy");
    expect((await lab.tryApply(db({ preventDestroy: false }))).problems).toBe("");
    expect(has(old)).toBe(true);
  });
});

test("a lost reply is not taken for a guest that has no agent", async () => {
  const lab = await simulatorLab();
  const stack = { db: { template: "debian-12" } };
  await lab.apply(stack);
  lab.bed.controls.breakOtherBootDisks(100);
  const remove = lab.bed.controls.intercept(({ path }) => {
    if (path.endsWith("/shutdown")) remove();
    return path.includes("/agent/") ? { type: "drop-reply", status: 596 } : undefined;
  });
  expect((await lab.tryApply(stack, { rebuild: ["db"] })).problems).toMatch(/old boot disk \S+ is kept/);
});

test.for([
  ["the VM", { preventDestroy: true }],
  ["its boot disk", { bootDisk: { preventDestroy: true } }],
] as const)("preventDestroy on %s calls a pending rebuild off", async ([, props]) => {
  const site = await Site.start();
  await site.apply(clone("db"), vm("other"));
  const [old, { scsi0 }] = [site.markAt(100, "scsi0"), site.controls.config(100)];
  const remove = site.controls.intercept(({ path }) =>
    path.endsWith("/shutdown") ? { type: "fail-task", message: "VM quit/powerdown failed" } : undefined,
  );
  await site.refuses(`apply main.ts ${ERASE} --rebuild db`);
  remove();

  site.declare(clone("db", props));
  expect(await site.succeeds(`apply main.ts ${ERASE}`)).toContain("call off the rebuild");
  expect([site.markAt(100, "scsi0"), site.controls.config(100).scsi0]).toEqual([old, scsi0]);
  expect(site.controls.isRunning(100)).toBe(true);
  await site.succeeds("plan main.ts --detailed-exitcode --frozen");
});

test("a rerun of --rebuild does only what is left, and the next one does all again", async () => {
  const site = await Site.start();
  await site.apply(`new VmFleet(pve, "w", { count: 3, vm: () => ({ template: "debian-12" }) });`);
  const marks = () => [100, 101, 102].map((id) => site.markAt(id, "scsi0"));
  const changedSince = (before: string[]) => marks().map((mark, index) => mark !== before[index]);
  const remove = site.controls.intercept(({ path }) =>
    path.endsWith("101/status/shutdown")
      ? { type: "fail-task", message: "VM quit/powerdown failed" }
      : undefined,
  );
  const rebuild = `apply main.ts ${ERASE} --rebuild w`;
  let before = marks();
  await site.refuses(rebuild);
  expect(changedSince(before)).toEqual([true, false, false]);

  remove();
  before = marks();
  expect(await site.succeeds(rebuild)).toContain("has rebuilt it already");
  expect(changedSince(before)).toEqual([false, true, true]);
  before = marks();
  await site.succeeds(rebuild);
  expect(changedSince(before)).toEqual([true, true, true]);
});

test("nor is a VM rebuilt twice because another one failed, or was new in that run", async () => {
  const lab = await simulatorLab();
  const stack = (count: number, cores: number) => (cluster) => [
    new VmFleet(cluster, "w", { count, vm: () => ({ template: "debian-12" }) }),
    new VmFleet(cluster, "x", { count: 1, vm: () => ({ vmid: 500, cores }) }),
  ];
  await lab.apply(stack(1, 1));
  const remove = lab.bed.controls.intercept(({ method, path }) =>
    method === "PUT" && path.includes("/500/") ? { type: "refuse", status: 400, message: "no" } : undefined,
  );
  expect((await lab.tryApply(stack(2, 2), { rebuild: ["w"] })).result.ok).toBe(false);
  remove();
  const { plan } = await lab.apply(stack(2, 2), { rebuild: ["w"] });
  expect(plan.resources.map(({ action }) => action)).toEqual(["none", "none", "update"]);
});

test("a rebuild follows its old disk through a migration", async () => {
  const lab = await simulatorLab();
  await lab.apply({ db: { template: "debian-12", node: "pve1" } });
  const old = volumeAt(lab.bed, 100, "scsi0").mark;
  await lab.apply({ db: { template: "debian-12", node: "pve2" } }, { rebuild: ["db"] });
  expect(lab.bed.controls.volumes().map(({ mark }) => mark)).not.toContain(old);
});

import { expect, test } from "vitest";
import { disks, stackWith, vm } from "../cli/sandbox";
import { simulatorLab } from "../support/proxmox-bed";
import { clone, ERASE, Site } from "./support";

const data = (preventDestroy?: boolean) => [{ name: "data", size: "1G", preventDestroy }];

test.for([
  ["a disk", { disks: data(true) }],
  [
    "a disk that is being renamed",
    { disks: [{ name: "new", formerly: "data", size: "1G", preventDestroy: true }] },
  ],
  ["the boot disk", { disks: data(), bootDisk: { preventDestroy: true } }],
  ["the VM", { disks: data(), preventDestroy: true }],
] as const)("preventDestroy on %s holds before it is applied", async ([, props]) => {
  const site = await Site.start();
  await site.apply(clone("db", { disks: data() }));
  site.declare(clone("db", props));
  expect(await site.refuses("destroy main.ts --yes")).toContain("is marked preventDestroy");
  expect(site.controls.vmids()).toContain(100);
});

test("so does Proxmox's own protection", async () => {
  const lab = await simulatorLab();
  await lab.apply({ db: { template: "debian-12" } });
  const stack = { db: { template: "debian-12", proxmox: { protection: true } } };
  expect(await lab.refusal(stack, { mode: "destroy" })).toContain("The stack protects the VM");
  expect(await lab.refusal(stack, { rebuild: ["db"] })).toContain("protection flag");
});

test("a branch from before takes no protection off, and `false` counts once it is applied", async () => {
  const site = await Site.start();
  await site.apply(clone("db", { disks: data() }));
  const branch = site.branch();
  const db = (on: boolean) =>
    clone("db", { preventDestroy: on, disks: data(on), proxmox: { protection: on } });
  await site.apply(db(true));

  expect(await branch.succeeds("apply main.ts --yes")).toContain("No changes");
  expect(site.controls.config(100).protection).toBe("1");
  expect(await branch.refuses("destroy main.ts --yes")).toMatch(/The VM is marked.*disk "data" is marked/);

  site.declare(db(false));
  expect(await site.refuses("destroy main.ts --yes")).toContain("is marked preventDestroy");
  expect(await site.refuses(`apply main.ts ${ERASE} --rebuild db`)).toContain("is marked preventDestroy");
  await site.apply(db(false));
  await site.succeeds("destroy main.ts --yes");
});

test("protection that a colleague applies after the review stops the run", async () => {
  const lab = await simulatorLab();
  const db = { template: "debian-12" };
  await lab.apply({ db });
  const between = () => lab.apply({ db: { ...db, preventDestroy: true } });
  const { problems } = await lab.tryApply({ db }, { rebuild: ["db"], between });
  expect(problems).toContain("is marked preventDestroy");
  expect(lab.bed.controls.startCount(100)).toBe(1);
});

test("another owner's VM is taken only by name, and stays protected", async () => {
  const prod = await Site.start();
  const staging = new Site(prod.simulator);
  const declare = (site: Site, owner: string, props: object) =>
    site.write("main.ts", stackWith(clone("db", props), `owner: "${owner}"`));
  declare(prod, "prod", { disks: data(true) });
  await prod.succeeds("apply main.ts --yes");

  declare(staging, "staging", {});
  expect(await staging.refuses("apply main.ts --yes")).toMatch(
    /belongs to "prod".*name and id of its own.*owner: "prod".*adopt/,
  );
  declare(staging, "staging", { adopt: true, disks: [{ name: "mine", slot: "scsi1" }] });
  expect(await staging.refuses("apply main.ts --yes")).toContain("--allow takeover");
  expect(await staging.succeeds("apply main.ts --yes --allow takeover")).toContain(
    'take it from its owner "prod"',
  );
  expect(await staging.refuses("destroy main.ts --yes")).toContain(
    'Its disk "mine" is marked preventDestroy',
  );
});

test("a protected disk that a takeover does not name stays protected", async () => {
  const lab = await simulatorLab();
  await lab.apply({ db: { disks: data(true) } });
  const staging = new lab.constructor(lab.bed, undefined, { owner: "staging" });
  await staging.apply({ db: { adopt: true } }, { allow: ["takeover"] });
  await staging.apply({ db: { adopt: true, disks: [{ name: "mine", formerly: "data" }] } });
  await staging.apply({ db: { adopt: true } });
  expect(await staging.refusal({ db: { adopt: true } }, { mode: "prune" })).toContain(
    "is marked preventDestroy",
  );
});

test("a VM that another owner adopts after the review is not taken from it", async () => {
  const lab = await simulatorLab();
  lab.bed.controls.addVm("pve1", 200, { name: "old" });
  const stack = { old: { adopt: true, vmid: 200 } };
  const rival = new lab.constructor(lab.bed, undefined, { owner: "rival" });
  const { problems } = await lab.tryApply(stack, { between: () => rival.apply(stack) });
  expect(problems).toContain('take it from its owner "rival"');
  expect((await rival.vm(stack, "old")).live.record.owner).toBe("rival");
});

test.for([
  ["the stack", { preventDestroy: true }, { preventDestroy: true }],
  ["its protection flag", { proxmox: { protection: true } }, { proxmox: { protection: true } }],
  ["only the lock, of a disk", { disks: data(true) }, { disks: data() }],
] as const)("a vanished VM that %s knows as protected stops the run", async ([, applied, declared]) => {
  const site = await Site.start();
  await site.apply(clone("db", applied));
  site.controls.deleteVm(100);
  site.declare(clone("db", declared));
  expect(await site.refuses("status main.ts")).toMatch(/db - - - - vanished/);
  await site.succeeds("destroy main.ts --yes");
  expect(await site.refuses("apply main.ts --yes --frozen")).toContain("add --allow recreate");
  expect(site.controls.vmids()).toEqual([9000]);
  site.declare(clone("db", declared), vm("other"));
  await site.succeeds("apply main.ts --yes --only other");
  expect(site.controls.vmids()).toEqual([101, 9000]);
  await site.succeeds("apply main.ts --yes --allow recreate");
  expect(site.controls.vmids()).toEqual([100, 101, 9000]);
});

test("a full range of vmids does not hide that a protected VM has vanished", async () => {
  const lab = await simulatorLab();
  lab.clusterProps = { vmidRange: [200, 200] };
  const stack = { db: { preventDestroy: true } };
  await lab.apply(stack);
  lab.bed.controls.deleteVm(200);
  expect(await lab.refusal(stack)).toContain("add --allow recreate");
  await lab.apply(stack, { allow: ["recreate"] });
});

test("without protection the plan says that it vanished, and a VM that was never made has not", async () => {
  const site = await Site.start();
  await site.apply(vm("db", { disks: disks("data") }));
  site.controls.deleteVm(100);
  expect(await site.succeeds("plan main.ts")).toMatch(/has vanished.*disks will be blank/s);

  const remove = site.controls.intercept(({ method }) =>
    method === "POST" ? { type: "refuse", status: 400, message: "not today" } : undefined,
  );
  site.declare(vm("new", { preventDestroy: true }));
  await site.refuses("apply main.ts --yes");
  remove();
  expect(await site.succeeds("apply main.ts --yes")).not.toContain("vanished");
});

import { type App, TerraformStack } from "cdktf";
import { ProxmoxCluster, Vm, VmFleet } from "slotwise";
import { simulate } from "slotwise/testing";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { memoryLock } from "../../lib/slots/lock-file";
import { volumeOf } from "../day-two/support";
import { Lab } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { Checker } from "./checker";
import { checkerOf } from "./registry";

const withDisks = (names: string[], props = {}) => ({
  template: "debian-12",
  disks: names.map((name) => ({ name, size: "1G" })),
  ...props,
});
const BOTH = { db: withDisks(["a", "b"]) };
const ONLY_A = { db: withDisks(["a"]) };
const PRUNE = { mode: "prune" };

const erase = (volume: string) => ({ type: "erase-disk", volume, hazard: "data-loss" });
const newBoot = { type: "add-disk", name: "boot", slot: "scsi0", source: {}, hazard: "data-loss" };

/** VM 100 as `stack` makes it, and a way to show the checker steps for it that no planner made. */
async function cluster(stack = BOTH) {
  const lab = await simulatorLab();
  const { controls, simulator } = lab.bed;
  const checker = checkerOf(simulator);
  checker.lineage.follow(lab.lock);
  await lab.apply(stack);
  const [boot, a, b] = ["scsi0", "scsi1", "scsi2"].map((slot) => volumeOf(controls.config(100)[slot] ?? ""));
  const destroy = {
    type: "destroy",
    volumes: [boot, a, b].map((volume) => ({ volume })),
    hazard: "data-loss",
  };

  function handMade(declared, steps, { lock = lab.lock, spec: changes = {}, ...given } = {}) {
    const spec = { ...new Lab(lab.bed).specOf(declared), ...changes };
    const options = { mode: "apply", allow: [], only: [], rebuild: [], ...given };
    const plan = { options, diagnostics: [], resources: [{ key: "db", id: "100", action: "update", steps }] };
    return [{ spec, lock, locked: lock.read("lab-pve"), options }, plan];
  }
  const objections = (...args) => checker.review(...handMade(...args)).join("\n");
  return { lab, controls, checker, boot, a, b, destroy, handMade, objections };
}

describe("erasing a disk", () => {
  async function withKeptDisk() {
    const made = await cluster();
    await made.lab.apply(ONLY_A);
    return {
      ...made,
      prune: (options = {}) => made.objections(ONLY_A, [erase(made.b)], { ...PRUNE, ...options }),
    };
  }

  it("is for a prune, of a disk that has left the stack, with consent", async () => {
    const { prune, objections, b } = await withKeptDisk();
    expect(prune()).toBe("");
    expect(prune({ mode: "apply" })).toContain("kept until a prune");
    expect(objections(BOTH, [erase(b)], PRUNE)).toContain("still declares it");
    expect(objections(ONLY_A, [{ ...erase(b), hazard: undefined }], PRUNE)).toContain("no consent");
    expect(prune({ spec: { unfinished: true } })).toContain("did not finish");
    expect(prune({ spec: { owner: "staging" } })).toContain("belongs to lab-pve");
    expect(prune({ lock: memoryLock() })).toContain("lock does not know");
  });

  it("goes by the data, and not by the volume's name", async () => {
    const { controls, objections, b } = await cluster();
    controls.swapVolumeNames(100, "scsi1", "scsi2");
    expect(objections(ONLY_A, [erase(b)], PRUNE)).toContain('("a") of db (100): the stack still declares it');
  });

  it("is not for someone's disk that has the name of one of ours", async () => {
    const { controls, prune, b } = await withKeptDisk();
    controls.editConfig(100, {}, ["unused0"]);
    controls.addVolume("pve1", b, 2 ** 30);
    expect(prune()).toContain("never declared it");
  });

  it("is not for a later disk of a name that the lock knew", async () => {
    const { lab, checker, controls, objections } = await withKeptDisk();
    const branch = memoryLock();
    branch.write("lab-pve", lab.lock.read("lab-pve"));
    checker.lineage.follow(branch, lab.lock);
    await lab.apply(ONLY_A, PRUNE);
    checker.lineage.noteLines(lab.lock, "lab-pve");
    await lab.apply(BOTH);
    await lab.apply(ONLY_A);
    const steps = [erase(controls.config(100).unused0)];
    expect(objections(ONLY_A, steps, PRUNE)).toBe("");
    expect(objections(ONLY_A, steps, { ...PRUNE, lock: branch })).toContain("does not know this incarnation");
  });

  it("is not while another VM or a container has it", async () => {
    const { controls, prune, b } = await withKeptDisk();
    controls.addVm("pve2", 200, { scsi0: b });
    expect(prune(), "the same name on another node is another volume").toBe("");
    controls.addContainer("pve1", 201, { mp0: `${b},mp=/srv` });
    expect(prune()).toContain("guest 201 has it in mp0");
    controls.removeContainer(201);
    controls.addVm("pve1", 202, { scsi3: b });
    expect(prune()).toContain("guest 202 has it in scsi3");
  });

  it("is not while a snapshot holds it, and neither is a move", async () => {
    const { lab, controls, objections, b, destroy } = await cluster();
    const move = [{ type: "move-disk", name: "a", slot: "scsi1" }];
    expect(objections(BOTH, move)).toBe("");
    controls.snapshot(100, "one");
    await lab.apply(ONLY_A);
    expect(objections(ONLY_A, [erase(b)], PRUNE)).toContain("snapshot one");
    expect(objections(ONLY_A, move)).toContain("snapshot one");
    expect(objections({}, [destroy])).toBe("");
  });
});

describe("destroying a VM", () => {
  it("is for one that has left the stack, with every volume listed and ours", async () => {
    const { controls, objections, destroy } = await cluster();
    expect(objections({}, [destroy])).toBe("");
    expect(objections(BOTH, [destroy], { mode: "destroy" })).toBe("");
    expect(objections(BOTH, [destroy])).toContain("still declares it");
    expect(objections({}, [{ ...destroy, volumes: [] }])).toContain("does not list it");
    controls.editConfig(100, { scsi9: "ceph:1" });
    expect(
      objections({}, [{ ...destroy, volumes: [...destroy.volumes, { volume: "ceph:vm-100-disk-0" }] }]),
    ).toBe("destroy ceph:vm-100-disk-0 of db (100): the stack never declared it");
  });

  it("is for the key or the fleet that `only` names", async () => {
    const plain = await cluster({ "db-0": BOTH.db });
    expect(plain.objections({}, [plain.destroy], { only: ["db"] })).toContain("does not select it");
    const fleet = await cluster((pve) => new VmFleet(pve, "db", { count: 1, vm: () => BOTH.db }));
    expect(fleet.objections({}, [fleet.destroy], { only: ["db"] })).toBe("");
  });

  it("is not for one that the stack protects, or did until it stated false", async () => {
    const stating = (preventDestroy) => ({ db: { ...BOTH.db, preventDestroy } });
    const { lab, objections, destroy } = await cluster();
    expect(objections(stating(true), [destroy], { mode: "destroy" })).toContain("VM is protected");
    await lab.apply(stating(true));
    await lab.apply(BOTH);
    expect(objections({}, [destroy])).toContain("VM is protected");
    expect(objections(stating(false), [destroy], { mode: "destroy" })).toContain("VM is protected");
    await lab.apply(stating(false));
    expect(objections({}, [destroy])).toBe("");
  });

  it("is not for a template that has a linked clone", async () => {
    const base = { template: "debian-12", bootDisk: { storage: "ceph" }, proxmox: { isTemplate: true } };
    const { controls, objections, destroy } = await cluster({ db: base });
    controls.cloneByHand(100, 200, { linked: true });
    expect(objections({}, [destroy])).toContain("linked clone");
  });
});

describe("a rebuild", () => {
  const REBUILD = { rebuild: ["db"] };

  it("is asked for, and erases the old disk last", async () => {
    const { objections, boot } = await cluster();
    const start = { type: "start" };
    expect(objections(BOTH, [newBoot, start, erase(boot)], REBUILD)).toBe("");
    expect(objections(BOTH, [newBoot])).toContain("no rebuild was asked for");
    expect(objections(BOTH, [{ ...newBoot, slot: "scsi1" }], REBUILD)).toContain("not the boot disk");
    expect(objections(BOTH, [erase(boot), newBoot], REBUILD)).toContain("no other boot disk");
    expect(objections(BOTH, [newBoot, erase(boot), start], REBUILD)).toContain("not up yet");
  });

  it("is caught erasing the old disk of a guest that has not come back", async () => {
    const { lab, controls, checker, handMade, boot } = await cluster();
    controls.breakOtherBootDisks(100);
    const end = checker.begin(...handMade(BOTH, [newBoot, erase(boot)], REBUILD));
    const { description, scsi0 } = controls.config(100);
    controls.setRunning(100, false);
    controls.editConfig(100, {
      scsi0: "ceph:3,serial=new",
      description: description.replace(/serial=(\w+)/.exec(scsi0)[1], "new"),
    });
    controls.setRunning(100, true);
    await lab.bed.edit("100", { delete: "unused0" });
    expect(end()).toEqual([expect.stringContaining("has not come back")]);
  });
});

it("a seed stays while a guest names it", async () => {
  const { controls, objections } = await cluster({
    db: { ...BOTH.db, cloudInit: { userData: "#cloud-config\n" } },
  });
  const tidy = [{ type: "tidy", files: [volumeOf(controls.config(100).ide2)] }];
  controls.cloneByHand(100, 200);
  controls.editConfig(100, { ide2: "none,media=cdrom" });
  expect(objections(BOTH, tidy)).toContain("guest 200 has it in ide2");
  controls.deleteVm(200);
  expect(objections(BOTH, tidy)).toBe("");
  expect(objections(BOTH, [{ type: "tidy", files: ["local:iso/win11.iso"] }])).toContain("no seed of ours");
});

it("an apply is caught erasing what its plan did not list", async () => {
  const { lab, checker, handMade } = await cluster();
  await lab.apply(ONLY_A);
  const end = checker.begin(...handMade(ONLY_A, [], PRUNE));
  await lab.bed.edit("100", { delete: "unused0" });
  expect(end()).toEqual([expect.stringContaining("the reviewed plan does not list it")]);
});

it("the plans of a lab and of slotwise/testing reach the checker", async () => {
  const review = vi.spyOn(Checker.prototype, "review");
  onTestFinished(() => review.mockRestore());
  await (await simulatorLab()).plan(BOTH);
  expect(review).toHaveBeenCalledTimes(1);

  const simulation = await simulate();
  onTestFinished(() => simulation.close());
  await simulation.plan((app: App) => {
    const defaults = { node: "pve1", storage: "local-lvm", network: "vmbr0" };
    new Vm(new ProxmoxCluster(new TerraformStack(app, "lab"), "pve", { defaults }), "db", BOTH.db);
  });
  expect(review).toHaveBeenCalledTimes(2);
});

import { App, TerraformStack } from "cdktf";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Container, Vm } from "slotwise";
import { describe, expect, test } from "vitest";
import { useLock } from "../../constructs/collect";
import { fileLock } from "../../lib/slots/lock-file";
import { scratchDir } from "../constructs/support";
import { Lab } from "../support/lab";
import { simulatorBed } from "../support/proxmox-bed";
import { nativeProject } from "../terraform/native-support";
import { type MergeStyle, repoAround } from "./repo";

const disks = (...names) => names.map((name) => ({ name, size: "1G" }));
const db =
  (...names) =>
  (pve) =>
    new Vm(pve, "db", { disks: disks("data", ...names), nics: ["lan", ...names].map((name) => ({ name })) });

async function project(style?: MergeStyle) {
  const path = join(scratchDir(), "slotwise.lock.json");
  const lab = new Lab(await simulatorBed(), fileLock(path));
  const synth = (declare, frozen = false) => {
    const app = new App({ outdir: scratchDir(), stackTraces: false });
    useLock(app, fileLock(path, { frozen }));
    declare(lab.bed.cluster(new TerraformStack(app, "lab")));
    app.synth();
  };
  const slots = (key = "db") => {
    const { devices } = lab.lock.read("lab-pve").resources.get(key);
    return devices.map(({ name, slot }) => `${name} ${slot}`).join(", ");
  };
  return { lab, synth, slots, text: () => readFileSync(path, "utf8"), start: () => repoAround(path, style) };
}

describe.each(["merge", "diff3", "union"] as const)("with git's %s", (style) => {
  test("two branches that took the same slots are settled alike in either order", async () => {
    const { synth, slots, text, start } = await project(style);
    const stack =
      (...names) =>
      (pve) => {
        db(...names)(pve);
        const mounts = disks(...names).map((each) => ({ ...each, path: `/${each.name}` }));
        new Container(pve, "dns", { template: "local:vztmpl/debian.tar.zst", mounts });
      };
    synth(stack());
    const repo = start();
    await repo.branch("wal", () => synth(stack("wal")));
    await repo.branch("logs", () => synth(stack("logs")));

    const settled = [
      ["wal", "logs"],
      ["logs", "wal"],
    ].map(([ours, theirs]) => {
      expect(repo.merge(ours, theirs)).toBe(style !== "union");
      expect(() => synth(stack(ours, theirs), true)).toThrow(/The lock is frozen.*merge/);
      synth(stack(ours, theirs));
      synth(stack(ours, theirs), true);
      return text();
    });
    expect(settled[0]).toBe(settled[1]);
    expect(JSON.parse(text()).version).toBe(2);
    expect(slots()).toBe("data scsi0, logs scsi1, wal scsi2, lan net0, logs net1, wal net2");
    expect(slots("dns")).toContain("logs mp0, wal mp1");
  });

  test("two branches that each began the lock keep the project that was applied", async () => {
    const { lab, synth, start } = await project(style);
    const repo = start();
    await repo.branch("applied", () => lab.apply(db("wal")));
    const { project: applied } = lab.lock.read("lab-pve");
    await repo.branch("other", () => {
      lab.lock.write("lab-pve", { project: "0", route: "bridge", resources: new Map() });
      synth(db("logs"));
    });
    repo.merge("other", "applied");
    synth(db("logs", "wal"));
    expect((await lab.apply(db("logs", "wal"))).plan.project).toBe(applied);
    expect(lab.lock.read("lab-pve").rivals).toBeUndefined();
  });
});

test.each([false, true])(
  "the branch that was applied keeps its slots (synth first: %s)",
  async (isSynthesized) => {
    const { lab, synth, slots, start } = await project();
    await lab.apply(db());
    const repo = start();
    await repo.branch("wal", () => lab.apply(db("wal")));
    await repo.branch("logs", () => synth(db("logs")));
    const before = await lab.bed.config("100");
    repo.merge("logs", "wal");

    const reader = (pve) => db("logs", "wal")(pve).disk("logs").slot;
    expect(await lab.refusal(reader)).toContain('scsi1 is claimed by both disk "wal" and disk "logs"');
    if (isSynthesized) synth(db("logs", "wal"));
    await lab.apply(db("logs", "wal"));
    expect(await lab.bed.config("100")).toMatchObject({ scsi1: before.scsi1, net1: before.net1 });
    expect(slots()).toBe("data scsi0, logs scsi2, wal scsi1, lan net0, logs net2, wal net1");
  },
);

test("a disk's path survives its move, and a line that one side marked as removed is no conflict", async () => {
  const { synth, slots, start } = await project();
  const paths = new Set();
  const stack =
    (...names) =>
    (pve) => {
      const vm = new Vm(pve, "db", { disks: disks(...names) });
      if (names.includes("wal")) paths.add(vm.disk("wal").devicePath);
    };
  synth(stack("data"));
  const repo = start();
  await repo.branch("wal", () => synth(stack("data", "wal")));
  await repo.branch("logs", () => synth(stack("logs")));
  repo.merge("wal", "logs");
  synth(stack("logs", "wal"));
  expect(slots()).toBe("data scsi0, logs scsi1, wal scsi2");
  expect([...paths]).toEqual([expect.stringMatching(/^\/dev\/disk\/by-id\//)]);
});

describe("on a native route", () => {
  test("a slot that is locked twice is refused until a pin says who keeps it", async () => {
    const native = nativeProject("telmate");
    native.db({ disks: disks("data") });
    const repo = repoAround(native.lockPath);
    for (const name of ["wal", "logs"])
      await repo.branch(name, () => native.db({ disks: disks("data", name) }));
    repo.merge("wal", "logs");
    const both = { disks: disks("data", "logs", "wal") };
    expect(() => native.db(both)).toThrow('State slot: "scsi1" on the one that was');
    expect(() => native.db({ disks: disks("data", "logs") })).toThrow('scsi1 belonged to disk "wal"');

    native.db({ disks: [...disks("data", "logs"), { name: "wal", size: "1G", slot: "scsi1" }] });
    const guarded = native.db(both).json.resource.null_resource["lab-c_db_slots"].for_each;
    expect(guarded).toMatchObject({ "disk wal": { slot: "scsi1" }, "disk logs": { slot: "scsi2" } });
  });

  test("so is a vmid", async () => {
    const native = nativeProject("telmate");
    const synth = (vms) =>
      native.synth((pve) => Object.entries(vms).map(([key, props]) => new Vm(pve, key, props)), {
        vmidRange: [200, 299],
      }).vms;
    synth({ db: {} });
    const repo = repoAround(native.lockPath);
    for (const name of ["web", "mail"]) await repo.branch(name, () => synth({ db: {}, [name]: {} }));
    repo.merge("web", "mail");
    expect(() => synth({ db: {}, mail: {}, web: {} })).toThrow("State vmid: 201 on the one that was");
    synth({ db: {}, mail: {}, web: { vmid: 201 } });
    expect(synth({ db: {}, mail: {}, web: {} })).toMatchObject({
      "lab-c_web": { vmid: 201 },
      "lab-c_mail": { vmid: 202 },
    });
  });
});

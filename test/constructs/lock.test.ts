import { App, TerraformStack, Testing } from "cdktf";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ProxmoxCluster, Vm } from "slotwise";
import { expect, onTestFinished, test, vi } from "vitest";
import { collect } from "../../constructs/collect";
import { memoryLock } from "../../lib/slots/lock-file";
import { lab, scratchDir } from "./support";

const disks = (...names) => names.map((name) => ({ name, size: "1G" }));

function synth(lock, vms) {
  const { app, pve } = lab({}, lock);
  for (const [id, props] of Object.entries(vms)) new Vm(pve, id, props);
  app.synth();
}

function slotsIn(lock, key) {
  const { devices } = lock.read("lab-pve").resources.get(key);
  return Object.fromEntries(devices.map(({ name, slot, removed }) => [name, removed ? `(${slot})` : slot]));
}

test("synth keeps slots, and never hands a removed disk's slot to a new one", () => {
  const lock = memoryLock();
  synth(lock, { db: { template: "debian-12", disks: disks("a", "b", "c") } });
  const { project } = lock.read("lab-pve");
  synth(lock, { db: { template: "debian-12", disks: disks("d", "c", "b") } });
  expect(slotsIn(lock, "db")).toEqual({ boot: "scsi0", a: "(scsi1)", b: "scsi2", c: "scsi3", d: "scsi4" });
  expect(lock.read("lab-pve").project).toBe(project);
});

test("an undeclared VM keeps its entry, and `formerly` moves one", () => {
  const lock = memoryLock();
  synth(lock, { db: { disks: disks("a", "b") }, web: {} });
  const before = lock.read("lab-pve").resources.get("db");
  synth(lock, { postgres: { formerly: "db", disks: disks("a", "b") } });
  expect([...lock.read("lab-pve").resources.keys()]).toEqual(["web", "postgres"]);
  expect(lock.read("lab-pve").resources.get("postgres")).toEqual({ ...before, ownName: true });
});

test("a stack with mistakes throws them all, and leaves the lock alone", () => {
  const lock = memoryLock();
  expect(() => synth(lock, { a: { cores: 0 }, b: { memory: 1 } })).toThrow(/pve\/a cores.*\n.*pve\/b memory/);
  expect(lock.read("lab-pve")).toBeUndefined();
});

test("leaving a native provider is refused, with the way to do it", () => {
  const lock = memoryLock();
  lock.write("lab-pve", { project: "p", route: "telmate", resources: new Map([["db", { devices: [] }]]) });
  expect(() => synth(lock, { db: {} })).toThrow(/"telmate" route.*terraform state rm.*adopt: true/);
});

test("a slot that the lock gives out twice stays with the first to be read, or else the first by name", () => {
  const lock = memoryLock();
  const devices = [
    ["a", "scsi1"],
    ["b", "scsi1"],
    ["c", "scsi10"],
  ].map(([name, slot]) => ({ kind: "disk", name, slot }));
  lock.write("lab-pve", { project: "p", route: "bridge", resources: new Map([["db", { devices }]]) });
  const reading = (...names) => {
    const vm = new Vm(lab({}, lock).pve, "db", { disks: disks("a", "b", "c") });
    const slots = names.map((name) => vm.disk(name).slot);
    const [told, ...more] = collect(vm).diagnostics;
    expect([told.severity, more]).toEqual(["warning", []]);
    return `${slots.join()}: ${told.summary}`;
  };
  expect(reading("c")).toMatch(/^scsi10: .*"b" moves to scsi0, unless/);
  expect(reading("a")).toMatch(/^scsi1: .*"b" moves to scsi0, unless/);
  expect(reading("b")).toMatch(/^scsi1: .*"a" moves to scsi0, unless/);
  expect(reading("b", "a", "b")).toMatch(/^scsi1,scsi0,scsi1: .*"a" moves to scsi0, which the stack reads/);

  synth(lock, { db: { disks: disks("a", "b", "c") } });
  expect(slotsIn(lock, "db")).toEqual({ a: "scsi1", b: "scsi0", c: "scsi10" });
});

test("only a real synth writes the project's lock, and SLOTWISE_FROZEN refuses a change", () => {
  const dir = scratchDir();
  writeFileSync(join(dir, "cdktf.json"), "{}");
  const cwd = vi.spyOn(process, "cwd").mockReturnValue(dir);
  onTestFinished(() => void (cwd.mockRestore(), vi.unstubAllEnvs()));
  const stackWith = (...names) => {
    const stack = new TerraformStack(new App({ outdir: scratchDir() }), "lab");
    new Vm(new ProxmoxCluster(stack, "pve"), "db", { disks: disks(...names) });
    return stack;
  };

  Testing.synth(stackWith("a"), true);
  expect(readdirSync(dir)).toEqual(["cdktf.json"]);
  App.of(stackWith("a")).synth();
  expect(readdirSync(dir)).toEqual(["cdktf.json", "slotwise.lock.json"]);

  vi.stubEnv("SLOTWISE_FROZEN", "1");
  App.of(stackWith("a")).synth();
  expect(() => App.of(stackWith("a", "b")).synth()).toThrow("The lock is frozen");
});

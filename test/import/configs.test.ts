import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { simulatorBed } from "../support/proxmox-bed";
import { sharedPath, skipWithoutShared } from "../support/shared";
import { runImport, SourceLab } from "./support";

const ROOT = join(import.meta.dirname, "../..");
const FIXTURES = join(import.meta.dirname, "fixtures");
const SHARED = "proxmox/configs";
const DAMAGED = 207;

const labWith = async (loadDir: string) => new SourceLab(await simulatorBed({ loadDir }));

const vmidsIn = (folder: string) =>
  readdirSync(folder)
    .filter((name) => name.endsWith(".conf"))
    .map((name) => Number.parseInt(name, 10));

/** All that the simulator knows of the VMs, less slotwise's record and index tag. */
function worldOf({ controls }) {
  const vms = controls.vmids().map((vmid) => {
    const { description = "", tags = "", digest: _digest, ...config } = controls.config(vmid);
    return {
      vmid,
      config,
      notes: description.replace(/^<!-- slotwise .*-->\n?/, ""),
      // Proxmox itself sorts and lowers the tags whenever one is added.
      tags: tags
        .toLowerCase()
        .split(";")
        .filter((tag) => tag && !tag.startsWith("slotwise-"))
        .toSorted(),
      pending: controls.pending(vmid),
      place: [controls.nodeOf(vmid), controls.isRunning(vmid), controls.startCount(vmid)],
    };
  });
  return { vms, volumes: controls.volumes() };
}

async function adoptsUnchanged(lab, ...args: string[]) {
  const before = worldOf(lab.bed);
  const { stdout: source } = await lab.import(...args);
  const { plan, next } = await lab.apply(source);
  expect(new Set(plan.resources.map(({ action }) => action))).toEqual(new Set(["adopt"]));
  expect(next.resources.flatMap(({ waiting }) => waiting)).toEqual([]);
  expect(worldOf(lab.bed)).toEqual(before);
  expect((await lab.import(...args)).stdout).toBe(source);
  return { source, ids: plan.resources.map(({ id }) => Number(id)) };
}

function typeErrorsIn(source: string) {
  mkdirSync(join(ROOT, ".cache"), { recursive: true });
  const folder = mkdtempSync(join(ROOT, ".cache/import-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const config = { extends: "../../tsconfig.json", include: ["main.ts"] };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(config));
  writeFileSync(join(folder, "main.ts"), source);
  const tsc = join(ROOT, "node_modules/typescript/bin/tsc");
  const { status, stdout } = spawnSync(process.execPath, [tsc, "--noEmit", "-p", folder], {
    encoding: "utf8",
  });
  return { status, stdout };
}

for (const [title, folder] of Object.entries({
  "awkward configs": FIXTURES,
  "configs as people have them": sharedPath(SHARED),
})) {
  describe(title, () => {
    if (folder !== FIXTURES) beforeEach((context) => skipWithoutShared(context, SHARED));

    const sound = () => vmidsIn(folder).filter((vmid) => vmid !== DAMAGED);

    test("stopped, they adopt as one stack that type-checks", async () => {
      const { source, ids } = await adoptsUnchanged(await labWith(folder), "--all");
      expect(new Set(ids)).toEqual(new Set([...sound(), 9000]));
      expect(typeErrorsIn(source)).toEqual({ status: 0, stdout: "" });
    });

    test("running, each adopts as a project of its own", async () => {
      const { bed } = await labWith(folder);
      for (const vmid of sound()) {
        if (!bed.controls.config(vmid).template) bed.controls.setRunning(vmid, true);
        expect((await adoptsUnchanged(new SourceLab(bed), String(vmid))).ids).toEqual([vmid]);
      }
    });
  });
}

test("the stack reads well, and holds no secret", async () => {
  const { stdout, stderr } = await (await labWith(FIXTURES)).import(...vmidsIn(FIXTURES).map(String));
  await expect(stdout).toMatchFileSnapshot("golden/awkward.txt");
  const [, hash] = /cipassword: (.*)/.exec(readFileSync(join(FIXTURES, "301.conf"), "utf8"));
  for (const secret of [hash, "hunter2"]) expect(stdout + stderr).not.toContain(secret);
  expect(stderr).toContain('web-302 name: The name "web" is also used by web-301.');
});

test("a description arrives as it is, whatever it holds", async () => {
  const lab = await labWith(FIXTURES);
  const { stdout } = await lab.import("302");
  expect(lab.specOf(stdout).resources[0].description).toBe(lab.bed.controls.config(302).description);
});

test("a volume that is attached twice is named, and fails only a run that asked for that VM", async () => {
  const { bed } = await labWith(FIXTURES);
  const drive = "local-lvm:vm-400-disk-0,size=1G";
  bed.controls.addVm("pve1", 400, { name: "twice", scsi0: drive, scsi1: drive });
  const damage =
    /VM 400 \("twice"\): Left out. Its volume local-lvm:vm-400-disk-0 is attached at scsi0, scsi1/;
  const stderr = expect.stringMatching(damage);
  const others = expect.stringContaining("vmid: 301");

  expect(await runImport(bed.env, "400")).toEqual({ code: 1, stdout: "", stderr });
  expect(await runImport(bed.env, "400", "301")).toEqual({ code: 1, stdout: others, stderr });
  expect(await runImport(bed.env, "--all")).toEqual({ code: 0, stdout: others, stderr });
});

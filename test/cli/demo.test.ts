import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { Sandbox } from "./sandbox";

const root = join(import.meta.dirname, "../..");

test("the demo removes a middle disk beside a CSI volume, and gets the same volume back", async () => {
  const { stdout } = await promisify(execFile)(process.execPath, [join(root, "scripts/demo.mjs")]);
  const [, volume] = /detach disk "wal" from scsi2, keeping (\S+)/.exec(stdout);
  expect(stdout).toMatch(/scsi4 .*vm-9999-pvc.*foreign/);
  expect(stdout).toContain(`attach disk "wal" at scsi2 (${volume})`);
  expect(stdout).toMatch(/\+ +scsi5 +cache/);
});

test("the smallest stack plans one VM with four data disks", async () => {
  const sandbox = new Sandbox();
  sandbox.write("main.ts", readFileSync(join(root, "stacks/minimal.ts"), "utf8"));
  await expect(await sandbox.succeeds("plan main.ts --simulate")).toMatchFileSnapshot("golden/minimal.txt");
});

import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Sandbox } from "../cli/sandbox";
import { startLab, TEMPLATE } from "./support/lab";

test("the example stack is planned, applied and destroyed by the command line", async () => {
  const { proxy, admin, guests, datastores } = await startLab();
  guests.script("db", { reports: ([mac]) => [{}, { nics: [{ mac, addresses: ["192.0.2.10"] }] }] });
  const sandbox = new Sandbox();
  Object.assign(sandbox.env, proxy.env);
  const example = readFileSync(new URL("../../stacks/vsphere.ts", import.meta.url), "utf8");
  sandbox.write("main.ts", example.replace("datastore1", "LocalDS_0"));

  const plan = await sandbox.succeeds("plan main.ts --out plan.json");
  expect(plan).toMatch(/scsi1:0 +wal/);
  await sandbox.succeeds("apply main.ts --plan plan.json --yes");
  await sandbox.succeeds("plan main.ts --detailed-exitcode");
  const db = await admin.vm("db");
  expect(db).toMatchObject({ folder: "slotwise/example", cores: 4, disks: { "scsi1:0": { gib: 20 } } });
  expect(await sandbox.succeeds("output main.ts --json")).toContain(db.config.value("instanceUuid"));

  const volume = await admin.attachForeignDisk("worker-1", "scsi0:1");
  expect(await sandbox.succeeds("destroy main.ts --yes")).toContain(`spares ${volume}`);
  expect([await admin.vmNames(), datastores.exists(volume)]).toEqual([[TEMPLATE], true]);
  expect(proxy.named("Logout")).toHaveLength(proxy.named("Login").length);
});

import { expect, test } from "vitest";
import { startLab, TEMPLATE } from "./support/lab";

const db = (props = {}) => ({ db: { template: TEMPLATE, disks: [{ name: "data", size: "1G" }], ...props } });

test("a released VM keeps running, and is no longer ours", async () => {
  const { lab, admin } = await startLab();
  await lab.apply(db({ whenRemoved: "release" }));
  const { disks } = await admin.vm("db");
  await lab.apply({});
  expect(await admin.vm("db")).toMatchObject({ isOn: true, disks });
  expect(await lab.refusal(db())).toContain("adopt");
});

test("a VM that was stopped and kept comes back with its disks", async () => {
  const { lab, admin } = await startLab();
  await lab.apply(db({ whenRemoved: "stop" }));
  const { disks } = await admin.vm("db");
  await lab.apply({});
  expect((await admin.vm("db")).isOn).toBe(false);
  await lab.apply(db());
  expect(await admin.vm("db")).toMatchObject({ isOn: true, disks });
});

test("a VM that is not ready after its rebuild gets its old boot disk back", async () => {
  const { lab, admin } = await startLab();
  const stack = db({ hooks: { ready: ["ready"] } });
  const bootFile = async () => (await admin.vm("db")).disks["scsi0:0"].file;
  await lab.apply(stack);
  const good = await bootFile();
  lab.runProgram = async () => ({ how: "unstarted", why: "ENOENT" });
  expect((await lab.tryApply(stack, { rebuild: ["db"] })).problems).toContain("rollback");
  expect(await bootFile()).not.toBe(good);
  lab.runProgram = undefined;
  await lab.apply(stack, { rollback: true, only: ["db"] });
  expect([await bootFile(), (await admin.vm("db")).isOn]).toEqual([good, true]);
  await lab.apply(stack, { mode: "prune" });
});

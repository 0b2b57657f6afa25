import { expect, test } from "vitest";
import { idsOf, writesDuring } from "../day-two/support";
import { edited, example, exampleLab } from "./example";

const stack = example("nas");
const swapped = edited(stack, "ZA100002", "ZB900007");

/** Made by root. The lab is left with its token. */
async function runningNas() {
  const lab = await exampleLab();
  lab.env = lab.bed.rootLogin;
  const id = idsOf((await lab.apply(stack)).next).nas;
  lab.env = {};
  return { lab, id, controls: lab.bed.controls, before: lab.bed.controls.config(id) };
}

test("it has four host disks by id, the HBA and its place in the start order", async () => {
  const { before } = await runningNas();
  for (const bay of [1, 2, 3, 4]) {
    expect(before[`scsi${bay}`]).toMatch(`/dev/disk/by-id/ata-ST8000VN004_ZA10000${bay},`);
    expect(before[`scsi${bay}`]).toMatch(`serial=ZA10000${bay}`);
  }
  expect(before).toMatchObject({
    hostpci0: "mapping=hba,pcie=1",
    startup: "order=1,up=60",
    boot: "order=scsi0",
  });
});

test("a failed disk is swapped live in its slot, and no other slot is written", async () => {
  const { lab, id, controls, before } = await runningNas();
  lab.env = lab.bed.rootLogin;
  const writes = await writesDuring(lab.bed, () => lab.apply(swapped));
  expect(controls.config(id)).toEqual({
    ...before,
    scsi2: before.scsi2.replaceAll("ZA100002", "ZB900007"),
    description: expect.any(String),
  });
  const keys = writes.flatMap(({ params }) => [...Object.keys(params), params.delete ?? ""]);
  expect(new Set(keys.filter((key) => key.startsWith("scsi")))).toEqual(new Set(["scsi2"]));
  expect(controls.startCount(id)).toBe(1);
});

test("a token changes memory, and resends no root-only key", async () => {
  const { lab, id, controls } = await runningNas();
  const writes = await writesDuring(lab.bed, () =>
    lab.apply(edited(stack, '"16G"', '"24G"'), { allow: ["restart"] }),
  );
  expect(controls.config(id).memory).toBe("24576");
  expect(new Set(writes.flatMap(({ params }) => Object.keys(params)))).toEqual(
    new Set(["memory", "description", "digest", "timeout"]),
  );
});

test("a token is refused the swap at plan, before the old disk is taken out", async () => {
  const { lab } = await runningNas();
  expect(await lab.refusal(swapped)).toMatch(
    /^storage\/pve\/nas disks\[bay2]: .*root@pam.*whole controller.*$/,
  );
});

test("it cannot be destroyed by accident", async () => {
  const { lab } = await runningNas();
  expect(await lab.refusal(stack, { mode: "destroy" })).toContain("preventDestroy");
});

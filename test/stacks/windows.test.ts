import { expect, test } from "vitest";
import { GiB } from "../../lib/spec/size";
import { idsOf, volumeAt } from "../day-two/support";
import { edited, example, exampleLab } from "./example";

const stack = example("windows");

async function installed() {
  const lab = await exampleLab();
  const id = idsOf((await lab.apply(stack)).next).win11;
  return { lab, id, controls: lab.bed.controls, before: lab.bed.controls.config(id) };
}

test("it has Secure Boot, a TPM, three ISOs and a pinned machine", async () => {
  const { before } = await installed();
  expect(before).toMatchObject({
    bios: "ovmf",
    efidisk0: expect.stringMatching(/efitype=4m.*pre-enrolled-keys=1/),
    tpmstate0: expect.stringContaining("version=v2.0"),
    machine: expect.stringMatching(/^pc-q35-\d/),
    boot: "order=scsi0;ide0",
    ide0: expect.stringMatching(/^local:iso\/win11.iso,media=cdrom/),
    ide1: expect.stringMatching(/^local:iso\/virtio-win.iso,media=cdrom/),
    ide2: expect.stringMatching(/^local:iso\/unattend.iso,media=cdrom/),
  });
});

test("the system disk grows live, and nothing else changes", async () => {
  const { lab, id, controls, before } = await installed();
  const { changes } = await lab.apply(edited(stack, '"64G"', '"128G"'));
  expect(changes).toEqual(['grow disk "boot" 64G → 128G']);
  expect(volumeAt(lab.bed, id, "scsi0").size).toBe(128 * GiB);
  expect(controls.config(id)).toEqual({
    ...before,
    scsi0: expect.any(String),
    description: expect.any(String),
  });
  expect(controls.startCount(id)).toBe(1);
});

test("the ISOs are ejected live, and nothing waits for a restart", async () => {
  const { lab, id, controls, before } = await installed();
  const { next } = await lab.apply(edited(stack, /, iso: "[^"]*"/g, ""));
  const empty = "none,media=cdrom";
  expect(controls.config(id)).toEqual({
    ...before,
    ide0: empty,
    ide1: empty,
    ide2: empty,
    description: expect.any(String),
  });
  expect([controls.pending(id), next.resources[0].waiting, controls.startCount(id)]).toEqual([{}, [], 1]);
});

test("the drives go at a restart, which remakes neither the EFI disk nor the TPM", async () => {
  const { lab, id, controls, before } = await installed();
  const state = () => ["efidisk0", "tpmstate0"].map((slot) => volumeAt(lab.bed, id, slot));
  const volumes = state();
  const bare = edited(edited(stack, /cdroms: \[[^\]]*],/, ""), ', "installer"]', "]");
  await lab.apply(bare, { allow: ["restart"] });
  const { ide0: _0, ide1: _1, ide2: _2, ...rest } = before;
  expect(controls.config(id)).toEqual({ ...rest, boot: "order=scsi0", description: expect.any(String) });
  expect(state()).toEqual(volumes);
});

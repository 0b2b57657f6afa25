import { truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { CloudImage, Vm } from "slotwise";
import { expect, test } from "vitest";
import { MiB } from "../../../lib/spec/size";
import { serveFiles } from "../../day-two/support";
import { simulatorLab } from "../../support/proxmox-bed";
import { PACKED, QCOW2, RAW, temporaryFolder } from "./samples";

const VMDK = Buffer.alloc(1024);
VMDK.write("KDMV");
VMDK.writeBigUInt64LE(BigInt((200 * MiB) / 512), 12);

const stack = (source, size?: string) => (pve) =>
  new Vm(pve, "db", { image: new CloudImage(pve, "os", source), bootDisk: { size } });

test.each([
  ["qcow2", QCOW2, "200M"],
  ["vmdk", VMDK, "200M"],
  ["packed qcow2", gzipSync(QCOW2), "200M"],
  ["raw", RAW, "200M", 200 * MiB],
  ["packed raw", Buffer.concat(Array(20).fill(PACKED.gz)), "20M"],
  ["xz raw", Buffer.concat(Array(200).fill(PACKED.xz)), "200M"],
])("a local %s image that does not fit is refused at plan", async (_format, bytes, size, length?) => {
  const lab = await simulatorLab();
  const file = join(temporaryFolder(), "os.img");
  writeFileSync(file, bytes);
  if (length) truncateSync(file, length);
  expect(await lab.refusal(stack({ file }, "8M"))).toMatch(new RegExp(`bootDisk.size.*${size}.*8M`));
  expect(await lab.refusal(stack({ file }, size))).toBe("");
});

test("an .img.bz2 is unpacked and stored", async () => {
  const lab = await simulatorLab();
  const { url } = await serveFiles({ "os.img.bz2": PACKED.bz2 });
  await lab.apply(stack({ url: url("os.img.bz2") }, "1G"));
  const stored = lab.bed.controls.volumes().find(({ volid }) => volid.includes(":import/"));
  expect(stored).toMatchObject({
    volid: expect.stringMatching(/slotwise-os-\w{12}\.raw$/),
    size: RAW.length,
  });
});

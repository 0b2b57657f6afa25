import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { CloudImage, Vm, VmFleet } from "slotwise";
import { expect, test } from "vitest";
import { MiB } from "../../lib/spec/size";
import { PACKED, QCOW2, RAW, sha256, temporaryFolder } from "../proxmox/images/samples";
import { textOf } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { filesOf, idsOf, NODES, serveFiles, volumeAt, writesDuring } from "./support";

const fromImage =
  (source, props = {}) =>
  (pve) =>
    new Vm(pve, "db", { image: new CloudImage(pve, "os", source), ...props });

const fleetFrom =
  (source, count = 6) =>
  (pve) => {
    const image = new CloudImage(pve, "os", source);
    return new VmFleet(pve, "web", { count, nodes: NODES, vm: { image, power: "stopped" } });
  };

test("a cloud .img is named for its real format, and its VM gets the defaults that such images need", async () => {
  const lab = await simulatorLab();
  const { url } = await serveFiles({ "cloud.img": QCOW2 });
  const { next } = await lab.apply(fromImage({ url: url("cloud.img"), sha256: sha256(QCOW2) }));
  expect(filesOf(lab.bed, "image")).toEqual([expect.stringMatching(/slotwise-cloud-\w+\.qcow2$/)]);
  expect(lab.bed.controls.config(idsOf(next).db)).toMatchObject({
    scsi0: expect.stringContaining("size=200M"),
    ide2: expect.stringContaining("cloudinit"),
    serial0: "socket",
    ipconfig0: "ip=dhcp",
    ciupgrade: "0",
  });
});

test.each(["gz", "xz", "zst"])(
  "an image packed with %s is unpacked here and uploaded, with progress",
  async (packing) => {
    const lab = await simulatorLab();
    const { url } = await serveFiles({ [`disk.${packing}`]: PACKED[packing] });
    const stages = new Set();
    const { next } = await lab.apply(
      fromImage({ url: url(`disk.${packing}`), sha256: sha256(PACKED[packing]) }),
      {
        onEvent: (event) => event.type === "transfer" && stages.add(event.transfer.label.split(" ")[0]),
      },
    );
    expect([...stages]).toEqual(["downloading", "unpacking", "uploading"]);
    expect(lab.bed.writes().find(({ path }) => path.endsWith("/upload")).params).toMatchObject({
      content: "import",
      checksum: sha256(RAW),
    });
    expect(volumeAt(lab.bed, idsOf(next).db, "scsi0").size).toBeGreaterThanOrEqual(MiB);
  },
);

test("a local file is uploaded once, and again when it has changed", async () => {
  const lab = await simulatorLab();
  const file = join(temporaryFolder(), "disk.img");
  const uploads = async (count) =>
    (await writesDuring(lab.bed, () => lab.apply(fleetFrom({ file }, count)))).filter(({ path }) =>
      path.endsWith("/upload"),
    ).length;
  writeFileSync(file, RAW);
  expect([await uploads(3), await uploads(4)]).toEqual([3, 0]);
  writeFileSync(file, QCOW2);
  expect(await uploads(5)).toBe(1);
});

test("an image is fetched once for each node, or once in all for shared storage, and the plan says so", async () => {
  const lab = await simulatorLab();
  const { url, downloads } = await serveFiles({ "a.qcow2": QCOW2, "b.qcow2": QCOW2 });
  const { plan } = await lab.apply(fleetFrom({ url: url("a.qcow2") }));
  expect(textOf(plan, "note")).toBe(
    `lab/pve/os: The image is fetched from ${url("a.qcow2")} and kept in local on pve1, local on pve2, local on pve3.`,
  );
  expect(textOf((await lab.apply(fleetFrom({ url: url("a.qcow2") }, 7))).plan, "note")).toBe("");
  expect(downloads).toHaveLength(3);

  lab.bed.controls.setStorage("nfs", { type: "dir", content: ["import"], shared: true });
  await lab.apply(fleetFrom({ url: url("b.qcow2") }, 10));
  expect(downloads.slice(3)).toEqual(["b.qcow2"]);
});

test("that note leaves out a URL's query, which may be a signature", async () => {
  const lab = await simulatorLab();
  const plan = await lab.plan(fromImage({ url: "https://images.example.com/os.img?signature=hunter2" }));
  expect(textOf(plan, "note")).toContain("from https://images.example.com/os.img and");
});

const cutOff = (bytes) => (response) => {
  response.writeHead(200, { "content-length": bytes.length * 2 });
  response.write(bytes, () => response.destroy());
};

test.each([
  ["a wrong checksum", "os.qcow2", QCOW2, { sha256: sha256(RAW) }, /has the checksum \w+, not the stated/],
  ["a wrong checksum of an archive", "os.gz", PACKED.gz, { sha256: sha256(RAW) }, /before any unpacking/],
  ["a download that is cut off", "os.qcow2", cutOff(QCOW2), {}, /cut off while downloading/],
  ["an archive that is cut off", "os.xz", PACKED.xz.subarray(0, 200), {}, /cannot be unpacked as xz/],
  ["a login page", "os.img", "<!doctype html>", {}, /is a web page/],
  ["a dead link", "os.img", undefined, {}, /HTTP 404/],
])("%s is a clear error that leaves nothing behind", async (_, name, content, props, message) => {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  const { url } = await serveFiles({ [name]: content });
  const volumes = controls.volumes();
  const { problems, result } = await lab.tryApply(fleetFrom({ url: url(name), ...props }, 2));
  expect(problems).toMatch(message);
  expect(result.resources.map(({ status }) => status)).toEqual(["failed", "failed"]);
  expect([controls.vmids(), controls.volumes()]).toEqual([[9000], volumes]);
});

test("an image that is larger than the boot disk makes no VM", async () => {
  const lab = await simulatorLab();
  const { url } = await serveFiles({ "os.img": QCOW2 });
  const { problems } = await lab.tryApply(fromImage({ url: url("os.img") }, { bootDisk: { size: "100M" } }));
  expect(problems).toContain("holds a disk of 200M, which does not fit in 100M");
  expect(lab.bed.controls.vmids()).toEqual([9000]);
});

test("a bad image fails a rebuild before the VM is touched", async () => {
  const lab = await simulatorLab();
  const { url } = await serveFiles({ "os.img": QCOW2 });
  const id = idsOf((await lab.apply(fromImage({ url: url("os.img") }))).next).db;
  const config = lab.bed.controls.config(id);
  const { problems } = await lab.tryApply(fromImage({ url: url("gone.img") }), { rebuild: ["db"] });
  expect(problems).toContain("HTTP 404");
  expect([lab.bed.controls.config(id), lab.bed.controls.isRunning(id)]).toEqual([config, true]);
});

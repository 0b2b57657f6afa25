import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { nativeProject } from "./native-support";

const template = "debian-12";
const nics = [
  { name: "wan", ipv4: "192.0.2.10/24", gateway4: "192.0.2.1" },
  { name: "backup", ipv4: "198.51.100.10/24", gateway4: "198.51.100.1" },
];

const metaDataOf = ({ vm }) => parse(Buffer.from(vm.extra_config["guestinfo.metadata"], "base64").toString());

test("Telmate's cloud-init drive stays on ide2 unless it is pinned", () => {
  const disksOf = (cloudInit) =>
    nativeProject("telmate").db({ template, firmware: "uefi", cloudInit }).vm.disks;
  expect(disksOf({}).ide.ide2).toHaveProperty("cloudinit");
  expect(disksOf({ slot: "scsi30" }).scsi.scsi30).toHaveProperty("cloudinit");
});

test("Telmate gives an ARM VM neither IDE nor an x86 CPU", () => {
  const { vm } = nativeProject("telmate").db({ cloudInit: {}, proxmox: { machine: "virt" } });
  expect([Object.keys(vm.disks), vm.cpu.type]).toEqual([["scsi"], "host"]);
});

test.each([
  ["telmate", { metaData: "a: 1" }, /cloudInit.metaData: .*cannot hand text/],
  ["vsphere", { slot: "ide2" }, /cloudInit.slot: .*needs no drive/],
])("%s refuses %j", (route, cloudInit, message) => {
  expect(() => nativeProject(route).db({ template, cloudInit })).toThrow(message);
});

test("vSphere's provider gets metaData, and another instance for it", () => {
  const project = nativeProject("vsphere");
  const [before, after] = [{}, { metaData: "rack: a" }].map((cloudInit) =>
    metaDataOf(project.db({ template, cloudInit })),
  );
  expect(after.rack).toBe("a");
  expect(after["instance-id"]).not.toBe(before["instance-id"]);
});

test("there the lowest slot has the default route, but a VM of the first release keeps its own", () => {
  const project = nativeProject("vsphere");
  const metricOfWan = () => metaDataOf(project.db({ template, nics })).network.ethernets.wan.routes[0].metric;
  expect([metricOfWan(), metricOfWan()]).toEqual([undefined, undefined]);
  const lock = JSON.parse(project.lockText(), (key, value) => (key === "gateways" ? undefined : value));
  writeFileSync(project.lockPath, JSON.stringify(lock));
  expect(metricOfWan()).toBe(2001);
});

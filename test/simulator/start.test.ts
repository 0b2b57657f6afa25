import { describe, expect, it } from "vitest";
import type { WorldDescription } from "../../lib/simulator";
import { qemu, simulate } from "./support/api";

const world: WorldDescription = {
  cpus: 8,
  cpuModels: ["fleet"],
  bridges: [
    "vmbr0",
    { name: "aware", vlanAware: true, mtu: 9000 },
    { name: "ovs", ovs: true },
    { name: "vnet1", zone: "lab" },
    { name: "hidden", unlisted: true },
    { name: "first", nodes: ["pve1"] },
  ],
};

const HOTPLUG = { hotplug: "memory", numa: 1 };

async function start(config: Record<string, string | number>) {
  const { data, outcome, controls } = await simulate({ world });
  controls.addVm("pve1", 100, config);
  return { ...(await outcome(await data(`POST ${qemu(100)}/status/start`))), runs: controls.isRunning(100) };
}

describe("a start", () => {
  it.each([
    [{ cores: 1, vcpus: 2 }, "maxcpus must be equal to or greater"],
    [{ cores: 3, sockets: 3 }, "MAX 8 vcpus"],
    [{ cpu: "host", kvm: 0 }, "requires KVM"],
    [{ cpu: "cortex-a57" }, "does not exist for configured vCPU architecture 'x86_64'"],
    [{ cpu: "kvm32", bios: "ovmf" }, "32-bit CPU types"],
    [{ "amd-sev": "type=std" }, "change the BIOS to OVMF"],
    [{ machine: "pc-q35-12.0" }, "too old to run machine type 'pc-q35-12.0+pve0'"],
    [{ machine: "pc-q35-9.2+pve7" }, "max feature level for 9.2 is pve1"],
    [{ machine: "pc-q35-8.7" }, "unsupported machine type"],
    [{ machine: "virt" }, "unsupported machine type"],
    [{ arch: "aarch64", machine: "q35" }, "unsupported machine type"],
    [{ arch: "aarch64", ide2: "local-lvm:cloudinit" }, "no IDE bus"],
    [{ arch: "aarch64", serial1: "socket" }, "isa-serial"],
    [{ arch: "aarch64", cores: 2, hotplug: "cpu" }, "Hotplug of non x86_64 CPU"],
    [{ hotplug: "memory" }, "NUMA needs to be enabled"],
    [{ ...HOTPLUG, memory: 512 }, "minimum memory must be 1024MB"],
    [{ ...HOTPLUG, memory: 1100 }, "must be aligned to 512"],
    [{ ...HOTPLUG, numa0: "cpus=0,memory=512" }, "custom NUMA topology"],
    [{ ...HOTPLUG, memory: 1024, virtiofs0: "share" }, "virtio-fs"],
    [{ numa: 1, numa0: "cpus=0,memory=256" }, "total memory for NUMA nodes"],
    [{ numa: 1, numa0: "cpus=0" }, "missing NUMA node0 memory"],
    [{ numa: 1, numa0: "cpus=0-1,memory=512" }, "smaller than maxcpus"],
    [{ numa: 1, numa0: "cpus=0,memory=512,hostnodes=0" }, "define a policy"],
    [{ hugepages: "2" }, "numa needs to be enabled to use hugepages"],
    [{ hugepages: "1024", numa: 1 }, "not a multiple of the requested hugepages size"],
    [{ hugepages: "2", numa: 1, sockets: 2 }, "host NUMA node1 doesn't exist"],
    [{ memory: 2 * 1024 ** 2 }, "Cannot allocate memory"],
    [{ vga: "cirrus,memory=32" }, "Invalid cirrus_vga ram size"],
    [{ hostpci0: "mapping=gpu,pcie=1" }, "q35 machine model is not enabled"],
    [{ hostpci0: "mapping=gpu", hostpci1: "mapping=gpu" }, "assigned more than once"],
    [{ hostpci0: "00:02.0,legacy-igd=1" }, "requires VGA mode to be 'none'"],
    [{ usb5: "spice" }, "using usb5 is only possible"],
    [{ scsi0: "ceph:1,aio=native,cache=writeback" }, "requires cache.direct=on"],
    [{ virtio0: "none,media=cdrom" }, "needs media"],
    [{ net0: "e1000,bridge=vmbr9" }, "QEMU exited"],
    [{ net0: "virtio,bridge=vmbr0,trunks=10" }, "vlan aware feature need to be enabled"],
    [{ net0: "virtio,bridge=vnet1,tag=10" }, "vm vlans are not allowed on vnet vnet1"],
    [{ net0: "virtio,bridge=vmbr0,mtu=9000" }, "bigger than the bridge MTU '1500'"],
    [{ net0: "virtio,bridge=vmbr0,mtu=500" }, "smaller than the IP minimum"],
  ])("of %j is refused: %s", async (config, reason) => {
    expect(await start(config)).toMatchObject({ runs: false, log: expect.stringContaining(reason) });
  });

  it.each([
    [{ machine: "q35", ide1: "none,media=cdrom", ide3: "none,media=cdrom" }, "OK"],
    [{ machine: "pc-i440fx-9.2+pve1", ostype: "l26", usb13: "spice", cpu: "custom-fleet" }, "OK"],
    [{ arch: "aarch64", cpu: "cortex-a57", scsi1: "local-lvm:cloudinit" }, "OK"],
    [{ ...HOTPLUG, memory: 1536 }, "OK"],
    [{ net0: "virtio,bridge=aware,trunks=10,mtu=9000", net1: "virtio,bridge=ovs,trunks=10" }, "OK"],
    [{ net0: "virtio,bridge=hidden,tag=10", net1: "virtio,bridge=vnet1" }, "OK"],
    [{ bios: "ovmf" }, "WARNINGS: 1"],
    [{ net0: "e1000,bridge=vmbr0,mtu=9000" }, "WARNINGS: 1"],
    [{ scsi0: "ceph:1,iothread=1" }, "WARNINGS: 1"],
  ])("of %j ends %s", async (config, exitstatus) => {
    expect(await start(config)).toMatchObject({ runs: true, exitstatus });
  });

  it("needs what may have gone since the config was written", async () => {
    const { task, controls } = await simulate({ world });
    controls.addVm("pve1", 100, { cpu: "custom-fleet" });
    controls.addVm("pve1", 101, { scsi0: "local:1" });
    controls.addVm("pve1", 102, { hostpci0: "mapping=gpu" });
    controls.addVm("pve1", 103, { hostpci0: "mapping=gpu" });
    controls.setCpuModels([]);
    controls.setStorage("local", { content: ["iso"] });
    controls.setRunning(102, true);
    expect(await task(`POST ${qemu(100)}/status/start`)).toBe("Custom cputype 'fleet' not found");
    expect(await task(`POST ${qemu(101)}/status/start`)).toContain("does not support content-type 'images'");
    expect(await task(`POST ${qemu(103)}/status/start`)).toContain("already in use by VMID '102'");
    controls.setRunning(102, false);
    expect(await task(`POST ${qemu(103)}/status/start`)).toBe("OK");
  });

  it("on the target is part of a live migration", async () => {
    const { task, controls } = await simulate({ world });
    controls.addVm("pve1", 100, { net0: "virtio,bridge=first" }, { running: true });
    expect(await task(`POST ${qemu(100)}/migrate`, { target: "pve2", online: 1 })).toBe("migration problems");
  });
});

describe("an update", () => {
  it.each([
    [{ cpu: "Haswell-v9" }, "is not defined"],
    [{ cpu: "custom-other" }, "Custom cputype 'other' not found"],
    [{ cpu: "host,flags=+avx" }, "must be a subset of"],
    [{ machine: "pc,viommu=intel" }, "set the machine type to q35"],
    [{ vga: "serial0,clipboard=vnc" }, "not compatible with VNC clipboard"],
    [{ net0: "virtio,bridge=vmbr0,mtu=9000" }, "bigger than the bridge MTU"],
    [{ net0: "virtio,bridge=vmbr0,trunks=10" }, "netdev_add"],
  ])("of a running VM with %j is refused", async (params, reason) => {
    const { data, controls } = await simulate({ world });
    controls.addVm("pve1", 100, {}, { running: true });
    await expect(data(`PUT ${qemu(100)}/config`, params)).rejects.toThrow(reason);
  });

  it.each([
    ["cdn", "cdn"],
    ["order=scsi0", "order=scsi0;ide2"],
  ])("with a new CD-ROM makes the boot order %s into %s", async (boot, after) => {
    const { controls } = await simulate();
    controls.addVm("pve1", 100, { scsi0: "ceph:1", boot });
    controls.editConfig(100, { ide2: "none,media=cdrom" });
    expect(controls.config(100).boot).toBe(after);
  });
});

it("a node lists its bridges, CPU models and machines", async () => {
  const { data } = await simulate({ world });
  const names = async (params: object) =>
    (await data("GET /nodes/pve2/network", params)).map(({ iface }) => iface);
  expect(await names({ type: "any_bridge" })).toEqual(["vmbr0", "aware", "ovs", "vnet1"]);
  expect(await names({})).toEqual(["vmbr0", "aware", "ovs"]);
  expect(await data("GET /nodes/pve2/network/aware")).toMatchObject({ bridge_vlan_aware: 1, mtu: "9000" });
  expect(await data("GET /nodes/pve2/capabilities/qemu/cpu")).toEqual(
    expect.arrayContaining([
      { name: "host", vendor: "default", custom: 0 },
      { name: "custom-fleet", vendor: "default", custom: 1 },
    ]),
  );
  expect(await data("GET /nodes/pve2/capabilities/qemu/machines")).toContainEqual({
    id: "pc-q35-9.2+pve1",
    type: "q35",
    version: "9.2+pve1",
  });
});

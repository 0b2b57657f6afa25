import * as cdktf from "cdktf";
import { buildSync } from "esbuild";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { runInNewContext } from "node:vm";
import * as slotwise from "slotwise";
import { expect, test } from "vitest";
import { useLock } from "../../constructs/collect";
import { memoryLock } from "../../lib/slots/lock-file";
import { scratchDir, SSH_KEY } from "../constructs/support";
import { disks, nativeProject, nics } from "./native-support";

const { App, TerraformOutput, TerraformVariable } = cdktf;
const { Secret, Vm, VmFleet } = slotwise;

const CLONE = { template: "debian-12" };
const db = (props, clusterProps = {}) => nativeProject("telmate").db(props, clusterProps);

const slotsWith = (vm, key) =>
  Object.values(vm.disks).flatMap((bus) => Object.keys(bus).filter((slot) => key in bus[slot]));

test("a clone states what the provider would otherwise overwrite", () => {
  const { vm } = db({
    template: 9000,
    cores: 4,
    memory: "8G",
    balloon: false,
    bootDisk: { size: "20G", format: "qcow2" },
    nics: [{ name: "lan", ipv4: "192.0.2.10/24", gateway4: "192.0.2.1", ipv6: "auto" }],
    cloudInit: { user: "ops", sshKeys: [SSH_KEY] },
    tags: ["Prod", "db"],
  });
  expect(vm).toMatchObject({
    name: "db",
    target_node: "pve1",
    clone_id: 9000,
    full_clone: true,
    power_state: "running",
    automatic_reboot: false,
    cpu: { cores: 4, sockets: 1, type: "x86-64-v2-AES" },
    memory: 8192,
    balloon: 0,
    scsihw: "virtio-scsi-single",
    serial: [{ id: 0, type: "socket" }],
    boot: "order=scsi0",
    disks: {
      scsi: { scsi0: { disk: { storage: "local-lvm", size: "20G", format: "qcow2", replicate: true } } },
      ide: { ide2: { cloudinit: { storage: "local-lvm" } } },
    },
    network: [{ id: 0, model: "virtio", bridge: "vmbr0", macaddr: expect.stringMatching(/^02(:\w\w){5}$/) }],
    ipconfig0: "ip=192.0.2.10/24,gw=192.0.2.1,ip6=auto",
    ciuser: "ops",
    sshkeys: SSH_KEY,
    tags: "prod;db",
  });
  expect(vm.startup_shutdown).toEqual({});
});

test("a list of disks keeps its slots, and only a removed disk's slot is left out", () => {
  const project = nativeProject("telmate");
  const before = project.db({ ...CLONE, disks: disks("a", "b", "c") }).vm.disks.scsi;
  const { vm } = project.db({ ...CLONE, disks: disks("d", "c", "b") });
  expect(slotsWith(vm, "disk")).toEqual(expect.arrayContaining(["scsi2", "scsi3", "scsi4"]));
  expect(vm.disks.scsi).toMatchObject({ scsi2: before.scsi2, scsi3: before.scsi3 });
  expect(vm.disks.scsi).not.toHaveProperty("scsi1");
});

test("a clone leaves every drive of its template alone, on whichever bus", () => {
  const { vm } = db({ ...CLONE, disks: disks("data") });
  expect(slotsWith(vm, "ignore")).toHaveLength(31 + 16 + 6 + 4 - 1);
  expect(vm.disks.scsi.scsi0).toEqual({ ignore: true });
  const ignored = vm.lifecycle.ignore_changes.filter((path) => path.startsWith("disks"));
  expect(ignored).toEqual(["disks[0].virtio", "disks[0].sata", "disks[0].ide"]);
});

test("removing the last disk of a bus is not ignored", () => {
  const project = nativeProject("telmate");
  project.db({ ...CLONE, disks: disks("data") });
  const { vm } = project.db(CLONE);
  expect(vm.disks.scsi).not.toHaveProperty("scsi1");
  expect(vm.lifecycle.ignore_changes).not.toContain("disks[0].scsi");
});

test("a stated boot disk warns of a larger template, and needs its size", () => {
  expect(db({ ...CLONE, bootDisk: { size: "2G" } }).warnings).toMatch(/for an empty one.*no larger than 2G/);
  expect(() => db({ ...CLONE, bootDisk: { ssd: true } })).toThrow("bootDisk.size");
});

test("foreignSlots are ignored slots, and cannot be given up unnoticed", () => {
  const project = nativeProject("telmate");
  const props = { bootDisk: { size: "8G" }, disks: disks("data") };
  const { vm } = project.db({ ...props, foreignSlots: "scsi1-scsi3" });
  expect(slotsWith(vm, "ignore")).toEqual(["scsi1", "scsi2", "scsi3"]);
  expect(slotsWith(vm, "disk")).toEqual(["scsi0", "scsi4"]);
  expect(() => project.db({ ...props, foreignSlots: "scsi1-scsi2" })).toThrow("no longer has scsi3");
  expect(() => db({ foreignSlots: "net1" })).toThrow("deletes every NIC");
});

test("a bus with foreign slots is never left to ignore_changes", () => {
  const foreignSlots = "scsi1-scsi24";
  expect(db({ ...CLONE, foreignSlots }).vm.lifecycle.ignore_changes).not.toContain("disks[0].scsi");
  for (const origin of [
    { bootDisk: { size: "8G", bus: "virtio" } },
    { ...CLONE, bootDisk: { slot: "virtio0" } },
    {},
  ]) {
    expect(() => db({ ...origin, foreignSlots })).toThrow(/foreignSlots: .*declares none on scsi/);
    const { vm } = db({ ...origin, foreignSlots, cdroms: [{ name: "empty", slot: "scsi30" }] });
    expect(vm.lifecycle.ignore_changes.filter((path) => /^disks$|scsi$/.test(path))).toEqual([]);
  }
});

test("a linked clone is grown only in a stated format, unless the lock already has its size", () => {
  const linked = { ...CLONE, clone: "linked", bootDisk: { size: "8G" } };
  expect(() => db(linked)).toThrow('State bootDisk.format: "qcow2"');
  const { vm } = db({ ...linked, bootDisk: { size: "8G", format: "qcow2" } });
  expect(vm.disks.scsi.scsi0.disk).toMatchObject({ size: "8G", format: "qcow2" });
  const project = nativeProject("telmate");
  project.db({ ...linked, clone: "full" });
  expect(project.db(linked).vm.disks.scsi.scsi0.disk.format).toBe("raw");
});

const onNic = (props) => ({ nics: [{ name: "a", ...props }] });
const onDisk = (props) => ({ disks: [{ name: "a", size: "1G", ...props }] });

test.for([
  ["nics[a].extra.rate", onNic({ extra: { rate: 12.5 } })],
  ["nics[a].rate", onNic({ rate: 12.5 })],
  ["nics[a].rate", onNic({ rate: 20_000 })],
  ["nics[a].extra.queues", onNic({ extra: { queues: 65 } })],
  ["nics[a].mtu", onNic({ mtu: 500 })],
  ["disks[a].extra.iops_rd", onDisk({ extra: { iops_rd: 5 } })],
  ["disks[a].extra.mbps_wr", onDisk({ extra: { mbps_wr: 12.3 } })],
  ["disks[a].serial", onDisk({ size: undefined, device: "/dev/sdb", serial: "a.b" })],
  ["cdroms[a].iso", { cdroms: [{ name: "a", iso: "local:iso/a.img" }] }],
  ["cores", { cores: 129 }],
  ["memory", { memory: "5T" }],
  ["tags", { tags: ["c++"] }],
  ["proxmox.sockets", { proxmox: { sockets: 8 } }],
  ["proxmox.cpuType", { proxmox: { cpuType: "Penryn" } }],
  ["proxmox.pool", { proxmox: { pool: "lab/team" } }],
  ["proxmox.extra.cpulimit", { proxmox: { extra: { cpulimit: 1.5 } } }],
  ["proxmox.extra.affinity", { proxmox: { extra: { affinity: "3-1" } } }],
  ["proxmox.extra.cicustom", { proxmox: { extra: { cicustom: "user=local:snippets/a+b.yaml" } } }],
  ["proxmox.pci[a].host", { proxmox: { pci: [{ name: "a", host: "01:00.0;01:00.1" }] } }],
  ["proxmox.usb[a].host", { proxmox: { usb: [{ name: "a", host: "0x046d:0xc52b" }] } }],
] as const)("a value of %s that only the provider minds is refused", ([prop, props]) => {
  expect(() => db({ ...CLONE, ...props })).toThrow(`${prop}: The Telmate provider`);
});

test("values are spelled as the provider reads them back", () => {
  const { vm } = db({
    ...CLONE,
    proxmox: { extra: { affinity: "8,0-2,3,1" }, pci: [{ name: "a", host: "01:00" }] },
  });
  expect(db({ ...CLONE, dns: { servers: ["2001:DB8:0::1", "192.0.2.1"] } }).vm.nameserver).toBe(
    "2001:db8::1 192.0.2.1",
  );
  expect([vm.cpu.affinity, vm.pcis.pci0.raw.raw_id]).toEqual(["0-3,8", "0000:01:00"]);
});

test("removing the middle NIC leaves the others their ids, MACs and addresses", () => {
  const project = nativeProject("telmate");
  const [a, b, c] = ["a", "b", "c"].map((name, index) => ({ name, ipv4: `192.0.2.${index + 1}/24` }));
  const before = project.db({ ...CLONE, nics: [a, b, c] }).vm;
  const { vm } = project.db({ ...CLONE, nics: [c, a] });
  expect(vm.network).toEqual([before.network[0], before.network[2]]);
  expect([vm.ipconfig0, vm.ipconfig1, vm.ipconfig2]).toEqual([before.ipconfig0, undefined, before.ipconfig2]);
  expect(() => db({ nics: [{ name: "far", slot: "net16", ipv4: "dhcp" }] })).toThrow("only up to net15");
});

test("the boot order changes in the same apply as the disk that it named", () => {
  const project = nativeProject("telmate");
  const props = { bootDisk: { size: "8G" }, nics: nics("lan") };
  expect(project.db({ ...props, disks: disks("a"), bootOrder: ["a", "lan"] }).vm.boot).toBe(
    "order=scsi1;net0",
  );
  expect(project.db(props).vm.boot).toBe("order=scsi0;net0");
});

test("a blank VM is never made running", () => {
  const project = nativeProject("telmate");
  expect(() => project.db({ power: "running" })).toThrow(/already running.*power: "stopped"/);
  const { vm, warnings } = project.db({});
  expect(vm.power_state).toBe("stopped");
  expect(vm.lifecycle.ignore_changes).toContain("power_state");
  expect(warnings).toContain("made stopped");
  expect(project.db({ power: "running" }).vm.power_state).toBe("running");
});

test("the provider may restart only a VM that allows it, or that is to be off", () => {
  const rows = [{}, { restart: "auto" }, { power: "stopped" }];
  expect(rows.map((props) => db({ ...CLONE, ...props }).vm.automatic_reboot)).toEqual([false, true, true]);
});

test.for([
  ["vmid", { vmid: 101 }, { vmid: 102 }],
  ["firmware", {}, { firmware: "uefi" }],
  ["secureBoot", { firmware: "uefi" }, { secureBoot: true }],
  ["tpm", {}, { tpm: true }],
  ["proxmox.extra.cicustom", {}, { proxmox: { extra: { cicustom: "user=local:snippets/a.yaml" } } }],
])("a change of %s, which would replace the VM, is refused", ([prop, before, after]) => {
  const project = nativeProject("telmate");
  project.db({ ...CLONE, ...before });
  expect(() => project.db({ ...CLONE, ...after })).toThrow(
    new RegExp(`${prop as string}: .*would replace the VM`),
  );
});

test.for([
  ["storage", { storage: "ceph" }],
  ["format", { format: "qcow2" }],
  ["device", { size: undefined, device: "/dev/sdb" }],
])("a change of a disk's %s is refused", ([prop, change]) => {
  const project = nativeProject("telmate");
  project.db({ disks: disks("data") });
  expect(() => project.db({ disks: [{ name: "data", size: "10G", ...change }] })).toThrow(
    `disks[data].${prop as string}`,
  );
});

test("turning the balloon of a running VM off is warned of", () => {
  const project = nativeProject("telmate");
  expect(project.db({ ...CLONE, memory: "4G" }).vm.balloon).toBe(4096);
  expect(project.db({ ...CLONE, memory: "4G", balloon: false }).warnings).toContain("needs to be rebooted");
});

test("a change of address that the provider will refuse is warned of", () => {
  const project = nativeProject("telmate");
  const warningsAt = (ipv4, restart) =>
    project.db({ ...CLONE, nics: [{ name: "lan", ipv4 }], restart }).warnings;
  expect(warningsAt("dhcp", "never")).not.toContain("the deploy will fail");
  expect(warningsAt("192.0.2.1/24", "auto")).not.toContain("the deploy will fail");
  expect(warningsAt("192.0.2.2/24", "never")).toContain("the deploy will fail");
});

test("vmids come from the range, and stay", () => {
  const project = nativeProject("telmate");
  const vmids = (omit, count) => {
    const declare = (cluster) => new VmFleet(cluster, "w", { count, omit, vm: CLONE });
    return Object.values(project.synth(declare, { vmidRange: [200, 203] }).vms).map(({ vmid }) => vmid);
  };
  expect(vmids([], 3)).toEqual([200, 201, 202]);
  expect(vmids([0], 4)).toEqual([201, 202, 203]);
  expect(() => vmids([0], 5)).toThrow("No vmid up to 203");
});

test("what the stack reads is literal where the lock knows it, and else the provider's attribute", () => {
  const { json, outputs, vms } = nativeProject("telmate").synth((cluster, stack) => {
    const cidr = new TerraformVariable(stack, "cidr", {}).stringValue;
    const vm = new Vm(cluster, "db", {
      ...CLONE,
      disks: [...disks("data"), { name: "fast", size: "1G", bus: "virtio" }],
      nics: [
        { name: "lan", ipv4: "dhcp" },
        { name: "san", ipv4: cidr },
      ],
    });
    const { vmid, nodeName } = vm;
    const { mac, address } = vm.nic("lan");
    const paths = ["data", "fast"].map((name) => vm.disk(name).devicePath);
    const value = {
      vmid,
      nodeName,
      mac,
      address,
      san: vm.nic("san").address,
      boot: vm.disk("boot").slot,
      paths,
    };
    new TerraformOutput(stack, "all", { value });
  });
  const vm = vms["lab-c_db"];
  expect(outputs.all).toEqual({
    vmid: "${proxmox_vm_qemu.lab-c_db.vmid}",
    nodeName: "${proxmox_vm_qemu.lab-c_db.current_node}",
    mac: vm.network[0].macaddr,
    address: "${proxmox_vm_qemu.lab-c_db.default_ipv4_address}",
    san: "${local.lab-c_db_san_address}",
    boot: "scsi0",
    paths: [
      "/dev/disk/by-id/scsi-0QEMU_QEMU_HARDDISK_drive-scsi1",
      `/dev/disk/by-id/virtio-${vm.disks.virtio.virtio0.disk.serial}`,
    ],
  });
  expect(json.locals).toEqual({ "lab-c_db_san_address": '${split("/", "${var.cidr}")[0]}' });
  expect(vm).toMatchObject({ skip_ipv6: true, ipconfig1: "ip=${var.cidr}" });
  expect(vm).not.toHaveProperty("define_connection_info");
});

test("reading the reported address of a second NIC is refused", () => {
  const declare = (cluster) => new Vm(cluster, "db", { ...CLONE, nics: nics("a", "b") }).nic("b").address;
  expect(() => nativeProject("telmate").synth(declare)).toThrow(
    "nics[b]: The Telmate provider does not report",
  );
});

test("a token names a template by its type", () => {
  const { vms } = nativeProject("telmate").synth((cluster, stack) => {
    const variable = new TerraformVariable(stack, "t", {});
    new Vm(cluster, "a", { template: variable.numberValue });
    new Vm(cluster, "b", { template: variable.stringValue });
  });
  expect([vms["lab-c_a"].clone_id, vms["lab-c_b"].clone]).toEqual(["${var.t}", "${var.t}"]);
});

test("the connection is spelled as the provider wants it", () => {
  const credentials = { apiToken: Secret.fromFile("/run/secrets/pve") };
  const { json } = db(CLONE, { endpoint: "pve.example.com", credentials, tls: { insecure: true } });
  expect(json.provider.proxmox).toEqual([
    {
      alias: "lab-c",
      pm_api_url: "https://pve.example.com:8006/api2/json",
      pm_api_token_id: '${split("=", sensitive(chomp(file("/run/secrets/pve"))))[0]}',
      pm_api_token_secret: '${split("=", sensitive(chomp(file("/run/secrets/pve"))))[1]}',
      pm_tls_insecure: true,
    },
  ]);
  expect(Object.values(json.locals)).toEqual([
    expect.stringContaining('? file("/run/secrets/pve must be saved as UTF-8, without a byte-order mark")'),
  ]);
  expect(() => db(CLONE, { tls: { fingerprint: "AB" } })).toThrow("tls.fingerprint");
});

test("the example stack synthesizes without a warning", () => {
  const outdir = scratchDir();
  const { outputFiles } = buildSync({ entryPoints: ["stacks/telmate.ts"], format: "cjs", write: false });
  const app = new App({ outdir, stackTraces: false });
  useLock(app, memoryLock());
  const modules = { slotwise, cdktf: { ...cdktf, App: new Proxy(App, { construct: () => app }) } };
  runInNewContext(outputFiles[0].text, { require: (name) => modules[name] });

  const { stacks } = JSON.parse(readFileSync(join(outdir, "manifest.json"), "utf8"));
  const json = JSON.parse(readFileSync(join(outdir, stacks.telmate.synthesizedStackPath), "utf8"));
  expect(stacks.telmate.annotations).toEqual([]);
  expect(slotsWith(json.resource.proxmox_vm_qemu["telmate-pve_db"], "disk")).toEqual([
    "scsi1",
    "scsi2",
    "scsi3",
  ]);
});

import { Vm, VsphereCluster } from "slotwise";
import { expect, test } from "vitest";
import { emptyVm } from "../../lib/kinds/guest/observed";
import { formatDiagnostic } from "../../lib/spec/diagnostic";
import { GiB, MiB } from "../../lib/spec/size";
import { withNetwork } from "../../lib/vsphere/vm/first-boot/ignition";
import { vsphereVms } from "../../lib/vsphere/vm/rules";
import { lab, messagesOf } from "../constructs/support";

const SPEC = {
  key: "db",
  path: "lab/vc/db",
  defaultName: "db",
  placement: {},
  after: [],
  source: { kind: "template", template: "debian-12", linked: false },
  disks: [],
  cdroms: [],
  foreignSlots: [],
};
const disk = (more) => ({ disks: [{ name: "data", sizeBytes: GiB, options: {}, extra: {}, ...more }] });
const nic = (more) => ({ nics: [{ name: "lan", extra: {}, ...more }] });
const problemsOf = (props) => vsphereVms.validate({ ...SPEC, ...props }).map(formatDiagnostic);

test("the buses hold what vSphere's controllers hold", () => {
  const { diskBuses, nicBus } = vsphereVms;
  expect([...diskBuses, nicBus].map(({ name, slots }) => [name, slots.length])).toEqual([
    ["scsi", 60],
    ["sata", 120],
    ["nvme", 60],
    ["ide", 4],
    ["ethernet", 10],
  ]);
  expect(diskBuses[0].slots.slice(6, 8)).toEqual(["scsi0:6", "scsi0:8"]);
});

test.each([
  ["vmid", { vmid: 100 }],
  ["image", { source: { kind: "image", key: "ubuntu" } }],
  ["template", { source: { kind: "vm", key: "base" } }],
  ["tpm", { tpm: true }],
  ["agent", { agent: false }],
  ["startOnBoot", { startOnBoot: false }],
  ["cloudInit.storage", { cloudInit: { storage: "ds" } }],
  ["disks[data].device", disk({ device: "/dev/sdb" })],
  ["disks[data].format", disk({ format: "qcow2" })],
  ["disks[data].extra[mbps]", disk({ extra: { mbps: 1 } })],
  ["nics[lan].vlan", nic({ vlan: 20 })],
  ["nics[lan].model", nic({ model: "virtio" })],
  ["nics[lan].mtu", nic({ mtu: 9000 })],
])("%s is refused as something that vSphere cannot honour", (prop, props) => {
  expect(problemsOf(props)).toEqual([
    expect.stringContaining(`lab/vc/db ${prop}: It cannot be honoured on vSphere`),
  ]);
});

test.each([
  [{ memoryBytes: 1025 * MiB }, "Use 1028M."],
  [{ description: "\u001b[1m" }, "U+001B"],
  [{ cdroms: [{ name: "cd", iso: "local:iso/a.iso" }] }, "not a file on a datastore"],
  [{ vsphere: { extra: { memSize: 1 } } }, "Use memory."],
  [{ vsphere: { extra: { "slotwise.record": "" } } }, "keeps this key"],
  [{ cores: 1, vsphere: { extra: { numCPUs: 2 } } }, "also set by cores"],
  [{ cloudInit: {}, vsphere: { extra: { "guestinfo.userdata": "x" } } }, "also set by the cloudInit data"],
  [{ cloudInit: {}, vsphere: { customize: { os: "linux" } } }, "would each set up the guest"],
  [{ vsphere: { ignition: "variant: fcos" } }, "Butane"],
  [
    { vsphere: { ignition: '{"ignition":{"version":"3.4.0"},"storage":{"files":{}}}' } },
    "not an Ignition config",
  ],
  [{ source: { kind: "blank" }, vsphere: { customize: { os: "linux" } } }, "no guest to customize"],
  [{ tags: ["env/"] }, "lacks a category or a name"],
  [{ source: { kind: "template", template: "library:debian" } }, "lacks a library or an item"],
  [disk({ thin: true, options: { eagerZeroed: true } }), "no blocks to zero"],
  [{ memoryBytes: GiB, vsphere: { memoryReservation: 2 * GiB } }, "more than `memory`"],
  [{ vsphere: { cpuReservationMhz: 2, cpuLimitMhz: 1 } }, "more than `cpuLimitMhz`"],
  [
    { vsphere: { customize: { os: "windows", domain: "corp", domainUser: "joiner" } } },
    "domainPassword: Joining",
  ],
  [{ name: "sixteen-letters1", vsphere: { customize: { os: "windows" } } }, "at most 15"],
])("%j is refused", (props, words) => {
  expect(problemsOf(props)).toEqual([expect.stringContaining(words)]);
});

test.each(["null", '{"files":null}'])(
  "addresses are added to an Ignition config whose storage is %s",
  (storage) => {
    const ignition = `{"ignition":{"version":"3.4.0"},"storage":${storage}}`;
    expect(problemsOf({ vsphere: { ignition } })).toEqual([]);
    const nics = [{ name: "lan", mac: "00:50:56:00:00:01", ipv4: "dhcp", extra: {} }];
    expect(JSON.parse(withNetwork(ignition, nics, undefined)).storage.files).toHaveLength(2);
  },
);

test("what vSphere can honour passes", () => {
  const props = {
    agent: true,
    tags: [],
    ...disk({ thin: false, format: "vmdk" }),
    ...nic({ mtu: 9000, ipv4: "dhcp" }),
  };
  expect(problemsOf(props)).toEqual([]);
});

test.each([
  [{ key: "memoryMB", after: "4096" }, "live"],
  [{ key: "memoryMB", after: "1024" }, "offline"],
  [{ key: "numCPUs", after: "4" }, "live"],
  [{ key: "numCPUs", after: "3" }, "offline"],
  [{ key: "guestinfo.role", after: "db" }, "live"],
  [{ key: "tools.syncTime", after: "TRUE" }, "offline"],
  [{ type: "add-disk", name: "data", slot: "scsi1:0" }, "live"],
  [{ type: "add-disk", name: "data", slot: "ide0:0" }, "offline"],
  [{ type: "grow-disk", name: "data", slot: "sata0:0" }, "offline"],
  [{ type: "detach-disk", name: "data", slot: "scsi0:1" }, "live"],
  [{ type: "detach-disk", name: "boot", slot: "scsi0:0" }, "offline"],
])("on a running VM with hot-add, %j is %s", (action, effect) => {
  const settings = {
    memoryMB: "2048",
    numCPUs: "2",
    numCoresPerSocket: "2",
    memoryHotAddEnabled: "true",
    cpuHotAddEnabled: "true",
  };
  const live = { ...emptyVm({ id: "1", name: "db", node: "esx1" }), running: true, settings };
  expect(vsphereVms.effectOf({ type: "set", ...action }, live)).toBe(effect);
});

test.each([
  ["proxmox", { proxmox: {} }, "only Proxmox has it"],
  ["disks[data].ssd", { disks: [{ name: "data", size: "1G", ssd: false }] }, "only Proxmox has it"],
  ["nics[lan].firewall", { nics: [{ name: "lan", firewall: false }] }, "only Proxmox has it"],
  ["nics[lan].queues", { nics: [{ name: "lan", queues: 2 }] }, "only Proxmox has it"],
  ["nics[lan].qeues", { nics: [{ name: "lan", qeues: 2 }] }, "There is no prop"],
  ["vsphere.memoryLimit", { vsphere: { memoryLimit: true } }, "a limit, or false"],
  ["vsphere.memoryReservation", { vsphere: { memoryReservation: 1024 } }, "no unit"],
  [
    "vsphere.customize.domainPassword",
    { vsphere: { customize: { os: "windows", domainPassword: "x" } } },
    "Secret",
  ],
  ["name", { name: "x".repeat(81) }, "80 characters"],
])("%s is refused as the stack is read", (prop, props, words) => {
  const vm = new Vm(new VsphereCluster(lab().stack, "vc"), "db", props);
  expect(messagesOf(vm)).toEqual([expect.stringContaining(words)]);
  expect(messagesOf(vm)[0]).toContain(`lab/vc/db ${prop}:`);
});

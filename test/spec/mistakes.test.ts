import { TerraformStack } from "cdktf";
import { CloudImage, ProxmoxCluster, Secret, Vm, VmFleet, VsphereCluster } from "slotwise";
import { specOf } from "slotwise/testing";
import { describe, expect, test } from "vitest";
import { collect } from "../../constructs/collect";
import { lab, messagesOf } from "../constructs/support";

const disk = (props) => ({ disks: [{ name: "data", size: "1G", ...props }] });
const nic = (props) => ({ nics: [{ name: "lan", ...props }] });
const PRIVATE_KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n-----END OPENSSH PRIVATE KEY-----";

describe("a mistake in one VM is reported once, with its prop", () => {
  test.each([
    [{ memroy: "2G" }, "memroy", 'Did you mean "memory"?'],
    [{ cpuType: "host" }, "cpuType", 'Did you mean "proxmox.cpuType"?'],
    [{ ram: "2G" }, "ram", 'Did you mean "memory"?'],
    [nic({ bridge: "vmbr0" }), "nics[lan].bridge", 'Did you mean "network"?'],
    [{ memory: 4096 }, "memory", 'such as "4096M"'],
    [{ memory: 8 }, "memory", 'such as "8G"'],
    [{ memory: "1000K" }, "memory", "whole number of MiB"],
    [disk({ size: 10 }), "disks[data].size", 'such as "10G"'],
    [disk({ size: "10" }), "disks[data].size", 'such as "10G"'],
    [disk({ size: "0G" }), "disks[data].size", "above zero"],
    [disk({ size: undefined }), "disks[data].size", "needs a size"],
    [disk({ name: undefined }), "disks[0].name", "required"],
    [disk({ name: "a,b" }), "disks[0].name", "not a device name"],
    [disk({ name: "boot" }), "disks[boot].name", "`bootDisk`"],
    [disk({ slot: "scsi31" }), "disks[data].slot", "scsi0 to scsi30"],
    [disk({ slot: "sata0", bus: "virtio" }), "disks[data].slot", "virtio0 to virtio15"],
    [disk({ bus: "nvme" }), "disks[data].bus", '"scsi"'],
    [disk({ count: 2, slot: "scsi1" }), "disks[data].slot", "cannot share a slot"],
    [disk({ omit: [1] }), "disks[data].omit", "`count`"],
    [disk({ device: "/dev/sdb" }), "disks[data].size", "takes no size"],
    [disk({ count: 40 }), "disks[data-31]", "31 slots"],
    [disk({ formerly: "data" }), "disks[data].formerly", "still declared"],
    [{ disks: ["10G"] }, "disks[0]", "is not an object"],
    [{ disks: { data: "10G" } }, "disks", "is not a list"],
    [
      {
        disks: [
          { name: "a", size: "1G", count: 2 },
          { name: "a-1", size: "1G" },
        ],
      },
      "disks[a-1]",
      "used twice",
    ],
    [
      { disks: ["a", "b"].map((name) => ({ name, size: "1G", slot: "scsi2" })) },
      "disks[b]",
      'disk "a" and disk "b"',
    ],
    [{ bootDisk: {} }, "bootDisk.size", "needs a size"],
    [nic({ ipv4: "192.0.2.10" }), "nics[lan].ipv4", "prefix length"],
    [nic({ ipv4: "192.0.2.300/24", gateway4: "192.0.2.1" }), "nics[lan].ipv4", "not an IPv4 CIDR"],
    [nic({ ipv6: "192.0.2.10/24" }), "nics[lan].ipv6", "not an IPv6 CIDR"],
    [nic({ ipv4: "dhcp", gateway4: "192.0.2.1" }), "nics[lan].gateway4", "needs a static address"],
    [nic({ mac: "02:00:00" }), "nics[lan].mac", "not a MAC"],
    [nic({ mac: "01:00:5E:00:00:01" }), "nics[lan].mac", "unicast"],
    [nic({ vlan: 4095 }), "nics[lan].vlan", "from 1 to 4094"],
    [nic({ slot: "net32" }), "nics[lan].slot", "net0 to net31"],
    [nic({ extra: { "a,b": 1 } }), "nics[lan].extra.a,b", "not a key"],
    [{ name: "my_db" }, "name", "host name"],
    [{ tags: ["a;b"] }, "tags", "cannot be a tag"],
    [{ cores: Number.NaN }, "cores", "NaN is not"],
    [{ cores: null }, "cores", "null is not"],
    [{ power: "on" }, "power", '"running", "stopped" or "unmanaged"'],
    [{ balloon: 0 }, "balloon", "Write false"],
    [{ memory: "2G", balloon: "4G" }, "balloon", "floor of 4G is above the memory of 2G"],
    [{ ...disk(), bootOrder: ["dta"] }, "bootOrder[0]", 'Did you mean "data"?'],
    [{ ...disk(), ...nic({ name: "data" }), bootOrder: ["data"] }, "bootOrder[0]", "different kinds"],
    [{ ...disk({ size: 1 }), bootOrder: ["data"] }, "disks[data].size", "no unit"],
    [{ ...nic({ ipv4: "dhcp" }), waitFor: { nics: ["wan"] } }, "waitFor.nics", 'no NIC named "wan"'],
    [{ waitFor: { timeout: 300 } }, "waitFor.timeout", '"5m"'],
    [{ foreignSlots: "scsi9-scsi1" }, "foreignSlots", "rising range"],
    [{ foreignSlots: "scsi1-sata3" }, "foreignSlots", "on one bus"],
    [{ ...disk({ slot: "scsi2" }), foreignSlots: "scsi1-scsi4" }, "disks[data]", "foreignSlots"],
    [{ clone: "linked" }, "clone", "none is stated"],
    [{ image: "ubuntu" }, "image", "not a CloudImage"],
    [{ node: [] }, "node", "empty"],
    [{ dependsOn: ["web"] }, "dependsOn", "list of constructs"],
    [{ cloudInit: { userData: Buffer.from("#cloud-config") } }, "cloudInit.userData", "A Buffer is not text"],
    [{ cloudInit: { userData: "#cloud-config\na: [" } }, "cloudInit.userData", "not valid YAML"],
    [{ cloudInit: Promise.resolve({}) }, "cloudInit", "A Promise is not"],
    [{ proxmox: { ha: { maxRestarts: 1 } } }, "proxmox.ha.maxRestarts", '"maxRestart"'],
    [{ proxmox: { pci: [{ host: "0000:01:00" }] } }, "proxmox.pci[0]", "needs a name"],
    [{ proxmox: { pci: [{ mapping: "gpu", slot: "usb0" }] } }, "proxmox.pci[gpu].slot", "hostpci0"],
    [{ proxmox: { pci: ["gpu"] } }, "proxmox.pci[0]", "Write it as { name, slot, formerly, mapping,"],
    [{ proxmox: { startup: "order=1" } }, "proxmox.startup", "Write it as { order, upSeconds,"],
    [{ proxmox: { osType: "linux" } }, "proxmox.osType", '"l26"'],
    [{ proxmox: { scsiController: "virtio" } }, "proxmox.scsiController", '"virtio-scsi-single"'],
    [{ proxmox: { machine: "q36" } }, "proxmox.machine", '"q35"'],
    [{ proxmox: { pool: "my pool" } }, "proxmox.pool", "not the name of a pool"],
    [{ vsphere: { folder: "lab" } }, "vsphere", ""],
  ])("%j", (props, prop, words) => {
    const vm = new Vm(lab().pve, "db", props);
    expect(collect(vm).diagnostics).toMatchObject([{ severity: "error", path: "lab/pve/db", prop }]);
    expect(messagesOf(vm)[0]).toContain(words);
  });
});

test.each([
  [{ waitFor: { timeout: "500ms" } }, { waitFor: { timeoutSeconds: 0.5 } }],
  [{ waitFor: { timeout: "5 min" } }, { waitFor: { timeoutSeconds: 300 } }],
  [{ dns: { search: "" } }, { dns: { search: [] } }],
])("%j is no mistake", (props, spec) => {
  expect(specOf(new Vm(lab().pve, "db", props))).toMatchObject(spec);
});

test("all mistakes of a stack come together, even within one VM", () => {
  const { pve, stack } = lab({ defaults: { memory: 2048 } });
  new Vm(pve, "db", { cores: "4", vmid: 120, nics: [{ name: "lan", vlan: 0 }, { name: "lan" }] });
  new Vm(pve, "web", { vmid: 120 });
  new CloudImage(pve, "ubuntu", { url: "https://example.com/a.img", sha256: "abc" });
  new VmFleet(pve, "worker", { count: 2, node: "pve1" });
  new VsphereCluster(stack, "vc", { terraform: "telmate", vmidRange: [100, 200] });
  expect(collect(stack).diagnostics.map(({ path, prop }) => `${path} ${prop}`)).toEqual([
    "lab/pve defaults.memory",
    "lab/pve/ubuntu sha256",
    "lab/pve/worker node",
    "lab/pve/db cores",
    "lab/pve/db nics[lan].vlan",
    "lab/pve/db nics[lan]",
    "lab/pve/web vmid",
    "lab/vc terraform",
    "lab/vc vmidRange",
  ]);
});

describe("clashes between VMs", () => {
  const codesFor = (a, b, clusterProps = {}) => {
    const { pve } = lab(clusterProps);
    const first = new Vm(pve, "a", a);
    new Vm(pve, "b", typeof b === "function" ? b(first) : b);
    return collect(pve).diagnostics.map(({ severity, code }) => `${severity} ${code}`);
  };
  const address = nic({ ipv4: "192.0.2.10/24" });

  test.each([
    [{}, { name: "A" }, ["error name-clash"]],
    [nic({ mac: "02:00:00:00:00:aa" }), nic({ mac: "02-00-00-00-00-AA" }), ["error mac-clash"]],
    [address, nic({ ipv4: "192.0.2.10/25" }), ["error address-clash"]],
    [nic({ ipv6: "2001:db8::1/64" }), nic({ ipv6: "2001:DB8:0::1/64" }), ["error address-clash"]],
    [address, nic({ ipv4: "192.0.2.10/24", vlan: 20 }), []],
    [{ ...address, adopt: true }, { ...address, adopt: true }, ["warning address-clash"]],
    [{}, { formerly: "a" }, ["error formerly-invalid"]],
    [{ formerly: "old" }, { formerly: "old" }, ["error formerly-invalid"]],
    [{}, (template) => ({ template }), ["error not-a-template"]],
  ])("%j and %j", (a, b, codes) => expect(codesFor(a, b)).toEqual(codes));

  test("a vmid outside the range", () => {
    expect(codesFor({ vmid: 200 }, { vmid: 300 }, { vmidRange: [200, 299] })).toEqual([
      "error vmid-out-of-range",
    ]);
  });

  test("a fleet member and a VM with one key", () => {
    const { pve } = lab();
    new Vm(pve, "worker-1", { name: "other" });
    new VmFleet(pve, "worker", { count: 2 });
    expect(messagesOf(pve)).toEqual([
      expect.stringContaining('The key "worker-1" is also used by lab/pve/worker-1'),
    ]);
  });

  test("two clusters with one owner", () => {
    const { app } = lab();
    new ProxmoxCluster(new TerraformStack(app, "prod"), "pve", { owner: "lab-pve" });
    expect(messagesOf(app)).toEqual([expect.stringMatching(/^prod\/pve owner: .* also that of lab\/pve/)]);
  });

  test("a template of another cluster", () => {
    const { pve, stack } = lab();
    const template = new Vm(new ProxmoxCluster(stack, "other"), "base", { proxmox: { isTemplate: true } });
    expect(messagesOf(new Vm(pve, "db", { template }))).toEqual([
      "lab/pve/db template: The construct lab/other/base is not a name, an id or a Vm of this cluster.",
    ]);
  });
});

test("no message repeats a secret that was given in the wrong way", () => {
  const { pve } = lab({
    endpoint: "https://root:hunter2@pve.example.com",
    credentials: { apiToken: "a@pam!t=hunter2" },
  });
  new Vm(pve, "a", { cloudInit: { password: "hunter2", sshKeys: PRIVATE_KEY } });
  new Vm(pve, "b", { cloudInit: { password: Secret.fromEnv("hunter2!") } });
  const messages = messagesOf(pve);
  expect(messages).toHaveLength(5);
  expect(messages.join()).not.toContain("hunter2");
});

test("a Secret inside a text is refused, since nothing would fill it in", () => {
  const userData = `#cloud-config\npassword: "${String(Secret.fromEnv("PASSWORD"))}"`;
  expect(messagesOf(new Vm(lab().pve, "db", { cloudInit: { userData } }))).toEqual([
    expect.stringMatching(/cloudInit.userData: A Secret cannot be part of a text/),
  ]);
});

import { inspect } from "node:util";
import { CloudImage, Secret, Vm } from "slotwise";
import { describe, expect, test } from "vitest";
import { vmKindOf } from "../../lib/kinds/guest/kind";
import { platformOf } from "../../lib/platforms";
import { SSH_KEY } from "../constructs/support";
import { skipWithoutShared } from "../support/shared";
import { schemaFile, schemaMistakes } from "./native-schema";
import { nativeProject } from "./native-support";

/* Every prop must change the JSON, or be named in an error or a warning. */

const BASE = {
  template: "debian-12",
  memory: "4G",
  bootDisk: { size: "20G" },
  disks: [{ name: "data", size: "10G" }],
  nics: [{ name: "lan", ipv4: "192.0.2.10/24", ipv6: "2001:db8::10/64" }],
};

const PLACING = { name: "other", formerly: "old" };

function samplesFor(route) {
  const onProxmox = route === "telmate";
  const pick = (proxmox, vsphere) => (onProxmox ? proxmox : vsphere);
  const hostDevice = { ...PLACING, mapping: "other" };
  return {
    vm: {
      name: "other",
      vmid: 123,
      node: ["a", "b"],
      template: "other",
      clone: "linked",
      cores: 3,
      memory: "6G",
      balloon: "1G",
      bootDisk: { size: "30G" },
      disks: [],
      nics: [{ name: "lan" }],
      cdroms: [{ name: "cd" }],
      bootOrder: ["lan", "boot"],
      firmware: "uefi",
      secureBoot: true,
      tpm: true,
      agent: false,
      startOnBoot: false,
      cloudInit: { user: "ops" },
      dns: { servers: ["192.0.2.53"] },
      tags: ["a"],
      description: "text",
      firewall: { inbound: "drop" },
      power: "stopped",
      restart: "auto",
      waitFor: { timeout: "7m" },
      preventDestroy: true,
      hooks: { ready: ["true"] },
      whenRemoved: "stop",
      foreignSlots: pick("scsi1", "scsi3:0"),
      formerly: "old",
      adopt: true,
      proxmox: { pool: "p" },
      vsphere: { folder: "f" },
    },
    proxmox: {
      cpuType: "host",
      sockets: 2,
      machine: "q35",
      osType: "l26",
      scsiController: "pvscsi",
      serialPort: false,
      cpuFlags: ["+aes", "-pdpe1gb"],
      vga: "serial0",
      numa: true,
      hotplug: ["disk"],
      tablet: false,
      agentTrim: true,
      pool: "p",
      ha: { group: "g" },
      startup: { order: 1, up: 2, down: 3 },
      pci: [{ mapping: "gpu" }],
      usb: [{ mapping: "key" }],
      protection: true,
      isTemplate: true,
      extra: { numa: 1, hotplug: "disk", tablet: false },
    },
    vsphere: {
      cluster: "c",
      resourcePool: "p",
      folder: "f",
      guestId: "debian12_64Guest",
      nestedVirtualization: true,
      cpuReservationMhz: 500,
      cpuLimitMhz: 2000,
      memoryReservation: "512M",
      memoryLimit: "8G",
      customize: { os: "linux", hostname: "h", domain: "example.com", timeZone: "UTC" },
      ignition: { ignition: { version: "3.4.0" } },
      extra: { cpuHotAddEnabled: true, "tools.syncTime": false },
    },
    cloudInit: {
      user: "ops",
      sshKeys: [SSH_KEY],
      password: Secret.fromEnv("PASSWORD"),
      upgrade: true,
      storage: "other",
      userData: "#cloud-config\nlocale: C\n",
      vendorData: "#cloud-config\nlocale: C\n",
      metaData: "rack: a\n",
      slot: "sata3",
    },
    dns: { servers: ["192.0.2.53"], search: ["example.com"] },
    disk: {
      ...PLACING,
      slot: pick("scsi5", "scsi1:0"),
      size: "11G",
      count: 2,
      omit: [0],
      storage: "other",
      bus: "sata",
      format: "qcow2",
      thin: false,
      preventDestroy: true,
      ssd: true,
      discard: true,
      cache: "writeback",
      aio: "threads",
      iothread: true,
      backup: false,
      replicate: false,
      readOnly: true,
      device: "/dev/sdb",
      serial: "S1",
      bindTo: "local-lvm:vm-100-disk-1",
      extra: pick({ mbps_rd: 10 }, { diskMode: "independent_persistent", sharing: "sharingMultiWriter" }),
    },
    nic: {
      ...PLACING,
      slot: pick("net2", "ethernet2"),
      network: "other",
      vlan: 20,
      model: "e1000",
      mac: "00:50:56:00:00:01",
      mtu: 9000,
      firewall: true,
      queues: 2,
      rate: 10,
      trunks: [10],
      ipv4: "dhcp",
      gateway4: "192.0.2.1",
      ipv6: "auto",
      gateway6: "2001:db8::1",
      extra: { queues: 4 },
    },
    cdrom: { ...PLACING, slot: pick("sata1", "sata0:3"), iso: pick("local:iso/a.iso", "[iso] a.iso") },
    pci: {
      ...hostDevice,
      slot: "hostpci3",
      host: "0000:01:00",
      pcie: true,
      primaryGpu: true,
      romBar: false,
      mdev: "m",
      extra: { "vendor-id": "0x10de" },
    },
    usb: { ...hostDevice, slot: "usb3", host: "1234:5678", usb3: true, extra: { unknown: 1 } },
  };
}

/** What a prop needs beside it, on the same device. */
const COMPANIONS = {
  "disk.omit": { count: 2 },
  "disk.device": { size: undefined, device: "/dev/sda" },
  "disk.serial": { size: undefined, device: "/dev/sda" },
  "pci.host": { mapping: undefined, host: "0000:02:00" },
  "usb.host": { mapping: undefined, host: "1-2" },
};

const nested = (key) => (props) => ({ [key]: props });
const hostDevice = (kind) => (props) => ({ proxmox: { [kind]: [{ name: "x", mapping: "m", ...props }] } });
const shapeOf = (schema) =>
  schema.shape ?? shapeOf(schema.def.innerType ?? schema.def.element ?? schema.def.in);
const [ON_PROXMOX, ON_VSPHERE] = ["proxmox", "vsphere"].map((name) =>
  shapeOf(vmKindOf(platformOf(name)).parser.schemas.vm),
);

const GROUPS = {
  vm: [{ shape: { ...ON_PROXMOX, ...ON_VSPHERE } }, (props) => props],
  proxmox: [ON_PROXMOX.proxmox, nested("proxmox")],
  vsphere: [ON_VSPHERE.vsphere, nested("vsphere")],
  cloudInit: [ON_PROXMOX.cloudInit, nested("cloudInit")],
  dns: [ON_PROXMOX.dns, nested("dns")],
  disk: [ON_PROXMOX.disks, (props) => ({ disks: [{ ...BASE.disks[0], ...props }] })],
  nic: [ON_PROXMOX.nics, (props) => ({ nics: [{ ...BASE.nics[0], ...props }] })],
  cdrom: [ON_PROXMOX.cdroms, (props) => ({ cdroms: [{ name: "cd", ...props }] })],
  pci: [shapeOf(ON_PROXMOX.proxmox).pci, hostDevice("pci")],
  usb: [shapeOf(ON_PROXMOX.proxmox).usb, hostDevice("usb")],
};

/** These take constructs, and have tests of their own. */
const UNSAMPLED = ["image", "volume", "dependsOn"];
/** A device's names matter only to the lock. */
const isNaming = (group, prop) => group !== "vm" && prop in PLACING;

const outcomes = new Map();

/** Many rows share their starting point, and the schema check reads them all again. */
function outcomeOf(route, props) {
  const key = inspect([route, props], { depth: null });
  if (!outcomes.has(key)) outcomes.set(key, synthesize(route, props));
  return outcomes.get(key);
}

function synthesize(route, props) {
  try {
    const { json, warnings } = nativeProject(route).db({ ...BASE, ...props });
    return { json, messages: warnings.split("\n") };
  } catch (error) {
    if (!error.diagnostics) throw error;
    return { messages: error.message.split("\n") };
  }
}

describe.for(["telmate", "vsphere"])("%s", (route) => {
  const samples = samplesFor(route);
  const isForeign = (group) => route === "vsphere" && ["proxmox", "pci", "usb"].includes(group);
  const rows = Object.entries(GROUPS).flatMap(([group, [, wrap]]) =>
    Object.entries(samples[group])
      .filter(([prop]) => !isNaming(group, prop) && !isForeign(group))
      .map(([prop, value]) => {
        const companions = COMPANIONS[`${group}.${prop}`] ?? {};
        return { group, prop, without: wrap(companions), stated: wrap({ ...companions, [prop]: value }) };
      }),
  );

  test("there is a sample of every prop", () => {
    for (const [group, [schema]] of Object.entries(GROUPS)) {
      const known = Object.keys(shapeOf(schema)).filter((prop) => !UNSAMPLED.includes(prop));
      expect(new Set(Object.keys(samples[group])), group).toEqual(new Set(known));
    }
  });

  test.for(rows)("$group $prop is not dropped in silence", ({ group, prop, without, stated }) => {
    const before = outcomeOf(route, without);
    const { json, messages } = outcomeOf(route, stated);
    const isNamed = messages.some((message) => new RegExp(`^lab/c/db \\S*(${prop}|${group})`).test(message));
    if (json)
      expect(
        JSON.stringify(json) !== JSON.stringify(before.json) || messages.join() !== before.messages.join(),
      ).toBe(true);
    else expect(isNamed, messages.join("\n")).toBe(true);
  });

  test("an image is refused", () => {
    const declare = (cluster) =>
      new Vm(cluster, "db", { image: new CloudImage(cluster, "i", { url: "https://example.com/i.img" }) });
    expect(() => nativeProject(route).synth(declare)).toThrow("lab/c/db image:");
  });

  test("whatever is emitted fits the provider's schema", (context) => {
    skipWithoutShared(context, schemaFile(route));
    const windows = {
      os: "windows",
      timeZone: 4,
      productKey: Secret.fromEnv("KEY"),
      organization: "o",
      fullName: "f",
      domain: "corp",
      domainUser: "joiner",
      domainPassword: Secret.fromEnv("JOINER"),
    };
    const others = [
      { template: undefined },
      { bootDisk: undefined, nics: undefined },
      { tags: ["env/prod"], bootDisk: { storage: "cluster:gold", eagerZeroed: true }, disks: [] },
      { vsphere: { customize: windows } },
    ];
    const emitted = [...rows.map(({ stated }) => stated), ...others].flatMap(
      (props) => outcomeOf(route, props).json ?? [],
    );
    expect(emitted.length).toBeGreaterThan(rows.length / 2);
    expect(emitted.flatMap((json) => schemaMistakes(route, json))).toEqual([]);

    const credentials = { username: "u", password: Secret.fromEnv("P") };
    const { json } = nativeProject(route).db(BASE, {
      endpoint: "example.com",
      credentials,
      tls: { insecure: true },
    });
    expect(schemaMistakes(route, json)).toEqual([]);
  });
});

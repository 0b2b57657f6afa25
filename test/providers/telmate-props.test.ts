import { describe, expect, test } from "vitest";
import { SSH_KEY } from "../constructs/support";
import { SLOW } from "./deployment";
import { telmateDeployment } from "./proxmox";

/* The provider's schema shows none of its checks, nor what it reads back in another spelling. */

const CLONE = { template: "debian-12", power: "stopped" };
const containing = (...parts: string[]) =>
  expect.toSatisfy((text: string) => parts.every((part) => text.includes(part)), parts.join(" and "));

/** By name: a VM's props, and what its config must then hold. */
const ROWS = {
  cpu: [
    {
      cores: 3,
      memory: "6G",
      balloon: "1G",
      proxmox: {
        cpuType: "Skylake-Server-v4",
        cpuFlags: ["+aes", "-pdpe1gb"],
        sockets: 2,
        numa: true,
        extra: { affinity: "4,0,1,2", cpulimit: 2, cpuunits: 50, vcpus: 4 },
      },
    },
    {
      cores: "3",
      balloon: "1024",
      cpu: containing("Skylake-Server-v4", "+aes", "-pdpe1gb"),
      affinity: "0-2,4",
    },
  ],
  machine: [
    {
      agent: false,
      startOnBoot: true,
      tags: ["Prod", "a.b"],
      description: "100% a+b & ${c}\nü",
      proxmox: {
        machine: "q35",
        osType: "win11",
        scsiController: "pvscsi",
        serialPort: false,
        vga: "virtio",
        hotplug: ["disk"],
        tablet: false,
        pool: "lab",
        startup: { order: 1, up: 2, down: 3 },
      },
    },
    { machine: "q35", ostype: "win11", hotplug: "disk", description: containing("100% a+b & ${c}\nü") },
  ],
  uefi: [
    { secureBoot: true, tpm: true },
    { bios: "ovmf", efidisk0: containing("pre-enrolled-keys=1"), tpmstate0: containing("v2.0") },
  ],
  guest: [
    {
      cloudInit: { user: "ops", sshKeys: [SSH_KEY], upgrade: true },
      dns: { servers: ["192.0.2.53", "2001:DB8:0::53"], search: ["example.com", "example.org"] },
      nics: [
        {
          name: "a",
          ipv4: "192.0.2.10/24",
          gateway4: "192.0.2.1",
          ipv6: "2001:DB8:0::10/64",
          gateway6: "2001:db8::1",
        },
        { name: "b", ipv4: "dhcp", ipv6: "auto", vlan: 20, mtu: 9000, firewall: true, queues: 2, rate: 10 },
        {
          name: "c",
          slot: "net5",
          model: "e1000-82540em",
          mac: "02:00:00:00:00:0a",
          extra: { link_down: 1 },
        },
      ],
    },
    {
      ciuser: "ops",
      net1: containing("tag=20", "mtu=9000", "rate=10"),
      net5: containing("02:00:00:00:00:0A"),
    },
  ],
  drives: [
    {
      template: undefined,
      bootDisk: { size: "8G", discard: true },
      disks: [
        {
          name: "a",
          size: "1536M",
          ssd: true,
          cache: "writeback",
          aio: "threads",
          iothread: true,
          backup: false,
        },
        { name: "b", size: "1G", bus: "virtio", readOnly: true, extra: { mbps_rd: 12.25, iops_wr: 100 } },
        { name: "c", size: "1G", bus: "sata", storage: "local", format: "qcow2", replicate: false },
      ],
      cdroms: [{ name: "tools", iso: "local:iso/virtio-win.iso" }, { name: "empty" }],
      bootOrder: ["tools", "boot"],
    },
    {
      scsi1: containing("size=1536M", "ssd=1"),
      virtio0: containing("mbps_rd=12.25"),
      sata0: containing(".qcow2"),
    },
  ],
  mapped: [
    {
      proxmox: {
        machine: "q35",
        pci: [{ mapping: "gpu", pcie: true, romBar: false }],
        usb: [{ mapping: "key" }],
      },
    },
    { hostpci0: containing("mapping=gpu", "pcie=1", "rombar=0"), usb0: containing("mapping=key") },
  ],
  elsewhere: [
    { node: "pve2", vmid: 500, template: undefined, bootDisk: { size: "4G" } },
    { boot: "order=scsi0;net0" },
  ],
};

describe("Telmate's provider", SLOW, () => {
  test("takes each kind of prop, and then plans no change", async () => {
    const world = { pools: ["lab"], pciMappings: ["gpu"], usbMappings: ["key"] };
    const site = await telmateDeployment({ world }, { asRoot: true });
    const rows = Object.entries(ROWS);
    await site.deploy(Object.fromEntries(rows.map(([name, [props]]) => [name, { ...CLONE, ...props }])));
    for (const [name, [, config]] of rows) expect(site.config(name), name).toMatchObject(config);
  });

  test("adds a VM to HA, and destroys it", async () => {
    const site = await telmateDeployment();
    await site.deploy({ db: { template: "debian-12", proxmox: { ha: true } } });
    expect(site.controls.haState(site.vmidOf("db"))).toBe("started");
    await site.terraform("destroy", "-auto-approve");
    expect(site.vmidOf("db")).toBeUndefined();
  });
});

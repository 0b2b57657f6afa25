import { App, TerraformStack } from "cdktf";
import { CloudImage, ProxmoxCluster, VmFleet } from "slotwise";

const app = new App();
const pve = new ProxmoxCluster(new TerraformStack(app, "ubuntu"), "pve", {
  // HA can only restart a VM elsewhere if its disks are on shared storage.
  defaults: { storage: "ceph", network: "vmbr0" },
});

// A new image is used by new members and by --rebuild. It changes no VM that exists.
const image = new CloudImage(pve, "ubuntu", {
  url: "https://cloud-images.ubuntu.com/releases/24.04/release/ubuntu-24.04-server-cloudimg-amd64.img",
});

// Put your own public key here.
const sshKeys = ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB ops"];

const userData = `#cloud-config
packages: [nginx, qemu-guest-agent]
runcmd:
  - systemctl start qemu-guest-agent
`;

new VmFleet(pve, "web", {
  count: 3,
  nodes: ["pve1", "pve2", "pve3"],
  vm: (i) => ({
    image,
    cores: 2,
    memory: "4G",
    bootDisk: { size: "20G" },
    disks: [
      { name: "content", size: "50G" },
      { name: "logs", size: "10G", backup: false },
    ],
    nics: [{ name: "lan", ipv4: `192.0.2.${100 + i}/24`, gateway4: "192.0.2.1" }],
    dns: { servers: "192.0.2.1" },
    cloudInit: { user: "ops", sshKeys, userData },
    tags: ["web"],
    proxmox: { pool: "web", ha: true },
  }),
});

app.synth();

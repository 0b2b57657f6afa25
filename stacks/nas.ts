import { App, TerraformStack } from "cdktf";
import { ProxmoxCluster, Secret, Vm } from "slotwise";

// Proxmox lets only root's password login add or swap a host disk. A token does for every other change.
const rootLogin = { username: "root@pam", password: Secret.fromEnv("PROXMOX_VE_PASSWORD") };

const app = new App();
const pve = new ProxmoxCluster(new TerraformStack(app, "storage"), "pve", {
  credentials: process.env.PROXMOX_VE_API_TOKEN ? undefined : rootLogin,
  defaults: { node: "pve1", storage: "local-lvm", network: "vmbr0" },
});

// By bay. When a disk fails, put its replacement's serial number here: it takes over the same slot.
const bays = { bay1: "ZA100001", bay2: "ZA100002", bay3: "ZA100003", bay4: "ZA100004" };

new Vm(pve, "nas", {
  template: "debian-12",
  cores: 4,
  memory: "16G",
  balloon: false,
  bootDisk: { size: "32G" },
  disks: Object.entries(bays).map(([name, serial]) => ({
    name,
    device: `/dev/disk/by-id/ata-ST8000VN004_${serial}`,
    serial,
    backup: false,
  })),
  nics: [{ name: "lan", ipv4: "192.0.2.5/24", gateway4: "192.0.2.1" }],
  preventDestroy: true,
  proxmox: {
    machine: "q35",
    // "hba" is a mapping under Datacenter > Resource Mappings.
    pci: [{ mapping: "hba", pcie: true }],
    // Before the VMs that mount its shares.
    startup: { order: 1, upSeconds: 60 },
  },
});

app.synth();

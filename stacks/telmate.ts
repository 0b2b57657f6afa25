import { App, TerraformOutput, TerraformStack } from "cdktf";
import { ProxmoxCluster, Vm } from "slotwise";

// Terraform runs Telmate's provider, which reads PM_API_URL, PM_API_TOKEN_ID and PM_API_TOKEN_SECRET.
const app = new App();
const stack = new TerraformStack(app, "telmate");
const pve = new ProxmoxCluster(stack, "pve", {
  terraform: "telmate",
  defaults: { node: "pve1", storage: "local-lvm", network: "vmbr0" },
});

// Add, remove or reorder these: each name keeps its slot.
const volumes = { data: "100G", wal: "20G", backup: "200G" };

// The provider overwrites what a clone would inherit, so it is all stated. The template's own disk stays as it is.
const db = new Vm(pve, "db", {
  template: "debian-12",
  cores: 4,
  memory: "8G",
  balloon: false,
  firmware: "bios",
  disks: Object.entries(volumes).map(([name, size]) => ({ name, size, discard: true })),
  nics: [
    { name: "lan", ipv4: "192.0.2.10/24", gateway4: "192.0.2.1" },
    { name: "san", vlan: 20, ipv4: "198.51.100.10/24" },
  ],
  cloudInit: { user: "ops" },
  restart: "auto",
  proxmox: { cpuType: "x86-64-v2-AES", scsiController: "virtio-scsi-single" },
});

new TerraformOutput(stack, "vmid", { value: db.vmid });
new TerraformOutput(stack, "data_disk", { value: db.disk("data").devicePath });

app.synth();

import { App, TerraformStack } from "cdktf";
import { ProxmoxCluster, Vm } from "slotwise";

const app = new App();
const pve = new ProxmoxCluster(new TerraformStack(app, "demo"), "pve", {
  defaults: { node: "pve1", storage: "local-lvm", network: "vmbr0" },
});

new Vm(pve, "db", {
  template: "debian-12",
  cores: 4,
  memory: "8G",
  disks: [
    { name: "data", size: "50G" },
    { name: "wal", size: "10G" },
    { name: "backup", size: "80G" },
  ],
  nics: [{ name: "lan", ipv4: "192.0.2.10/24", gateway4: "192.0.2.1" }],
});

app.synth();

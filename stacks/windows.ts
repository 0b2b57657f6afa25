import { App, TerraformStack } from "cdktf";
import { ProxmoxCluster, Vm } from "slotwise";

const app = new App();
const pve = new ProxmoxCluster(new TerraformStack(app, "windows"), "pve", {
  defaults: { node: "pve1", storage: "local-lvm", network: "vmbr0" },
});

new Vm(pve, "win11", {
  cores: 4,
  memory: "8G",
  firmware: "uefi",
  secureBoot: true,
  tpm: true,
  bootDisk: { size: "64G", ssd: true, discard: true },
  // Once Windows is installed, delete each `iso`. That ejects it, with no restart.
  cdroms: [
    { name: "installer", iso: "local:iso/win11.iso" },
    { name: "drivers", iso: "local:iso/virtio-win.iso" },
    { name: "answers", iso: "local:iso/unattend.iso" },
  ],
  // The firmware skips the disk for as long as it is empty.
  bootOrder: ["boot", "installer"],
  proxmox: { osType: "win11", machine: "q35", cpuType: "host" },
});

app.synth();

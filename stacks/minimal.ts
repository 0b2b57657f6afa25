import { App, TerraformStack } from "cdktf";
import { ProxmoxCluster, VmWithDisks } from "slotwise";

const app = new App();
const pve = new ProxmoxCluster(new TerraformStack(app, "minimal"), "pve", {
  defaults: { node: "pve1", storage: "local-lvm", network: "vmbr0" },
});

new VmWithDisks(pve, "minio", { template: "debian-12", count: 4, size: "10G" });

app.synth();

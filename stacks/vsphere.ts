import { App, TerraformStack } from "cdktf";
import { Vm, VmFleet, VsphereCluster } from "slotwise";

// The server and the login come from VSPHERE_SERVER, VSPHERE_USER and VSPHERE_PASSWORD.
const app = new App();
const vcenter = new VsphereCluster(new TerraformStack(app, "vsphere"), "vcenter", {
  defaults: {
    storage: "datastore1",
    network: "VM Network",
    template: "debian-12",
    cloudInit: { user: "ops" },
    vsphere: { folder: "slotwise/example" },
  },
});

new Vm(vcenter, "db", {
  cores: 4,
  memory: "8G",
  disks: [
    { name: "data", size: "100G" },
    { name: "wal", size: "20G", slot: "scsi1:0" },
  ],
  nics: [{ name: "lan", ipv4: "192.0.2.10/24", gateway4: "192.0.2.1" }],
  waitFor: "addresses",
});

// The CSI driver's volumes are left alone, and detached before a worker is destroyed.
new VmFleet(vcenter, "worker", {
  count: 2,
  vm: { bootDisk: { size: "40G" }, nics: [{ name: "lan", ipv4: "dhcp" }] },
});

app.synth();

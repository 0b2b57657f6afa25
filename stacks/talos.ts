import { App, TerraformStack } from "cdktf";
import {
  ApiToken,
  CloudImage,
  Grant,
  type NicProps,
  PciMapping,
  ProxmoxCluster,
  Role,
  User,
  VmFleet,
} from "slotwise";

const app = new App();
const pve = new ProxmoxCluster(new TerraformStack(app, "talos"), "pve", {
  defaults: {
    storage: "local-lvm",
    network: "vmbr0",
    balloon: false,
    dns: { servers: "192.0.2.1" },
    // proxmox-csi-plugin attaches its volumes here. They are never a change, and they outlive the VM.
    foreignSlots: "scsi1-scsi29",
    proxmox: { cpuType: "host", machine: "q35", osType: "l26" },
  },
});

// Talos with the QEMU guest agent. To move a node to another version, change it and use --rebuild worker-1.
const schematic = "ce4c980550dd2ab1b17bbf2b08801c7eb59418eafe8f279833297925d67c7515";
const image = new CloudImage(pve, "talos", {
  url: `https://factory.talos.dev/image/${schematic}/v1.10.5/nocloud-amd64.raw.xz`,
});

const nodes = ["pve1", "pve2", "pve3"];
const lan = (host: number): NicProps => ({ name: "lan", ipv4: `192.0.2.${host}/24`, gateway4: "192.0.2.1" });

new VmFleet(pve, "control", {
  count: 3,
  nodes,
  spread: true, // No two share a node, so that losing one keeps etcd's quorum.
  vm: (i) => ({ image, cores: 2, memory: "4G", bootDisk: { size: "20G" }, nics: [lan(10 + i)] }),
});

const gpu = new PciMapping(pve, "talos-gpu", { devices: [{ node: "pve1", path: "0000:01:00" }] });

new VmFleet(pve, "worker", {
  count: 3,
  omit: [], // To retire a worker, list its index. The others keep their names and addresses.
  nodes,
  vm: (i) => ({
    image,
    cores: 8,
    memory: "16G",
    bootDisk: { size: "40G" },
    nics: [lan(20 + i)],
    ...(i === 0 && { node: "pve1", proxmox: { pci: [{ mapping: gpu, pcie: true }] } }),
  }),
});

// What proxmox-csi-plugin logs in with. The token's secret goes into this file, and nowhere else.
const role = new Role(pve, "CSI", {
  privileges: [
    "VM.Audit",
    "VM.Config.Disk",
    "Datastore.Allocate",
    "Datastore.AllocateSpace",
    "Datastore.Audit",
  ],
});
const user = new User(pve, "csi-user", { name: "kubernetes-csi@pve" });
new Grant(pve, "csi-grant", { role, user, path: "/" });
new ApiToken(pve, "csi", { user, privilegeSeparation: false, secretFile: "secrets/csi.token" });

app.synth();

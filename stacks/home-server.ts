import { App, TerraformStack } from "cdktf";
import {
  BackupJob,
  Container,
  ContainerTemplate,
  IpSet,
  type NicProps,
  ProxmoxCluster,
  SecurityGroup,
  Vm,
  Volume,
} from "slotwise";

const app = new App();
const pve = new ProxmoxCluster(new TerraformStack(app, "home"), "pve", {
  defaults: { node: "pve1", storage: "local-lvm", network: "vmbr0" },
});

const lan = (host: number): NicProps[] => [
  { name: "lan", ipv4: `192.0.2.${host}/24`, gateway4: "192.0.2.1" },
];
const home = new IpSet(pve, "home", { addresses: ["192.0.2.0/24"] });
const admin = new SecurityGroup(pve, "admin", {
  rules: [{ name: "ssh", protocol: "tcp", port: 22, source: home }],
});
const ssh = { name: "admin", group: admin };

// To move a container to a newer one, change the URL and use --rebuild dns.
const debian = new ContainerTemplate(pve, "debian", {
  url: "http://download.proxmox.com/images/system/debian-12-standard_12.7-1_amd64.tar.zst",
});

const dns = new Container(pve, "dns", {
  template: debian,
  memory: "256M",
  nics: lan(53),
  firewall: { inbound: "drop", rules: [ssh, { name: "dns", protocol: "udp", port: 53, source: home }] },
});

const photos = new Container(pve, "photos", {
  template: debian,
  memory: "2G",
  features: { nesting: true },
  mounts: [
    { name: "library", path: "/srv/library", size: "50G", preventDestroy: true },
    { name: "thumbnails", path: "/var/cache/photos", size: "5G", backup: false },
  ],
  nics: lan(20),
  firewall: { inbound: "drop", rules: [ssh, { name: "web", protocol: "tcp", port: 443 }] },
});

// The database outlives its VM. To replace that, give it another id: the new one gets the same data.
const pgdata = new Volume(pve, "pgdata", { size: "20G", preventDestroy: true });
const db = new Vm(pve, "postgres-16", {
  template: "debian-12",
  disks: [{ name: "data", volume: pgdata }],
  nics: lan(30),
  firewall: {
    inbound: "drop",
    rules: [ssh, { name: "sql", protocol: "tcp", port: 5432, source: photos.nic("lan").address }],
  },
});

new BackupJob(pve, "nightly", {
  guests: [dns, photos, db],
  schedule: "02:30",
  storage: "local",
  keep: { daily: 7, weekly: 4 },
});

app.synth();

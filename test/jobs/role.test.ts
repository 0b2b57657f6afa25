import { BackupJob, PciMapping, UsbMapping, Vm, VmFleet } from "slotwise";
import { expect, test } from "vitest";
import { simulatorLab } from "../support/proxmox-bed";
import { jobsOf, NIGHTLY, NODES, rulesOf, SHARED_DISK } from "./support";

/* Each login has just what docs/proxmox-role.md lists for every stack, and for what its own uses. */

const ON_VMS = ["Allocate", "Audit", "Clone", "Migrate", "PowerMgmt", "GuestAgent.Audit"]
  .concat(
    ["CDROM", "CPU", "Cloudinit", "Disk", "HWType", "Memory", "Network", "Options"].map(
      (each) => `Config.${each}`,
    ),
  )
  .map((each) => `VM.${each}`);
const ON_STORAGE = ["Datastore.AllocateSpace", "Datastore.Audit"];
const EVERY_STACK = { "/vms": ON_VMS, "/storage": ON_STORAGE, "/sdn/zones/localnetwork": ["SDN.Use"] };

const job = (day) => (pve) => {
  const db = new Vm(pve, "db", { power: "stopped" });
  const choice = day === 1 ? { guests: [db] } : { pool: "team", fleecingStorage: "local-lvm" };
  new BackupJob(pve, "nightly", { ...NIGHTLY, keep: { daily: day }, bandwidthKiBPerSecond: day, ...choice });
};

const mappings = (day) => (pve) => {
  const pci = NODES.slice(0, day).map((node) => ({ node, path: "01:00" }));
  const card = new PciMapping(pve, "card", { devices: pci });
  const stick = new UsbMapping(pve, "stick", { devices: [{ node: "pve1", path: "1-1" }] });
  new Vm(pve, "db", { proxmox: { pci: [{ mapping: card }], usb: [{ mapping: stick }] } });
};

const rules = (day) => (pve) => {
  const nodes = NODES.slice(day - 1, day + 1);
  new Vm(pve, "db", { node: nodes[0], disks: [SHARED_DISK], proxmox: { ha: { nodes } } });
  new VmFleet(pve, "cp", {
    count: 2,
    nodes,
    spread: true,
    vm: { disks: [SHARED_DISK], proxmox: { ha: true } },
  });
};

test.each([
  [
    "a backup job",
    job,
    {
      "/": ["Sys.Audit", "Sys.Modify"],
      "/storage/local": ["Datastore.Audit", "Datastore.Allocate"],
      "/pool/team": ["VM.Backup", "Pool.Audit"],
    },
  ],
  ["mappings", mappings, { "/": ["Sys.Audit", "Sys.Modify"], "/mapping": ["Mapping.Modify", "Mapping.Use"] }],
  ["HA rules", rules, { "/": ["Sys.Audit", "Sys.Console"] }],
])("the documented grants make, change and destroy %s", async (_, stack, acl) => {
  const lab = await simulatorLab({ world: { pools: ["team"], pciMappings: [], usbMappings: [] } });
  lab.env.PROXMOX_VE_API_TOKEN = lab.bed.controls.addToken("least", { ...EVERY_STACK, ...acl });
  for (const day of [1, 2]) await lab.apply(stack(day));
  await lab.apply(stack(2), { mode: "destroy" });
  const left = [await jobsOf(lab), await rulesOf(lab), await lab.bed.get("/cluster/mapping/pci")];
  expect(left).toEqual([[], [], []]);
});

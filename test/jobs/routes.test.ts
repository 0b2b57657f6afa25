import { App, TerraformStack } from "cdktf";
import { BackupJob, PciMapping, ProxmoxCluster, UsbMapping, Vm, VmFleet, VsphereCluster } from "slotwise";
import { simulate, specOf } from "slotwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { lab, messagesOf } from "../constructs/support";
import { NIGHTLY, NODES } from "./support";

const defaults = { node: "pve1", storage: "ceph", network: "vmbr0" };

const DECLARE = {
  BackupJob: (cluster) => new BackupJob(cluster, "job", { ...NIGHTLY, all: true }),
  PciMapping: (cluster) => new PciMapping(cluster, "card", { devices: [{ node: "pve1", path: "03:00" }] }),
  UsbMapping: (cluster) => new UsbMapping(cluster, "stick", { devices: [{ node: "pve1", path: "1-2" }] }),
  spread: (cluster) => new VmFleet(cluster, "cp", { count: 2, nodes: NODES, spread: true }),
  "ha.nodes": (cluster) => new Vm(cluster, "db", { proxmox: { ha: { nodes: ["pve2"] } } }),
};

test.each(Object.entries(DECLARE))("%s is refused on a native route and on vSphere", (_, declare) => {
  const native = lab({ defaults, terraform: "telmate" });
  declare(native.pve);
  expect(() => native.app.synth()).toThrow('Use terraform: "bridge"');
  const vsphere = new VsphereCluster(lab().stack, "vc", { defaults });
  declare(vsphere);
  expect(messagesOf(vsphere).join()).toMatch(/only Proxmox has|cannot be honoured on vSphere/);
});

test("slotwise/testing applies and destroys them all", async () => {
  const simulation = await simulate();
  onTestFinished(() => simulation.close());
  const stack = (app: App) => {
    const pve = new ProxmoxCluster(new TerraformStack(app, "lab"), "pve", { defaults });
    for (const declare of Object.values(DECLARE)) declare(pve);
  };
  const keys = ["card", "cp-0", "cp-1", "db", "db/ha-nodes", "job", "stick"];
  const all = ({ vms, resources }) => ({ ...vms, ...resources });
  expect(Object.keys(all(await simulation.apply(stack))).toSorted()).toEqual(keys);
  expect((await simulation.plan(stack)).hasChanges).toBe(false);
  expect(Object.values(all(await simulation.destroy(stack))).map(({ action }) => action)).toEqual(
    keys.map(() => "destroy"),
  );
});

test("specOf gives a declared mapping by its name", () => {
  const { pve } = lab({ defaults });
  const vm = new Vm(pve, "db", { proxmox: { pci: [{ mapping: DECLARE.PciMapping(pve) }] } });
  expect(specOf(vm).proxmox.pci).toEqual([{ name: "card", mapping: "card", extra: {} }]);
});

test("a native route names `proxmox.ha.nodes`, and not the rule behind it", () => {
  const native = lab({ defaults, terraform: "telmate" });
  DECLARE["ha.nodes"](native.pve);
  expect(() => native.app.synth()).toThrow("db proxmox.ha.nodes: This takes an HA rule");
});

import { gzipSync } from "node:zlib";
import { Vm } from "slotwise";
import { expect, test } from "vitest";
import { accessLab, csi } from "../access/support";
import { idsOf, serveFiles } from "../day-two/support";
import { SourceLab } from "../import/support";
import { PACKED } from "../proxmox/images/samples";
import { edited, example, exampleLab } from "../stacks/example";
import { simulatorBed, simulatorLab } from "../support/proxmox-bed";
import { sharedPath, skipWithoutShared } from "../support/shared";
import { expectSamePlans } from "./support";

test("a home server: containers, a Volume, firewalls and a backup job, with drift", async () => {
  const lab = await exampleLab();
  const { controls, api } = lab.bed;
  await api.write("PUT", "/cluster/firewall/options", { enable: 1 });
  const server = await serveFiles({ "debian-12.tar.gz": gzipSync("12") });
  const stack = edited(example("home-server"), /"http:.*"/, JSON.stringify(server.url("debian-12.tar.gz")));
  await expectSamePlans(lab, [stack]);
  const ids = idsOf((await lab.apply(stack)).next);
  expect(await expectSamePlans(lab, [stack])).toContain("No changes");

  controls.editConfig(ids.dns, { memory: 777 });
  controls.snapshot(ids.photos);
  await api.write("PUT", `/nodes/${controls.nodeOf(ids.dns)}/lxc/${ids.dns}/firewall/rules/0`, { enable: 0 });
  expect(await expectSamePlans(lab, [stack, edited(stack, "postgres-16", "postgres-17")])).toContain("777M");
  await expectSamePlans(lab, [stack], { mode: "destroy" });
});

test("a Talos cluster: images, mappings and CSI disks, and then a node that is down", async () => {
  const lab = await exampleLab();
  const { controls } = lab.bed;
  const server = await serveFiles({ "v1.raw.xz": PACKED.xz });
  const stack = edited(example("talos"), /`https:.*`/, JSON.stringify(server.url("v1.raw.xz")));
  const ids = idsOf((await lab.apply(stack)).next);
  controls.attachCsiVolume(ids["worker-0"]);
  controls.editConfig(ids["worker-1"], { cores: 1 });
  expect(await expectSamePlans(lab, [stack], { rebuild: ["worker-0"] })).toContain("foreign");
  controls.setNodeOnline("pve3", false);
  expect(await expectSamePlans(lab, [stack])).toContain("pve3 is down");
});

test.for([8, 9] as const)(
  "Proxmox VE %i: seeds, kept disks, strays, HA, pools and a full storage",
  async (version) => {
    const lab = await simulatorLab({ version });
    const { controls } = lab.bed;
    const disks = (...names) => names.map((name) => ({ name, size: "1G" }));
    const db = {
      template: "debian-12",
      proxmox: { pool: "prod" },
      cloudInit: { userData: "#cloud-config\npackages: [jq]\n" },
    };
    const web = { disks: [{ name: "data", size: "1G", storage: "ceph" }], proxmox: { ha: true } };
    await lab.apply({ db: { ...db, disks: disks("data", "wal") }, web });
    const stack = { db: { ...db, disks: disks("data") }, web };
    await lab.apply(stack);
    const locked = lab.lock.read(lab.specOf(stack).owner);
    await lab.apply({ ...stack, stray: {} });
    lab.lock.write(lab.specOf(stack).owner, locked);
    controls.setStorage("local-lvm", { capacity: "20G" });

    const grown = (cluster) => {
      new Vm(cluster, "db", { ...db, disks: [{ name: "data", size: "50G" }] });
      new Vm(cluster, "web", web);
    };
    const text = await expectSamePlans(lab, [stack, grown, { db: stack.db }]);
    for (const word of ["stray", "free", "destroy"]) expect(text).toContain(word);
    expect(await expectSamePlans(lab, [stack], { mode: "prune" })).toContain("wal");
  },
);

test("roles, users, tokens and grants", async () => {
  const lab = await accessLab();
  await lab.apply(csi());
  expect(await expectSamePlans(lab, [csi()])).toContain("No changes");
  await expectSamePlans(lab, [{}]);
});

test("the adoption of real configs", async (context) => {
  skipWithoutShared(context, "proxmox/configs");
  const lab = new SourceLab(await simulatorBed({ loadDir: sharedPath("proxmox/configs") }));
  const DAMAGED = 207;
  const vmids = lab.bed.controls.vmids().filter((vmid) => vmid < 9000 && vmid !== DAMAGED);
  const templates = vmids.filter((vmid) => lab.bed.controls.config(vmid).template);
  lab.env = lab.bed.rootLogin;
  const { stdout } = await lab.import(...vmids.filter((vmid) => !templates.includes(vmid)).map(String));
  expect(await expectSamePlans(lab, [stdout])).toContain("adopt");
});

import { expect, onTestFinished, test } from "vitest";
import { connectProxmox } from "../../lib/proxmox/client";
import { GiB } from "../../lib/spec/size";
import {
  actionsOf,
  filesOf,
  idsOf,
  NODES,
  powerCalls,
  serveFiles,
  volumeAt,
  writesDuring,
} from "../day-two/support";
import { PACKED } from "../proxmox/images/samples";
import { edited, example, exampleLab } from "./example";

/** The cluster, with two persistent volumes on each worker. */
async function runningCluster() {
  const lab = await exampleLab();
  const { controls } = lab.bed;
  const server = await serveFiles({ "v1.raw.xz": PACKED.xz, "v2.raw.zst": PACKED.zst });
  const stack = edited(example("talos"), /`https:.*`/, JSON.stringify(server.url("v1.raw.xz")));
  const ids = idsOf((await lab.apply(stack)).next);
  const workers = [0, 1, 2].map((index) => ids[`worker-${index}`]);
  for (const id of [...workers, ...workers]) controls.attachCsiVolume(id);
  const claims = (id) =>
    ["scsi1", "scsi2"].map((slot) => [controls.config(id)[slot], volumeAt(lab.bed, id, slot)]);
  return { lab, controls, server, stack, ids, workers, claims };
}

test("control planes and workers run on three nodes, from one download", async () => {
  const { lab, controls, server, stack, ids, workers } = await runningCluster();
  for (const [index, node] of NODES.entries()) {
    for (const [fleet, host] of Object.entries({ control: 10, worker: 20 })) {
      const id = ids[`${fleet}-${index}`];
      expect([controls.nodeOf(id), controls.isRunning(id)]).toEqual([node, true]);
      expect(controls.config(id)).toMatchObject({
        balloon: "0",
        ipconfig0: `ip=192.0.2.${host + index}/24,gw=192.0.2.1`,
        scsi30: expect.stringContaining("cloudinit"),
        boot: "order=scsi0;net0",
      });
    }
  }
  expect(workers.map((id) => controls.config(id).hostpci0)).toEqual([
    "mapping=talos-gpu,pcie=1",
    undefined,
    undefined,
  ]);
  expect(server.downloads).toEqual(["v1.raw.xz"]);
  expect(filesOf(lab.bed, "image")).toEqual(NODES.map((node) => expect.stringMatching(`^${node} .*\\.raw$`)));
  expect(await lab.plan(stack)).toMatchObject({ diagnostics: [] });
  expect(await lab.changes(stack)).toEqual([]);
});

test("scsi0 grows live with volumes attached, and with one attached between plan and apply", async () => {
  const { lab, controls, stack, workers, claims } = await runningCluster();
  const before = workers.map(claims);
  let late;
  const { changes } = await lab.apply(edited(stack, '"40G"', '"60G"'), {
    between: () => (late = controls.attachCsiVolume(workers[1])),
  });
  expect(changes).toEqual(workers.map(() => 'grow disk "boot" 40G → 60G'));
  expect(workers.map((id) => volumeAt(lab.bed, id, "scsi0").size)).toEqual(workers.map(() => 60 * GiB));
  expect(workers.map(claims)).toEqual(before);
  expect(controls.config(workers[1])[late.slot]).toContain(late.volid);
  expect(workers.map((id) => controls.startCount(id))).toEqual([1, 1, 1]);
});

test("adding a worker leaves the others' attachments alone", async () => {
  const { lab, stack, workers, claims } = await runningCluster();
  const before = workers.map(claims);
  const { plan } = await lab.apply(edited(stack, /count: 3,(\s+omit)/, "count: 4,$1"));
  expect(actionsOf(plan)).toEqual({ "worker-3": "create" });
  expect(workers.map(claims)).toEqual(before);
});

test("one node is rebuilt from a newer image, with its vmid, MAC, GPU and volumes", async () => {
  const { lab, controls, stack, workers, claims } = await runningCluster();
  const [id] = workers;
  const newer = edited(stack, "v1.raw.xz", "v2.raw.zst");
  expect(await lab.changes(newer)).toEqual([]);
  const { net0, hostpci0, boot } = controls.config(id);
  const before = { disk: volumeAt(lab.bed, id, "scsi0"), claims: claims(id) };

  const writes = await writesDuring(lab.bed, () => lab.apply(newer, { rebuild: ["worker-0"] }));
  expect(powerCalls(writes)).toEqual([`shutdown ${id}`, `start ${id}`]);
  expect(controls.config(id)).toMatchObject({ net0, hostpci0, boot });
  expect(claims(id)).toEqual(before.claims);
  const image = controls.volumes().find(({ volid }) => volid.includes("slotwise-v2-"));
  expect(volumeAt(lab.bed, id, "scsi0")).toMatchObject({ origin: image.mark, size: 40 * GiB });
  expect(controls.volumes().map(({ mark }) => mark)).not.toContain(before.disk.mark);
});

test("a worker is removed, and its volumes stay", async () => {
  const { lab, controls, stack, workers, claims } = await runningCluster();
  const volumes = claims(workers[1]).map(([, volume]) => volume);
  const { plan } = await lab.apply(edited(stack, "omit: []", "omit: [1]"));
  expect(actionsOf(plan)).toEqual({ "worker-1": "destroy" });
  expect(controls.vmids()).not.toContain(workers[1]);
  expect(controls.volumes()).toEqual(expect.arrayContaining(volumes));
  expect(controls.volumes().filter(({ volid }) => volid.includes(`vm-${workers[1]}-`))).toEqual([]);
});

test("the CSI plugin's token can attach a volume, and cannot stop a VM", async () => {
  const { lab, workers } = await runningCluster();
  const token = lab.secretFiles.read("secrets/csi.token").trim();
  const api = connectProxmox({}, { ...lab.bed.env, PROXMOX_VE_API_TOKEN: token }, { pace: lab.bed.pace });
  onTestFinished(() => api.close());
  const path = `/nodes/pve1/qemu/${workers[0]}`;
  await api.write("POST", `${path}/config`, { scsi3: "local-lvm:1" });
  expect(lab.bed.controls.config(workers[0]).scsi3).toContain("size=1G");
  await expect(api.write("POST", `${path}/status/stop`)).rejects.toThrow("VM.PowerMgmt");
});

test("control planes part again when a node that had left the list returns", async () => {
  const { lab, controls, stack, ids } = await runningCluster();
  const places = () => [0, 1, 2].map((index) => controls.nodeOf(ids[`control-${index}`]));
  await lab.apply(edited(stack, /count: 3,\s+nodes,/, 'count: 3, nodes: ["pve1", "pve2"],'));
  expect(places()).not.toContain("pve3");
  await lab.apply(stack);
  expect(places().toSorted()).toEqual(NODES);
});

import { expect, test } from "vitest";
import {
  actionsOf,
  filesOf,
  idsOf,
  NODES,
  OTHER_KEY,
  seedOf,
  serveFiles,
  volumeAt,
  writesDuring,
} from "../day-two/support";
import { QCOW2, RAW } from "../proxmox/images/samples";
import { textOf } from "../support/lab";
import { edited, example, exampleLab } from "./example";

async function runningFleet() {
  const lab = await exampleLab();
  const server = await serveFiles({ "may.img": QCOW2, "june.img": RAW });
  const stack = edited(example("ubuntu-fleet"), /https:[^"]*/, server.url("may.img"));
  const ids = Object.values(idsOf((await lab.apply(stack)).next));
  return { lab, controls: lab.bed.controls, stack, ids };
}

test("each member has its user-data, address, disks, pool and HA resource", async () => {
  const { lab, controls, ids } = await runningFleet();
  expect(ids.map((id) => controls.nodeOf(id))).toEqual(NODES);
  for (const [index, id] of ids.entries()) {
    const { net0, scsi1, scsi2 } = controls.config(id);
    expect([scsi1, scsi2]).toEqual([
      expect.stringMatching(/^ceph:.*size=50G/),
      expect.stringMatching(/backup=0.*size=10G/),
    ]);
    const mac = /virtio=([^,]+)/.exec(net0)[1].toLowerCase();
    for (const text of [
      "packages: [nginx",
      `"web-${index}"`,
      `192.0.2.${100 + index}/24`,
      mac,
      '"ops"',
      "ssh-ed25519",
    ])
      expect(seedOf(lab.bed, id)).toContain(text);
  }
  const [{ members }] = await lab.bed.get("/pools", { poolid: "web" });
  expect(new Set(members.map(({ vmid }) => vmid))).toEqual(new Set(ids));
  expect(await lab.bed.get("/cluster/ha/resources")).toEqual(
    expect.arrayContaining(ids.map((id) => expect.objectContaining({ sid: `vm:${id}`, state: "started" }))),
  );
  expect(filesOf(lab.bed, "image")).toEqual(
    NODES.map((node) => expect.stringMatching(`^${node} .*\\.qcow2$`)),
  );
});

test("it goes from 3 to 20 without touching the first three", async () => {
  const { lab, controls, stack, ids } = await runningFleet();
  const before = ids.map((id) => controls.config(id));
  const { plan, next } = await lab.apply(edited(stack, "count: 3", "count: 20"));
  expect(Object.values(actionsOf(plan))).toEqual(Array(17).fill("create"));
  expect(ids.map((id) => controls.config(id))).toEqual(before);
  const all = Object.values(idsOf(next));
  expect(NODES.map((node) => all.filter((id) => controls.nodeOf(id) === node).length)).toEqual([7, 7, 6]);
  expect(all.every((id) => controls.isRunning(id))).toBe(true);
  expect(filesOf(lab.bed, "image")).toHaveLength(3);
});

test("a key is rotated in place, and the old seeds go from every node", async () => {
  const { lab, controls, stack, ids } = await runningFleet();
  const oldSeeds = filesOf(lab.bed, "seed");
  const instanceIds = () => ids.map((id) => /instance-id: .*/.exec(seedOf(lab.bed, id))[0]);
  const before = instanceIds();

  const { plan } = await lab.apply(edited(stack, /ssh-ed25519 [^"]*/, OTHER_KEY));
  expect(textOf(plan, "note")).toContain("cloud-init clean");
  for (const id of ids) {
    expect(new Set(seedOf(lab.bed, id).match(/ssh-ed25519 [^"]*/g))).toEqual(new Set([OTHER_KEY]));
    expect(controls.startCount(id)).toBe(1);
  }
  expect(instanceIds()).toEqual(before);
  expect(filesOf(lab.bed, "seed")).toHaveLength(9);
  expect(filesOf(lab.bed, "seed").filter((file) => oldSeeds.includes(file))).toEqual([]);
});

test("a new image rebuilds nothing, and serves the next member", async () => {
  const { lab, controls, stack } = await runningFleet();
  const newer = edited(stack, "may.img", "june.img");
  expect(textOf(await lab.plan(newer), "note")).toContain("--rebuild");
  expect(await writesDuring(lab.bed, () => lab.apply(newer))).toEqual([]);

  const { next } = await lab.apply(edited(newer, "count: 3", "count: 4"));
  const image = controls.volumes().find(({ volid }) => volid.includes("june"));
  expect(volumeAt(lab.bed, idsOf(next)["web-3"], "scsi0").origin).toBe(image.mark);
});

test("after a failover the VM finds its seed, and the plan is empty", async () => {
  const { lab, controls, stack, ids } = await runningFleet();
  const [id] = ids.filter((each) => controls.nodeOf(each) === "pve2");
  controls.setRunning(id, false);
  controls.setNodeOnline("pve2", false);
  controls.haMove(id, "pve3");
  controls.setRunning(id, true);
  expect(await writesDuring(lab.bed, () => lab.apply(stack))).toEqual([]);
  controls.setNodeOnline("pve2", true);
  expect(await writesDuring(lab.bed, () => lab.apply(stack))).toEqual([]);
  expect(controls.nodeOf(id)).toBe("pve3");
});

test("destroying it leaves only the image", async () => {
  const { lab, controls, stack } = await runningFleet();
  await lab.apply(stack, { mode: "destroy" });
  expect(controls.vmids()).toEqual([9000]);
  expect(filesOf(lab.bed, "seed")).toEqual([]);
  expect(await lab.bed.volumes("ceph")).toEqual([]);
  expect(await lab.bed.get("/cluster/ha/resources")).toEqual([]);
});

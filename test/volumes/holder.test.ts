import { expect, test } from "vitest";
import { memoryLock } from "../../lib/slots/lock-file";
import { jobsOf, NIGHTLY, requestsOfPlan } from "../jobs/support";
import { Lab, textOf } from "../support/lab";
import { holderOf, idOf, ON_CEPH, stackOf, volumeLab, volumesOf } from "./support";

const onDb = (volume = ON_CEPH) => stackOf({ db: { has: ["data"], node: "pve1" } }, { data: volume });

test.each([[["slotwise-volume-data"]], [["db", "slotwise-volume-data"]]])(
  "a destroy leaves someone's backup job for %j",
  async (names) => {
    const lab = await volumeLab();
    await lab.apply(onDb());
    const vmid = names.map((name) => idOf(lab, name)).join();
    await lab.bed.api.write("POST", "/cluster/backup", { id: "theirs", ...NIGHTLY, vmid });
    const { plan } = await lab.apply(onDb(), { mode: "destroy" });
    expect(await jobsOf(lab)).toMatchObject([{ id: "theirs" }]);
    expect(textOf(plan, "warning")).toContain('pve/data: The backup job "theirs" is left with no guest');
  },
);

test("without the lock one that has left the stack is still seen, at no cost to other stacks", async () => {
  const lab = await volumeLab();
  const other = new Lab(lab.bed, memoryLock(), { owner: "other" });
  const alone = await requestsOfPlan(other, {});
  await lab.apply(stackOf({}));
  expect(await requestsOfPlan(other, {})).toBe(alone);
  lab.lock = memoryLock();
  expect(await lab.refusal({})).toContain("the lock was lost");
  expect((await lab.plan({}, { allow: ["takeover"] })).strays).toMatchObject([
    { kind: "volume", key: "data" },
  ]);
});

test("where the datacenter restricts tags, a holder does without", async () => {
  const lab = await volumeLab({ world: { options: { "user-tag-access": "user-allow=none" } } });
  const privileges = ["VM.Allocate", "VM.Audit", "VM.Config.Options", "VM.Config.Disk"];
  const acl = { "/": [...privileges, "Datastore.Audit", "Datastore.AllocateSpace"] };
  lab.env.PROXMOX_VE_API_TOKEN = lab.controls.addToken("plain", acl);
  await lab.apply(stackOf({}));
  expect(lab.controls.config(holderOf(lab)).tags).toBeUndefined();
});

test("without the lock, none is made while a holder of this owner is on a node that is down", async () => {
  const lab = await volumeLab();
  await lab.apply(stackOf({}, { data: { ...ON_CEPH, node: "pve3" } }));
  // Proxmox also stops listing a guest's name some minutes after its node has gone.
  lab.controls.editConfig(holderOf(lab), { name: "nameless" });
  lab.controls.refreshStatistics();
  lab.controls.setNodeOnline("pve3", false);
  lab.lock = memoryLock();
  expect((await lab.plan(stackOf({}))).resources).toMatchObject([{ action: "blocked" }]);
});

test("without the lock and the holder, a VM's Volume is not swapped for a blank one unasked", async () => {
  const lab = await volumeLab();
  await lab.apply(onDb());
  const [{ volid }] = volumesOf(lab);
  lab.controls.editConfig(100, {}, ["protection"]);
  lab.controls.deleteVm(100);
  lab.lock = memoryLock();
  expect(await lab.refusal(onDb(), { allow: ["takeover"] })).toContain(`still has ${volid}`);
  await lab.apply(onDb(), { allow: ["takeover", "recreate"] });
  expect(lab.controls.config(idOf(lab, "db")).scsi1).not.toContain(volid);
  expect(await lab.bed.volumeExists(volid)).toBe(true);
});

test("a new key beside one that has left the stack gets a hint, since that Volume is blank", async () => {
  const lab = await volumeLab();
  await lab.apply(onDb());
  const renamed = (more) => stackOf({ db: { has: { data: "pg" } } }, { pg: { ...ON_CEPH, ...more } });
  expect(textOf(await lab.plan(renamed({})), "note")).toContain('add formerly: "data"');
  expect(textOf(await lab.plan(renamed({ formerly: "data" })), "note")).toBe("");
});

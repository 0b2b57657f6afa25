import { BackupJob, Container, ContainerFleet, Vm } from "slotwise";
import { expect, test } from "vitest";
import { ct, DEBIAN, mount } from "../containers/support";
import { idsOf } from "../day-two/support";
import { Lab, textOf } from "../support/lab";
import { simulatorBed, simulatorLab } from "../support/proxmox-bed";
import { backUpAndDelete, jobsOf, NIGHTLY, NODES, nodesOf, rulesOf } from "./support";

const ON_CEPH = { template: DEBIAN, rootDisk: { size: "1G", storage: "ceph" } };

test("a job takes containers beside VMs, on ids without backups, and warns of the mounts that it skips", async () => {
  const bed = await simulatorBed();
  const lab = new Lab(bed, undefined, {}, bed.rootLogin);
  await backUpAndDelete(lab, 101);
  const mounts = [
    mount("data"),
    mount("cache", { backup: false }),
    { name: "media", path: "/media", hostPath: "/srv" },
  ];
  const stack = (pve) => {
    const guests = [
      new Vm(pve, "db", { power: "stopped" }),
      new Container(pve, "dns", { template: DEBIAN, mounts }),
    ];
    new BackupJob(pve, "nightly", { ...NIGHTLY, guests });
  };
  const { plan, next } = await lab.apply(stack);
  expect(idsOf(next)).toMatchObject({ db: 100, dns: 102 });
  expect(await jobsOf(lab)).toMatchObject([{ vmid: "100,102" }]);
  for (const each of [plan, next])
    expect(textOf(each, "warning")).toMatch(
      /"dns" leave out "cache" \(backup is off\), "media" \(a path of the host[^,]*, which no backup takes\)\./,
    );
  await lab.apply(stack, { mode: "destroy" });
  expect(await jobsOf(lab)).toEqual([]);
});

test("a container's destroy leaves someone's job", async () => {
  const lab = await simulatorLab();
  await lab.apply(ct({ vmid: 100, proxmox: { ha: true } }));
  await lab.bed.api.write("POST", "/cluster/backup", { id: "theirs", vmid: "100", ...NIGHTLY });
  await lab.apply({});
  expect(await jobsOf(lab)).toMatchObject([{ id: "theirs" }]);
});

test("a fleet's rule stays off until its members may be restarted to part", async () => {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  const fleet = (count, nodes) => (pve) =>
    new ContainerFleet(pve, "dns", { count, nodes, spread: true, vm: { ...ON_CEPH, proxmox: { ha: true } } });
  await lab.apply(fleet(3, ["pve1"]));
  await lab.apply(fleet(3, NODES));
  await controls.waitForTasks();
  expect(nodesOf(lab)).toEqual(["pve1", "pve1", "pve1"]);

  await lab.apply(fleet(3, NODES), { allow: ["restart"] });
  expect(nodesOf(lab)).toEqual(NODES);
  await lab.apply(fleet(2, ["pve2", "pve3"]), { allow: ["restart"] });
  expect(nodesOf(lab)).toEqual(["pve3", "pve2"]);
  expect((await rulesOf(lab)).map(({ resources, disable }) => [resources, disable])).toEqual([
    ["ct:100,ct:101", undefined],
  ]);
});

test("HA is not made to restart a container unasked", async () => {
  const lab = await simulatorLab();
  const on = (node) => ct({ ...ON_CEPH, proxmox: { ha: { nodes: [node] } } });
  await lab.apply(on("pve2"));
  expect(nodesOf(lab)).toEqual(["pve2"]);
  expect(await lab.refusal(on("pve3"))).toContain("a container moves only by a restart");
  const { plan } = await lab.apply(on("pve3"), { allow: ["restart"] });
  expect(plan.resources[0].steps.some(({ hazard }) => hazard === "downtime")).toBe(true);
  expect([nodesOf(lab), lab.bed.controls.isRunning(100)]).toEqual([["pve3"], true]);
});

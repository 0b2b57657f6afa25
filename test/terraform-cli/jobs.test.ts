import { expect, test } from "vitest";
import { createProject, SLOW, succeeds } from "./project";

const stack = (count: number) => `
  import { BackupJob, PciMapping } from "slotwise";
  const pve = new ProxmoxCluster(stack, "pve", { defaults: { ...defaults, storage: "ceph" } });
  const nodes = new TerraformVariable(stack, "nodes", { default: ["pve1", "pve2", "pve3"] }).listValue;
  const schedule = new TerraformVariable(stack, "schedule", { default: "02:30" }).stringValue;
  const fleet = new VmFleet(pve, "cp", { count: ${count}, nodes, spread: true, vm: { proxmox: { ha: true } } });
  const mapping = new PciMapping(pve, "card", { devices: [{ node: "pve1", path: "03:00" }] });
  new Vm(pve, "db", { proxmox: { pci: [{ mapping }] } });
  new BackupJob(pve, "nightly", { guests: [fleet], schedule, storage: "local" });`;

test("jobs, mappings and rules are made, changed and destroyed through the bridge", SLOW, async () => {
  const project = await createProject("terraform");
  const { get } = project.bed;
  for (const count of [3, 2]) {
    await project.synth(stack(count));
    await succeeds(project.apply([], { SLOTWISE_ALLOW: "data-loss" }));
    await project.expectNoChanges();
    const [[job], [rule]] = [await get("/cluster/backup"), await get("/cluster/ha/rules")];
    expect([job.schedule, job.vmid.split(",").length, rule.resources.split(",").length]).toEqual([
      "02:30",
      count,
      count,
    ]);
  }
  await succeeds(
    project.terraform(["destroy", "-auto-approve", "-no-color"], { SLOTWISE_ALLOW: "data-loss" }),
  );
  expect([await get("/cluster/backup"), await get("/cluster/ha/rules")]).toEqual([[], []]);
  expect((await get("/cluster/mapping/pci")).map(({ id }) => id)).not.toContain("card");
});

import { expect, test } from "vitest";
import { createProject, SLOW, succeeds } from "./project";

// The benchmark does this with Terraform, which takes a minute more to write its state.
test("a stack of 1,000 VMs deploys", SLOW, async () => {
  const project = await createProject("tofu");
  await project.synth(`
    const pve = new ProxmoxCluster(stack, "pve", { defaults: { storage: "ceph", network: "vmbr0" } });
    const note = new TerraformVariable(stack, "note", { default: "x".repeat(200) }).stringValue;
    const fleet = new VmFleet(pve, "worker", {
      count: 1000,
      nodes: ["pve1", "pve2", "pve3"],
      vm: (i) => ({ power: "stopped", bootDisk: { size: "8M" }, description: Fn.format("%s %d", [note, i]) }),
    });
    output("ids", fleet.members.map((vm) => vm.vmid));`);

  expect(await succeeds(project.apply())).toContain("Plan: 1000 to create.");
  expect(new Set((await project.outputs()).ids).size).toBe(1000);
  await project.expectNoChanges();
});

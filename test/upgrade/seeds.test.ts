import { expect, test } from "vitest";
import { connectedProject, fixture } from "./project";

test("a seed of the first release stays through a migration", async () => {
  const { project, controls, vmid, volumeIn } = await connectedProject();
  const seed = volumeIn("worker-0", "ide2");
  project.write("main.ts", fixture("main.ts").replace('nodes: ["pve1", "pve2"]', 'nodes: ["pve3"]'));
  await project.succeeds("apply main.ts --yes --only worker-0");
  expect([controls.nodeOf(vmid("worker-0")), volumeIn("worker-0", "ide2")]).toEqual(["pve3", seed]);
});

test("it stays when its drive is moved", async () => {
  const { project, volumeIn } = await connectedProject();
  const seed = volumeIn("worker-0", "ide2");
  project.write("main.ts", fixture("main.ts").replace("userData:", 'slot: "scsi30", userData:'));
  await project.succeeds("apply main.ts --yes --allow restart --only worker-0");
  expect(volumeIn("worker-0", "scsi30")).toBe(seed);
});

test("a rebuild replaces it, once", async () => {
  const { project, controls, volumeIn } = await connectedProject();
  const seed = volumeIn("worker-0", "ide2");
  await project.succeeds("apply main.ts --yes --allow data-loss --rebuild worker-0");
  expect(volumeIn("worker-0", "ide2")).not.toBe(seed);
  expect(controls.volumes().map(({ volid }) => volid)).not.toContain(seed);
  expect(await project.succeeds("plan main.ts")).toContain("No changes");
});

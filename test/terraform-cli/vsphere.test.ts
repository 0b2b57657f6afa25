import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { startWorld } from "../vcsim/support/world";
import { createProject, SLOW, succeeds } from "./project";

const stackWith = (...names: string[]) => `
  import { VsphereCluster } from "slotwise";
  const vcenter = new VsphereCluster(stack, "vc", { datacenter: "DC0", defaults: { storage: "LocalDS_0", network: "VM Network" } });
  const db = new Vm(vcenter, "db", { template: "debian-12", tags: ["env/prod"], vsphere: { memoryReservation: "512M", cpuLimitMhz: false, nestedVirtualization: true }, disks: ${JSON.stringify(names)}.map((name) => ({ name, size: "1G", eagerZeroed: true })) });
  output("host", db.nodeName);
  output("slot", db.disk("b").slot);`;

// `npm run test:vsphere` builds vcsim.
test.skipIf(!existsSync(".cache/vcsim"))("the bridge drives vSphere too", SLOW, async () => {
  const { admin, datastores, proxy, rest } = await startWorld();
  await admin.addTemplate("debian-12");
  const project = await createProject("terraform");
  const run = (...args: string[]) => succeeds(project.terraform([...args, "-no-color"], proxy.env));

  for (const names of [["a", "b"], ["b"]]) {
    await project.synth(stackWith(...names));
    await run("apply", "-auto-approve");
    await run("plan", "-detailed-exitcode");
    expect(await project.outputs()).toEqual({ host: expect.stringMatching(/^DC0_/), slot: "scsi0:2" });
    expect(datastores.disks()).toHaveLength(4);
  }
  const { ref, config, disks } = await admin.vm("db");
  expect([
    await rest.tags(ref),
    config.value("memoryAllocation.reservation"),
    disks["scsi0:2"].isEagerZeroed,
  ]).toEqual([["env/prod"], "512", true]);
  await run("destroy", "-auto-approve");
  expect(await admin.vmNames()).toEqual(["debian-12"]);
});

import { expect, test } from "vitest";
import { localFile, ourFiles } from "../files/support";
import { usersOf, volumesOf } from "../volumes/support";
import { createProject, SLOW, succeeds } from "./project";

const stack = (user: string, cdroms = "[]") => `
  import { IsoImage, Volume } from "slotwise";
  const pve = new ProxmoxCluster(stack, "pve", { defaults });
  const volume = new Volume(pve, "data", { size: "2G", storage: "ceph" });
  for (const key of ["a", "b"]) new Vm(pve, key, { disks: key === "${user}" ? [{ name: "data", volume }] : [] });
  new Vm(pve, "reader", { power: "stopped", cdroms: ${cdroms} });
`;

test("a Volume moves, and it and a file are made and destroyed, through the bridge", SLOW, async () => {
  const project = await createProject("terraform");
  const empty = project.bed.controls.volumes();
  for (const user of ["a", "b"]) {
    await project.synth(stack(user));
    await succeeds(project.apply());
    expect([usersOf(project), volumesOf(project).length]).toEqual([[user], 1]);
    await project.expectNoChanges();
  }
  const file = JSON.stringify(localFile("t.iso", "one"));
  await project.synth(stack("b", `[{ name: "cd", iso: new IsoImage(pve, "tools", { file: ${file} }) }]`));
  await succeeds(project.apply());
  expect(ourFiles(project)).toHaveLength(1);
  await project.expectNoChanges();
  await succeeds(project.apply(["-destroy"], { SLOTWISE_ALLOW: "data-loss" }));
  expect(project.bed.controls.volumes()).toEqual(empty);
});

import { expect, test } from "vitest";
import { disks, Sandbox, vm } from "../cli/sandbox";
import { simulatorBed } from "../support/proxmox-bed";
import { dataByName, expectNoDuplicate, leakedVolumes, managedVms } from "./audit";

const db = (...names) => vm("db", { template: "debian-12", disks: disks(...names) });

test.each([
  ["the clone has started", [], ["a"], /\/clone$/],
  ["a volume is allocated", ["a"], ["a", "b"], /\/content$/],
  ["a disk is being detached", ["a", "b"], ["b"], /\/config$/],
])("a process that is killed once %s is finished by the next", async (_when, before, after, fatalPath) => {
  const { controls, env } = await simulatorBed({ taskMs: 300 });
  const project = new Sandbox();
  Object.assign(project.env, env);
  if (before.length > 0) {
    project.declare(db(...before));
    await project.succeeds("apply main.ts --yes");
  }
  const data = managedVms(controls).flatMap((each) => Object.values(dataByName(controls, each)));

  project.declare(db(...after));
  const { child, ended } = project.start("apply main.ts --yes");
  const remove = controls.intercept(({ method, path }) =>
    method === "POST" && fatalPath.test(path)
      ? { type: "after", run: () => child.kill("SIGKILL") }
      : undefined,
  );
  expect((await ended).code).toBeNull();
  remove();

  await project.succeeds("apply main.ts --yes");
  await project.succeeds("plan main.ts --detailed-exitcode");
  expectNoDuplicate(controls);
  expect(leakedVolumes(controls)).toEqual([]);
  expect(Object.keys(dataByName(controls, managedVms(controls)[0])).toSorted()).toEqual(
    [...after, "boot"].toSorted(),
  );
  expect(controls.volumes().map(({ mark }) => mark)).toEqual(expect.arrayContaining(data));
});

import { onTestFinished } from "vitest";
import { Lab, textOf } from "../../support/lab";
import { vsphereBed } from "../../support/vsphere-bed";
import type { VcsimOptions } from "./vcsim";
import { startWorld } from "./world";

export const TEMPLATE = "debian-12";

/** A vCenter with one template, and a project on it. */
export async function startLab({
  cluster = {},
  env = {},
  ...options
}: VcsimOptions & { cluster?; env? } = {}) {
  const world = await startWorld(options);
  await world.admin.addTemplate(TEMPLATE, {}, { hasSnapshot: true });
  const bed = vsphereBed({
    env: world.proxy.env,
    pace: 0.002,
    template: TEMPLATE,
    storages: ["LocalDS_0", "LocalDS_1"],
    networks: ["VM Network", "DC0_DVPG0"],
    hasGuests: true,
  });
  onTestFinished(() => bed.reader.client.close());
  const lab = new Lab({ ...bed, writeCount: () => world.proxy.writes.length }, undefined, cluster, env);

  return {
    ...world,
    lab,
    /** What went wrong in an apply, in words. */
    problemsOf: async (stack, planOptions?) => (await lab.tryApply(stack, planOptions)).problems,
    warningsOf: async (stack) => textOf(await lab.plan(stack), "warning"),
  };
}

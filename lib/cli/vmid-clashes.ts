import { isSameCluster } from "../engine/neighbours";
import type { ClusterPlan } from "../engine/plan";
import type { ClusterRun } from "../engine/run";
import { type Diagnostic, error } from "../spec/diagnostic";
import { groupBy } from "../spec/group";

/** Chosen ids keep clear of each other, but two clusters that lead to one server may state the same. */
export async function findVmidClashes(
  planned: readonly { readonly run: ClusterRun; readonly plan: ClusterPlan }[],
): Promise<Diagnostic[]> {
  const creations = planned.flatMap(({ run, plan }) =>
    plan.resources.flatMap(({ action, id, key }) =>
      action === "create" && id !== undefined ? { run, id, path: `${plan.path}/${key}` } : [],
    ),
  );
  const clashes: Diagnostic[] = [];
  for (const [id, rivals] of groupBy(creations, (each) => each.id)) {
    if (rivals.length < 2) continue;
    const known = await Promise.all(
      rivals.map(async ({ run, path }) => ({ path, at: await run.identify() })),
    );
    for (const [index, { path, at }] of known.entries()) {
      const first = known.slice(0, index).find((other) => isSameCluster(other.at, at));
      if (!first) continue;
      const summary = `The vmid ${id} is also stated for ${first.path}, and both lead to the same cluster.`;
      clashes.push(error({ code: "vmid-clash", path, prop: "vmid", summary, fix: "Give each its own." }));
    }
  }
  return clashes;
}

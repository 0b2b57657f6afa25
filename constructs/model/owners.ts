import { type Diagnostic, error } from "../../lib/spec/diagnostic";
import type { DeclaredCluster } from "./parts";

export function findSharedOwners(clusters: readonly DeclaredCluster[]): Diagnostic[] {
  return clusters.flatMap((cluster) => {
    const first = clusters.find(({ owner }) => owner === cluster.owner);
    if (!first || first === cluster) return [];
    const summary = `The owner "${cluster.owner}" is also that of ${first.path}, so each would remove the other's VMs.`;
    const fix = "State another `owner` on one of them.";
    return error({ code: "owner-clash", path: cluster.path, prop: "owner", summary, fix });
  });
}

import type { PlanOptions } from "../engine/plan";
import { selects } from "../engine/select";
import type { LockStore } from "../slots/lock";
import type { ClusterSpec } from "../spec/cluster";
import { SlotwiseError } from "../spec/diagnostic";
import { noSuchChoice } from "./choices";

export function selectStacks(
  clusters: readonly ClusterSpec[],
  names: readonly string[],
): readonly ClusterSpec[] {
  if (clusters.length === 0) {
    throw new SlotwiseError({
      code: "no-cluster",
      summary: "The stack declares no cluster.",
      fix: "Put its VMs in a ProxmoxCluster or a VsphereCluster. `slotwise init` makes an example.",
    });
  }
  const stacks = clusters.map((cluster) => cluster.stack);
  const unknown = names.find((name) => !stacks.includes(name));
  if (unknown !== undefined) throw noSuchChoice("--stack", "stack with a cluster", unknown, stacks);
  return names.length > 0 ? clusters.filter((cluster) => names.includes(cluster.stack)) : clusters;
}

/** A misspelt key would otherwise look like a run with nothing to do. */
export function checkKeys(
  clusters: readonly ClusterSpec[],
  lock: LockStore,
  { only, rebuild }: Pick<PlanOptions, "only" | "rebuild">,
): void {
  const declared = clusters.flatMap((cluster) => cluster.resources);
  if (only.length > 0) {
    const locked = clusters.flatMap(({ owner }) => [...(lock.read(owner)?.resources ?? [])]);
    requireMatches("--only", "VM", only, [
      ...declared,
      ...locked.map(([key, { fleet }]) => ({ key, fleet })),
    ]);
  }
  const selected = only.length > 0 ? declared.filter((vm) => selects(only, vm)) : declared;
  requireMatches("--rebuild", only.length > 0 ? "VM that --only selects" : "declared VM", rebuild, selected);
}

function requireMatches(
  flag: string,
  noun: string,
  patterns: readonly string[],
  vms: readonly { key: string; fleet?: string }[],
): void {
  const unmatched = patterns.find((pattern) => !vms.some((vm) => selects([pattern], vm)));
  if (unmatched !== undefined)
    throw noSuchChoice(
      flag,
      noun,
      unmatched,
      vms.map((vm) => vm.key),
    );
}

import type { LockedCluster } from "../slots/lock";
import type { ClusterSpec } from "../spec/cluster";
import { type Diagnostic, error, note } from "../spec/diagnostic";
import { groupBy } from "../spec/group";
import type { Stamp } from "./observed";

/** Two branches that each began the lock gave it an id. The one that was applied stays. */
function withOneProject(lock: LockedCluster, records: readonly Stamp[]): LockedCluster {
  if (!lock.rivals) return lock;
  const applied = [lock.project, ...lock.rivals].find((id) => records.some(({ project }) => project === id));
  // With no record here, another site may yet have one.
  if (applied === undefined && lock.sites) return lock;
  return { ...lock, project: applied ?? lock.project, rivals: undefined };
}

/**
 * The shared project id keeps two projects with the same names, or one that lost its lock, from doing harm. Returns the
 * lock to plan by. A takeover starts it afresh, so that no other project's entries can remove anything.
 */
export function resolveProject(
  { path, owner, resources }: ClusterSpec,
  records: readonly Stamp[],
  merged: LockedCluster,
  mayTakeOver: boolean,
): { readonly lock: LockedCluster; readonly diagnostics: readonly Diagnostic[] } {
  const lock = withOneProject(merged, records);
  const keys = new Set([
    ...lock.resources.keys(),
    ...resources.flatMap(({ key, formerly }) => [key, formerly]),
  ]);
  const isKnown = records.some((record) => record.project === lock.project);
  const alien = records.filter(
    (record) => record.project !== lock.project && (!isKnown || keys.has(record.key)),
  );
  const [commonest] = [...groupBy(alien, (record) => record.project)].toSorted(
    ([, a], [, b]) => b.length - a.length,
  );
  if (!commonest) return { lock, diagnostics: [] };

  if (mayTakeOver) {
    const summary = `The lock is rebuilt from the records of "${owner}".`;
    const rebuilt = isKnown ? lock : { ...lock, project: commonest[0], resources: new Map() };
    return { lock: rebuilt, diagnostics: [note({ code: "takeover", path, summary })] };
  }
  const examples = alien.slice(0, 3).map((record) => `"${record.key}"`);
  const summary = `Another project's id is on ${alien.length} of the resources of "${owner}" (${examples.join(", ")}): the lock was lost, or another project uses the same names.`;
  const fix =
    "Restore slotwise.lock.json, or give this cluster its own `owner`. If they are yours, run `slotwise apply --allow takeover` to rebuild the lock from them.";
  return { lock, diagnostics: [error({ code: "project-mismatch", path, summary, fix })] };
}

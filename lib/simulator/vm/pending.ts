import { complaintOf } from "../errors";
import type { Cluster } from "../model/cluster";
import type { Config, Vm } from "../model/state";
import { mapValues } from "../records";
import { restoreCloudInitVolume } from "./cloud-init";
import { dropUnusedThatAreAttached, erase, setAside } from "./detach";
import { driveAt, isCloudInit, isDriveSlot } from "./drive";
import { dropEmptyDescription } from "./normalize";

/** What went wrong, by key. Each of these changes is still pending. */
export type Failures = Record<string, string>;

/** Forgets staged changes that would change nothing. */
export function dropIdlePending({ config, pending, deletions }: Vm): void {
  for (const key of Object.keys(pending)) {
    if (pending[key] === config[key]) delete pending[key];
  }
  for (const key of Object.keys(deletions)) {
    if (!(key in config)) delete deletions[key];
  }
}

export function commitDeletion(cluster: Cluster, vm: Vm, key: string): void {
  const drive = isDriveSlot(key) ? driveAt(vm.config, key) : undefined;
  if (drive && vm.deletions[key]) erase(cluster, vm, key, drive);
  else if (drive) setAside(cluster, vm, drive);
  delete vm.config[key];
  delete vm.deletions[key];
}

export function commitValue(vm: Vm, key: string, value: string): void {
  vm.config[key] = value;
  delete vm.pending[key];
  dropEmptyDescription(vm.config);
}

export const sortedEntries = (values: Config): [string, string][] =>
  Object.entries(values).toSorted(([a], [b]) => (a < b ? -1 : 1));

/** Tries each staged change: first the removals, which have no value. Returns the complaints. */
export function tryPending(vm: Vm, apply: (key: string, value?: string) => void): Failures {
  const removals = Object.keys(vm.deletions)
    .toSorted()
    .map((key) => [key] as const);
  const failures: Failures = {};
  for (const [key, value] of [...removals, ...sortedEntries(vm.pending)]) {
    const complaint = complaintOf(() => apply(key, value));
    if (complaint) failures[key] = complaint;
  }
  dropUnusedThatAreAttached(vm);
  return failures;
}

/** Applies everything that is staged on a stopped VM, whoever staged it. */
export function applyPending(cluster: Cluster, vm: Vm): Failures {
  const failures = tryPending(vm, (key, value) => {
    if (value === undefined) return commitDeletion(cluster, vm, key);
    const replaced = isDriveSlot(key) ? driveAt(vm.config, key) : undefined;
    if (replaced) setAside(cluster, vm, replaced);
    commitValue(vm, key, value);
    if (replaced && isCloudInit(replaced)) restoreCloudInitVolume(cluster, vm);
  });
  return mapValues(failures, (complaint, key) => `unable to apply pending change ${key} : ${complaint}\n`);
}

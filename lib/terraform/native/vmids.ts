import type { VmSpec } from "../../kinds/guest/spec";
import type { LockedCluster, LockedResource } from "../../slots/lock";
import type { NativeContext } from "./provider";

/**
 * By key. A provider knows no range, so a new VM gets the lowest vmid in it that the stack and the lock
 * leave free. Without a range, the provider takes the cluster's next free one.
 */
export function assignVmids(
  { cluster: { vmidRange }, report }: NativeContext,
  vms: readonly { readonly spec: VmSpec; readonly before?: LockedResource }[],
  locked: LockedCluster | undefined,
): Map<string, number | undefined> {
  const lockedVmid = (vm?: LockedResource): number | undefined => Number(vm?.madeWith?.vmid) || undefined;
  const taken = new Set([
    ...vms.map(({ spec }) => spec.vmid),
    ...[...(locked?.resources.values() ?? [])].map(lockedVmid),
  ]);
  let [next, last] = vmidRange ?? [0, 0];

  const takeNext = (key: string): number => {
    while (taken.has(next)) next++;
    if (next > last) {
      const summary = `No vmid up to ${last} is left for "${key}".`;
      report.refuse({ code: "vmid-out-of-range", prop: "vmidRange", summary, fix: "Widen the range." });
    }
    return next++;
  };
  return new Map(
    vms.map(({ spec: { key, vmid }, before }) => [
      key,
      vmid ?? lockedVmid(before) ?? (vmidRange && !before ? takeNext(key) : undefined),
    ]),
  );
}

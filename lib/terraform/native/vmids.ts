import type { VmSpec } from "../../kinds/guest/spec";
import type { LockedCluster, LockedResource } from "../../slots/lock";
import { groupBy } from "../../spec/group";
import type { NativeContext } from "./provider";

/**
 * By key. A provider knows no range, so a new VM gets the lowest vmid in it that the stack and the lock
 * leave free. Without a range, the provider takes the cluster's next free one. `before` lacks a vmid that it gives up.
 */
export function assignVmids(
  { cluster: { vmidRange }, report }: NativeContext,
  vms: readonly { readonly spec: VmSpec; readonly before?: LockedResource }[],
  locked: LockedCluster | undefined,
): Map<string, { readonly vmid?: number; readonly before?: LockedResource }> {
  const lockedVmid = (vm?: LockedResource): number | undefined => Number(vm?.madeWith?.vmid) || undefined;
  const taken = new Set([
    ...vms.map(({ spec }) => spec.vmid),
    ...[...(locked?.resources.values() ?? [])].map(lockedVmid),
  ]);
  let [next, last] = vmidRange ?? [0, 0];

  // A merge of two branches may lock one vmid twice, and only the stack can say which VM was deployed with it.
  const givingWay = new Set<string>();
  for (const [vmid, rivals] of groupBy(vms, ({ before }) => lockedVmid(before))) {
    if (vmid === undefined || rivals.length < 2) continue;
    const keeper = rivals.find(({ spec }) => spec.vmid === vmid);
    for (const each of rivals) if (each !== keeper) givingWay.add(each.spec.key);
    if (keeper) continue;
    const keys = rivals.map(({ spec }) => `"${spec.key}"`).join(" and ");
    report.refuse({
      code: "vmid-clash",
      summary: `The lock gives the vmid ${vmid} to both ${keys}, and synth cannot see whether one of them was deployed.`,
      fix: `State vmid: ${vmid} on the one that was, or on either if neither was. The other then gets a free one.`,
    });
  }

  const takeNext = (key: string): number => {
    while (taken.has(next)) next++;
    if (next > last) {
      const summary = `No vmid up to ${last} is left for "${key}".`;
      report.refuse({ code: "vmid-out-of-range", prop: "vmidRange", summary, fix: "Widen the range." });
    }
    return next++;
  };
  return new Map(
    vms.map(({ spec: { key, vmid }, before: entry }) => {
      const givesWay = entry && givingWay.has(key);
      const before = givesWay ? { ...entry, madeWith: { ...entry.madeWith, vmid: undefined } } : entry;
      const isNew = !entry || givesWay;
      return [
        key,
        { before, vmid: vmid ?? lockedVmid(before) ?? (vmidRange && isNew ? takeNext(key) : undefined) },
      ];
    }),
  );
}

import type { PlanOptions } from "../../lib/engine/plan";
import type { LockedCluster, LockStore } from "../../lib/slots/lock";
import type { ClusterSpec } from "../../lib/spec/cluster";
import type { VmSpec } from "../../lib/kinds/guest/spec";

/** What a test asked for. Of the built command only the options are known. */
export interface Run {
  readonly options: PlanOptions;
  readonly spec?: ClusterSpec;
  readonly lock?: LockStore;
  /** The lock's entry when the run began. */
  readonly locked?: LockedCluster;
  /** Its login may not see every guest. */
  readonly isRestricted?: boolean;
}

export const declaredVm = ({ spec }: Run, key: string) =>
  spec?.resources.find((vm) => vm.key === key) ?? spec?.resources.find((vm) => vm.formerly === key);

const disksOf = (vm?: VmSpec) => (vm ? [...(vm.bootDisk ? [vm.bootDisk] : []), ...vm.disks] : []);

export const declaredDisk = (vm: VmSpec | undefined, name?: string) =>
  name === undefined
    ? undefined
    : (disksOf(vm).find((disk) => disk.name === name) ?? disksOf(vm).find((disk) => disk.formerly === name));

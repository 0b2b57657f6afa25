import { compareNaturally } from "../slots/bus";
import type { LockedCluster } from "../slots/lock";
import { isError } from "../spec/diagnostic";
import { type ClusterInput, ClusterPlanner } from "../kinds/guest/plan/planner";
import { isBootDisk } from "../kinds/guest/declared";
import { renameHint } from "../kinds/guest/plan/hints";
import type { Located } from "../kinds/guest/observed";
import { isOwnedBy, type OwnedVm, resolveProject } from "./ownership";
import type { ClusterPlan } from "./plan";
import type { VmRecord } from "../kinds/guest/record";
import type { Task } from "../kinds/guest/plan/task";

export type { ClusterInput };

export interface PlannedCluster {
  readonly plan: ClusterPlan;
  /** To be stored before the first write. A VM that is to be destroyed is still in it. */
  readonly lock: LockedCluster;
  /** By key. */
  readonly tasks: ReadonlyMap<string, Task>;
  /** The keys of VMs that an earlier run shut down, and did not see back up. */
  readonly resuming: ReadonlySet<string>;
  /** The keys of VMs that are templates, which clones may rest on. */
  readonly templates: ReadonlySet<string>;
  /** By key: all that its plan erases. Unless `usage` was given, the plan is only a draft if there is any. */
  readonly erases: ReadonlyMap<string, readonly Located[]>;
  /** The keys of VMs that are left with an open mark of a rebuild. */
  readonly rebuilt: ReadonlySet<string>;
}

/** The planner: synchronous, and without a network, clock or random source. */
export function planCluster(input: ClusterInput): PlannedCluster {
  const { spec, inventory, options } = input;
  const project = resolveProject(spec, inventory, input.lock, options.allow.includes("takeover"));
  const planner = new ClusterPlanner({ ...input, lock: project.lock });
  if (!project.diagnostics.some(isError)) planner.planAll();

  const { stack, path, platform, owner } = spec;
  const vms = planner.vms.toSorted((a, b) => compareNaturally(a.key, b.key));
  const diagnostics = [
    ...inventory.diagnostics,
    ...project.diagnostics,
    ...planner.diagnostics,
    ...renameHint(vms, path),
  ];
  const keysWhere = (test: (vm: OwnedVm) => boolean): Set<string> =>
    new Set(
      inventory.vms
        .filter((vm) => isOwnedBy(vm, owner))
        .filter(test)
        .map((vm) => vm.record.key),
    );
  return {
    plan: {
      stack,
      path,
      platform,
      owner,
      project: project.lock.project,
      options,
      vms,
      strays: planner.strays,
      diagnostics,
    },
    lock: { ...project.lock, vms: planner.nextLock },
    tasks: planner.tasks,
    resuming: keysWhere(({ running, record }) => (running ? isComingBack(record) : record.resume === true)),
    templates: keysWhere((vm) => vm.isTemplate),
    erases: planner.erases,
    rebuilt: planner.rebuilt,
  };
}

const isComingBack = ({ replaced, disks }: VmRecord): boolean =>
  replaced !== undefined && !disks.some((disk) => isBootDisk(disk) && disk.isNew);

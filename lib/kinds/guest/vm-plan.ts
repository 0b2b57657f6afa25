import type { ResourcePlan } from "../../engine/plan";
import type { DeviceKind } from "../../slots/bus";
import type { ObservedVm } from "./observed";
import type { VmRecord } from "./record";
import type { Step } from "./step";
import { isGuestKind, kindOf } from "./words";

/** One line of a VM's slot table, as the VM will be after the plan. */
export interface SlotRow {
  readonly kind: DeviceKind;
  /** For a kept disk, the slot that it had. Unset for a volume that never had one that we know. */
  readonly slot?: string;
  readonly name?: string;
  readonly status: "ours" | "kept" | "removed" | "foreign" | "inherited" | "stray";
  readonly volume?: string;
  readonly storage?: string;
  readonly sizeBytes?: number;
  readonly path?: string;
  readonly network?: string;
  readonly address?: string;
  readonly mac?: string;
}

export interface VmPlan extends ResourcePlan<Step> {
  readonly running?: boolean;
  /** It has left the stack, and is kept. */
  readonly parked?: boolean;
  readonly slots: readonly SlotRow[];
}

/** Which VM a plan is of. */
export function headOf(
  key: string,
  live: ObservedVm,
  { revision }: VmRecord,
): Omit<VmPlan, "action" | "steps" | "slots" | "waiting"> {
  const { id, uuid, name, node, running } = live;
  return { kind: kindOf(live), key, id, uuid, name, node, running, revision };
}

/** Of a VM or a container. A blocked one has no plan of the kind's own. */
export const isVmPlan = (plan: ResourcePlan): plan is VmPlan => isGuestKind(plan.kind) && !plan.blocked;

/** The node that it ends up on. */
export const finalNode = ({ steps, node = "" }: VmPlan): string =>
  steps.find((step) => step.type === "migrate")?.after ?? node;

export const restarts = ({ steps }: ResourcePlan): boolean =>
  steps.some((step) => step.type === "shutdown") && steps.some((step) => step.type === "start");

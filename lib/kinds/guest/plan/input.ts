import type { Work } from "../../../engine/kind";
import type { Located } from "../../../engine/observed";
import type { LockedResource } from "../../../slots/lock";
import type { Diagnostic } from "../../../spec/diagnostic";
import type { VmPlatform } from "../platform";
import type { VmSpec } from "../spec";
import type { Action, BootSource, Checkpoint } from "../step";
import type { SlotRow, VmPlan } from "../vm-plan";

/** All that is needed to plan one declared VM, but for the VM itself. */
export interface PlanVmInput {
  readonly platform: VmPlatform;
  readonly owner: string;
  readonly project: string;
  readonly spec: VmSpec;
  readonly locked?: LockedResource;
  /** Where it goes if it is new, or on a node that it may not be on. */
  readonly node: string;
  /** Its template or image in words, to notice a change by. */
  readonly origin: string;
  /** Known only where a boot disk may have to be made. */
  readonly source?: BootSource;
  /** The id of the boot disk to replace. Once the record shows another, the rebuild has begun. */
  readonly rebuildFrom?: string;
  /** The id of the boot disk to put aside for an old one. */
  readonly rollbackFrom?: string;
  readonly skipsHooks?: boolean;
  readonly passed?: ReadonlySet<Checkpoint>;
  /** Set where `--rebuild` names it. */
  readonly rebuildRun?: string;
  /** The incarnation for any name that is new. */
  readonly minted?: string;
  readonly mayRestart: boolean;
  readonly mayEraseFile: (file: Located) => boolean;

  // The rest is set only while a plan is applied.

  /** The record may then gain evidence that is not worth a write of its own. */
  readonly isApplying?: boolean;
  /** The plan that is being applied changes this guest. */
  readonly hasChanged?: boolean;
  /** Whether the guest answered before this run restarted it. */
  readonly answers?: "yes" | "no" | "unknown";
  /** The reviewed plan did not erase them, as while it is what ends their protection. */
  readonly keepsOldBootDisks?: boolean;
  readonly revision?: string;
}

export type VmWork = Work<VmPlan>;

/** What one device adds to its VM's plan. */
export interface DeviceWork<Entry> {
  /** Its next entry in the record. Unset: none. */
  readonly entry?: Entry;
  readonly actions?: readonly Action[];
  readonly row?: SlotRow;
  readonly diagnostics?: readonly Diagnostic[];
}

import type { Assignment, KindDriver } from "../../engine/driver";
import type { Transfer } from "../../engine/events";
import type { Permit } from "../../engine/gate/gate";
import type { Allowance } from "../../engine/plan";
import type { Finding } from "../../spec/diagnostic";
import type { Describe } from "./draft";
import type { Scrap } from "./gate/erasures";
import type { ObservedVm, VmInventory } from "./observed";
import type { VmTypes } from "./plan/task";
import type { VmSpec } from "./spec";
import type { Step, StepOf, WriteBatch } from "./step";
import type { VmPlan } from "./vm-plan";

/** The VMs that an observation must find, or show to be absent. */
export interface VmSearch {
  /** Declared VMs. Each may be under its `formerly` key, and one that is not found needs its template. */
  readonly vms: readonly VmSpec[];
  /** Every key that the lock knows, with the id at which it was last seen. */
  readonly locked: ReadonlyMap<string, string | undefined>;
  /** Ids that no new VM may get: a protected VM had each, and its restore would need it. */
  readonly heldIds: readonly string[];
  /** Declared keys that need their template although they exist. */
  readonly rebuild: ReadonlySet<string>;
}

/** Existing VMs, whoever owns them. A VM is selected if it fits any one field. */
export interface Selection {
  /** By id, or in whatever other way the platform finds one. */
  readonly vms: readonly string[];
  readonly tags: readonly string[];
  readonly pools: readonly string[];
  readonly folders: readonly string[];
  readonly all: boolean;
}

export interface SelectedVm {
  /** Its id, or what was asked for if there is no such VM. */
  readonly id: string;
  /** It was asked for by itself, not as one of a group. */
  readonly isNamed: boolean;
  /** The VM, or why it cannot be read. */
  readonly found: ObservedVm | Finding;
}

export interface Selected {
  readonly vms: readonly SelectedVm[];
  /** A tag, pool or folder that holds no VM. */
  readonly misses: readonly Finding[];
  /** The ids of an owner's VMs, selected or not. */
  idsOf(owner: string): string[];
}

/** One VM's work, as last planned. */
export interface Job {
  /** Unset for a VM that the stack no longer declares. */
  readonly spec?: VmSpec;
  readonly plan: VmPlan;
  readonly allow?: readonly Allowance[];
  /** As in a `Round`. */
  readonly permit: (steps: readonly Step[], live: ObservedVm) => Promise<Permit>;
  readonly permitScrap: (scrap: Scrap) => Promise<Permit>;
  readonly warn: (message: string) => void;
  readonly progress: (transfer: Transfer) => void;
}

export interface GuestAddress {
  readonly address: string;
  /** Set when the guest itself says that the address is not in use, such as `tentative`. */
  readonly problem?: string;
}

export interface GuestReport {
  readonly nics: readonly {
    readonly mac: string;
    readonly addresses: readonly GuestAddress[];
    readonly isDisconnected?: boolean;
  }[];
  /** Why there is no full report yet. */
  readonly remark?: string;
  /** The question or its answer was lost on the way, which says nothing about the guest. */
  readonly isUnknown?: boolean;
}

/** A platform's part of the VM's `KindDriver`, whose rules hold here too. */
export interface VmDriver extends Pick<KindDriver<VmTypes>, "check" | "read" | "close"> {
  observe(search: VmSearch): Promise<VmInventory>;
  /** Finds VMs to import. */
  select(selection: Selection): Promise<Selected>;
  /** Loads what says, in props, what an imported VM has. */
  describer(): Promise<Describe>;

  /** Fetches what the job needs, such as an image, before its first write. */
  prepare?(job: Job): Promise<void>;
  /**
   * Makes the VM, unless one with its key has appeared since `observe`. Returns the id of whichever it is,
   * which differs from the step's if that was taken in the meantime. It is called again after a fault.
   */
  create(step: StepOf<"create">, job: Job): Promise<string>;
  perform(batch: WriteBatch, live: ObservedVm, job: Job): Promise<void>;

  /** For a guest that `isBeingSetUp`. Throws if that fails, and returns false if it was interrupted. */
  awaitSetUp?(live: ObservedVm, assignment: Assignment<VmTypes>): Promise<boolean>;
  /** Asks once. Throws where asking again cannot help, such as a missing privilege. */
  guestReport(live: ObservedVm): Promise<GuestReport>;
  /** Sleeps, at the driver's pace. */
  pause(milliseconds: number): Promise<void>;
}

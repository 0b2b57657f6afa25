import type { ClusterIdentity } from "../../engine/approval";
import type { Permit, Scrap, Usage } from "./gate";
import type { Inventory, Located, ObservedVm } from "./observed";
import type { VmPlan } from "../../engine/plan";
import type { Platform } from "./rules";
import type { Batch, Step, StepOf } from "./step";
import type { ClusterSpec } from "../../spec/cluster";
import type { Diagnostic, Finding } from "../../spec/diagnostic";
import type { Environment } from "../../spec/secret";
import type { VmSpec } from "./spec";

export interface DriverOptions {
  readonly env: Environment;
  /** Multiplies every back-off and poll delay. Below 1 only against a simulator. */
  readonly pace?: number;
  /** Against a simulator: contact no host but the endpoint, not even for an image. */
  readonly offline?: boolean;
}

/** The VMs that an observation must find, or show to be absent. */
export interface Search {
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
  /** By vmid, or on vSphere by name, `folder/name` or instance UUID. */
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

export interface Transfer {
  readonly label: string;
  readonly doneBytes: number;
  readonly totalBytes?: number;
}

/** One VM's work, as last planned. */
export interface Job {
  /** Unset for a VM that the stack no longer declares. */
  readonly spec?: VmSpec;
  readonly plan: VmPlan;
  /**
   * Asks the gate about these steps, on a fresh read. It throws if the answer is no, or the VM is no longer as in
   * `live`. So it is called as late as can be: the next call is the one that erases.
   */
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
  readonly nics: readonly { readonly mac: string; readonly addresses: readonly GuestAddress[] }[];
  /** Why there is no full report yet. */
  readonly remark?: string;
  /** The question or its answer was lost on the way, which says nothing about the guest. */
  readonly isUnknown?: boolean;
}

/**
 * A connection to one cluster. The executor reads a VM, plans it, has the driver perform the first batch,
 * and starts over. So each call may do less than its steps say, as long as it makes progress and leaves a
 * state that the planner can go on from. Calls fail with a `PlatformError`, whose kind says what is safe.
 */
export interface Driver {
  readonly platform: Platform;
  /** Where it is connected. */
  readonly endpoint: string;

  /** Only reads. */
  identify(): Promise<ClusterIdentity>;
  /** Only reads. */
  observe(search: Search): Promise<Inventory>;
  /** Finds VMs to import. Only reads. */
  select(selection: Selection): Promise<Selected>;
  /** What the cluster shows to be wrong with these plans: nodes, storage, networks, privileges. Only reads. */
  check(plans: readonly VmPlan[]): Promise<Diagnostic[]>;
  /** Who refers to these now, of all guests but those with the ids in `skip`. Only reads. */
  findUses(targets: readonly Located[], skip?: ReadonlySet<string>): Promise<Usage>;

  /** Fetches what the job needs, such as an image, before its first write. */
  prepare(job: Job): Promise<void>;
  /**
   * Makes the VM, unless one with its key has appeared since `observe`. Returns the id of whichever it is,
   * which differs from the step's if that was taken in the meantime. It is called again after a fault.
   */
  create(step: StepOf<"create">, job: Job): Promise<string>;
  /** Undefined only if the VM is known to be gone. After an uncertain write, waits for its task first. */
  read(id: string): Promise<ObservedVm | undefined>;
  perform(batch: Exclude<Batch, { type: "create" }>, live: ObservedVm, job: Job): Promise<void>;

  /** Asks once. Throws where asking again cannot help, such as a missing privilege. */
  guestReport(live: ObservedVm): Promise<GuestReport>;
  /** Sleeps, at the driver's pace. */
  pause(milliseconds: number): Promise<void>;
  close(): Promise<void>;
}

export type Connect = (spec: ClusterSpec, options: DriverOptions) => Driver;

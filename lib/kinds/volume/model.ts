import type { Referent } from "../../engine/gate/erasure";
import type { Task } from "../../engine/kind";
import type { Inventory, Located, Observed, Stamp } from "../../engine/observed";
import type { PlanStep, ResourcePlan } from "../../engine/plan";
import type { ResourceSpec } from "../../spec/cluster";
import { unmadeVolume } from "./unmade";

/*
 * A volume that outlives VMs. It is filed under a guest of its own, its holder, which never runs, lists no disks and
 * carries the record. The holder's id is the resource's.
 */

export interface VolumeSpec extends ResourceSpec {
  readonly preventDestroy?: boolean;
  /** Unset only while it is a token. */
  readonly sizeBytes?: number;
  readonly storage?: string;
  readonly node?: string;
  readonly format?: string;
  /** Where a new one goes when it does not say: the cluster's defaults. */
  readonly placement: {
    readonly nodes?: readonly string[];
    readonly storage?: string;
    readonly pool?: string;
  };
}

export interface VolumeRecord extends Stamp {
  /** What every VM knows the disk by. */
  readonly serial: string;
  /** Named before it is made, with the node on which it is made and the size that it has at least. */
  readonly volume?: string;
  readonly node?: string;
  readonly sizeBytes?: number;
  /** Its volume may not exist yet, and has never held data. */
  readonly isNew?: boolean;
  readonly preventDestroy?: boolean;
  readonly revision?: string;
  /** The id of the VM that claimed it last. */
  readonly user?: string;
  /** Random, and set from the claim until that VM is known to have it. */
  readonly claim?: string;
  /** A run has set out to erase it, so it may not be claimed. */
  readonly erasing?: boolean;
}

/** The volume as its storage lists it. */
export interface HeldVolume extends Located {
  readonly storage: string;
  readonly isShared: boolean;
  readonly sizeBytes?: number;
}

export interface ObservedHolder extends Observed {
  readonly node: string;
  readonly record?: VolumeRecord;
  /** Unset if the record names none, or that is gone. */
  readonly held?: HeldVolume;
  /** The platform itself refuses to remove the holder. */
  readonly isGuarded: boolean;
  /** The disks that someone has given the holder. */
  readonly strangeDisks: readonly string[];
  /** What people have written beside the record. */
  readonly notes: string;
}

export interface VolumeInventory extends Inventory<ObservedHolder> {
  /** Those that are up. */
  readonly nodes: readonly string[];
  /** By name, with the nodes that have each. */
  readonly storages: ReadonlyMap<string, { readonly isShared: boolean; readonly nodes: readonly string[] }>;
  /** By key: where each declared guest is now. */
  readonly guestNodes: ReadonlyMap<string, string>;
  /** By key: where the platform would move a guest by itself. */
  readonly preferredNodes: ReadonlyMap<string, readonly string[]>;
  readonly freeIds: readonly string[];
}

/** Where a volume is to be made. */
export interface Site {
  readonly storage: string;
  readonly node: string;
  readonly isShared: boolean;
}

export type VolumeStep = PlanStep &
  (
    | {
        readonly type: "create";
        readonly node: string;
        readonly pool?: string;
        readonly record: VolumeRecord;
      }
    /** It also guards the holder. */
    | { readonly type: "record"; readonly record: VolumeRecord; readonly reasons: readonly string[] }
    /** Records a name, and makes the volume under it. */
    | ({ readonly type: "allocate"; readonly sizeBytes: number; readonly format?: string } & Site)
    | { readonly type: "destroy"; readonly volumes: readonly HeldVolume[] }
  );

/** What a VM needs to know of a `Volume` that it names. */
export interface Lending {
  /** For one that is yet to be made, only words. */
  readonly volume: string;
  readonly storage: string;
  readonly serial: string;
  readonly sizeBytes?: number;
  /** The one node that can reach it. */
  readonly onlyOn?: string;
}

export interface VolumePlan extends ResourcePlan<VolumeStep> {
  readonly lending?: Lending;
}

export interface DeclaredVolumeTask extends Task<VolumeSpec> {
  readonly goal: "declared";
  /** For a new holder. */
  readonly id: string;
  readonly serial: string;
  /** Set where the volume may have to be made. */
  readonly site?: Site;
  /** The stack has it on some VM, through which it can grow. */
  readonly isUsed: boolean;
  readonly revision?: string;
}

export type VolumeTask =
  | DeclaredVolumeTask
  | (Task<VolumeSpec> & { readonly goal: "destroy" | "prune" | "conclude" });

export interface VolumeTypes {
  readonly spec: VolumeSpec;
  readonly live: ObservedHolder;
  readonly inventory: VolumeInventory;
  readonly plan: VolumePlan;
  readonly task: VolumeTask;
}

export const isVolumePlan = (plan: ResourcePlan): plan is VolumePlan => plan.kind === "volume";

export const isVolumeSpec = (spec: ResourceSpec): spec is VolumeSpec => spec.kind === "volume";

/** It has no volume because it never had one, or because we erased that on purpose. */
export const isUnmade = ({ held, record }: ObservedHolder): boolean =>
  !held && Boolean(record?.isNew ?? record?.erasing);

export function lendingFrom(held: HeldVolume, serial: string): Lending {
  const { volume, storage, sizeBytes, isShared, node } = held;
  return { volume, storage, serial, sizeBytes, onlyOn: isShared ? undefined : node };
}

/** With the size that the stack asks for. */
export function lendingOf(referent: Referent | undefined): (Lending & { wantedBytes?: number }) | undefined {
  if (!referent || !isVolumeSpec(referent.spec)) return undefined;
  const { spec, plan } = referent;
  // A volume's referent has a volume's state.
  const { held, record } = (referent.live as ObservedHolder | undefined) ?? {};
  const { storage = "", key } = spec;
  const unplanned = held
    ? lendingFrom(held, record?.serial ?? "")
    : { volume: record?.volume ?? unmadeVolume(storage, key), storage, serial: record?.serial ?? "" };
  return { ...((plan && isVolumePlan(plan) && plan.lending) || unplanned), wantedBytes: spec.sizeBytes };
}

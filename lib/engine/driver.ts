import type { LockedCluster, LockedResource } from "../slots/lock";
import type { ResourceSpec } from "../spec/cluster";
import type { Diagnostic } from "../spec/diagnostic";
import type { Environment } from "../spec/secret";
import type { SecretFiles } from "../spec/secret-files";
import type { ClusterIdentity } from "./approval";
import type { Transfer } from "./events";
import type { ScrapErasure } from "./gate/erasure";
import type { Permit } from "./gate/gate";
import type { Usage } from "./gate/unused";
import type { KindTypes } from "./kind";
import type { Neighbour } from "./neighbours";
import type { Located, Observed, Owned } from "./observed";
import type { OrphanSearch } from "./orphans";
import type { PlanOptions, ResourcePlan } from "./plan";
import type { RunProgram } from "./program";

/* The half of a platform and of a kind that talks to the cluster. */

export interface DriverOptions {
  readonly env: Environment;
  /** Multiplies every back-off and poll delay. Below 1 only against a simulator. */
  readonly pace?: number;
  /** Against a simulator: contact no host but the endpoint, not even for an image. */
  readonly offline?: boolean;
  /** Unset in a simulation, where hooks are shown and never run. */
  readonly runProgram?: RunProgram;
  /** The simulator stands in for the cluster. That it lacks a realm says nothing about the real one. */
  readonly isRehearsal?: boolean;
  /** The login may do anything, in place of one that may not. A plan tells what the real one could not do. */
  readonly isStandIn?: boolean;
  /** Shared by the drivers of one run. Each that hands out ids joins it. */
  readonly neighbours?: Set<Neighbour>;
  /** Where the secrets go that the platform issues. Unset: none may be issued. */
  readonly secretFiles?: SecretFiles;
}

/** What all kinds of one cluster share. */
export interface Connection {
  readonly endpoint: string;
  /** The simulator stands in for the cluster. */
  readonly isRehearsal?: boolean;
  identify(): Promise<ClusterIdentity>;
  /** Before the kinds are observed: drops what they have shared in an earlier observation. */
  forget?(): void;
  /** Told of the plans of every kind, before any is checked or applied. */
  foresee?(plans: readonly ResourcePlan[]): void;
  /** Who refers to these now, of all guests but those with the ids in `skip`. */
  findUses(targets: readonly Located[], skip?: ReadonlySet<string>): Promise<Usage>;
  /** The volumes that nothing refers to. It only reads. */
  findOrphans(): Promise<OrphanSearch>;
  /** Sleeps, at the driver's pace. */
  pause(milliseconds: number): Promise<void>;
  close(): Promise<void>;
}

/** What an observation must find, or show to be absent. */
export interface Search<Spec extends ResourceSpec> {
  /** Each may be under its `formerly` key. */
  readonly specs: readonly Spec[];
  /** The lock's entries of this kind, by key. */
  readonly locked: ReadonlyMap<string, LockedResource>;
  readonly options: PlanOptions;
  /** The whole of the cluster's lock. */
  readonly lock: LockedCluster;
}

/** The work on one resource. */
export interface Assignment<T extends KindTypes> {
  readonly task: T["task"];
  /** The plan that the user saw. */
  readonly reviewed: T["plan"];
  readonly signal?: AbortSignal;
  /** Says what is being waited for. */
  readonly tell: (message: string) => void;
  /** Shows a line of a program's output. */
  readonly print: (line: string) => void;
}

/** One round of it. */
export interface Round<T extends KindTypes> extends Assignment<T> {
  readonly plan: T["plan"];
  /** The first steps of `plan`, as far as they are of one type. */
  readonly batch: T["plan"]["steps"];
  /**
   * Asks the gate about these steps, on a fresh read. It throws if the answer is no, or things are no longer as in
   * `live`. So it is called as late as can be: the next call is the one that erases.
   */
  permit(steps: T["plan"]["steps"], live: T["live"]): Promise<Permit>;
  permitScrap(scrap: ScrapErasure): Promise<Permit>;
  readonly warn: (message: string) => void;
  readonly progress: (transfer: Transfer) => void;
}

/** What has happened in this run so far. */
export interface Circumstances<T extends KindTypes> {
  /** Those that it waited for, as they were left, by key. */
  readonly before: ReadonlyMap<string, Observed | undefined>;
  readonly revision?: string;
  /** Runs the loop. False if it was interrupted. */
  converge(task: T["task"]): Promise<boolean>;
}

/**
 * The engine reads a resource, plans it, has this perform the first batch, and starts over. So `perform` may do less
 * than its steps say, as long as it makes progress and leaves a state that the planner can go on from. Calls fail
 * with a `PlatformError`, whose kind says what is safe. Only `perform` and `prepare` write.
 */
export interface KindDriver<T extends KindTypes = KindTypes> {
  observe(search: Search<T["spec"]>): Promise<T["inventory"]>;
  /** What the cluster shows to be wrong with these plans. `all`: those of every kind, changed or not. */
  check(plans: readonly T["plan"][], all: readonly ResourcePlan[]): Promise<Diagnostic[]>;
  /** Where what it erases is no volume or file. At plan it gets `all`, and leaves out each use that those end. */
  findUses?(targets: readonly Located[], all?: readonly ResourcePlan[]): Promise<Usage>;
  /** Undefined only if it is known to be gone. After an uncertain write, waits for its task first. */
  read(id: string): Promise<T["live"] | undefined>;
  /** Returns the resource's id, which for a new one may differ from the planned one. */
  perform(round: Round<T>, live: T["live"] | undefined): Promise<string>;
  /** What `slotwise output` and the stack's tokens get. */
  output?(spec: T["spec"], live: Owned<T["live"]>): Promise<object>;
  close?(): Promise<void>;

  // The rest is for a kind that has to wait for things. A `false` means that the wait was interrupted.

  /** Wraps the loop. Whoever is next in turn waits for it. */
  supervise?(assignment: Assignment<T>, circumstances: Circumstances<T>): Promise<boolean>;
  /** Before each batch. `"again"` asks for a new read first. */
  prepare?(round: Round<T>, live: T["live"] | undefined): Promise<boolean | "again">;
  /** For the gate: whether what replaces the erased thing has come up. */
  isUp?(steps: T["plan"]["steps"], live: T["live"], task: T["task"]): Promise<boolean>;
  /** After the loop, while others take its place among those being worked on. */
  awaitReady?(assignment: Assignment<T>, live: T["live"]): Promise<boolean>;
}

import type { LockedResource } from "../slots/lock";
import type { ClusterSpec, ResourceSpec } from "../spec/cluster";
import type { Code, KindName } from "../spec/codes";
import type { Diagnostic } from "../spec/diagnostic";
import type { KindParser } from "../spec/parse-cluster";
import type { StepRules } from "./approval";
import type { Erasure, Intent, Referent } from "./gate/erasure";
import type { Inventory, Located, Observed, Owned } from "./observed";
import type { PlanOptions, ResourcePlan } from "./plan";

/* The pure half of a kind: no network, clock or randomness. Its other half is a `KindDriver`. */

/** What becomes of one resource. The engine plans it again from this after every write. */
export interface Task<Spec extends ResourceSpec = ResourceSpec> {
  readonly goal: "declared" | "destroy" | "prune" | "conclude";
  readonly intent: Intent<Spec>;
}

/** The types in which one kind speaks. */
export interface KindTypes {
  readonly spec: ResourceSpec;
  readonly live: Observed;
  readonly inventory: Inventory;
  readonly plan: ResourcePlan;
  readonly task: Task;
}

type StepIn<T extends KindTypes> = T["plan"]["steps"][number];

export interface Work<Plan extends ResourcePlan = ResourcePlan> {
  readonly plan: Plan;
  readonly diagnostics: readonly Diagnostic[];
  /** Its next entry in the lock. Unset: as it is. */
  readonly locked?: LockedResource;
  /** An apply waits for it, even with no change. */
  readonly isAwaited?: boolean;
  /** It is to be planned with the goal `conclude`, once the whole run has ended well. */
  readonly needsConclusion?: boolean;
}

/** Where one resource stands in the order of work. */
export interface Order {
  /** The keys that are finished first. */
  readonly after: readonly string[];
  /** The kinds whose changes are finished first, but for those that themselves wait for this one. */
  readonly afterKinds?: readonly KindName[];
  /** Those with the same word here go one at a time. */
  readonly turn?: string;
  readonly goesFirst?: boolean;
  /** Others may rest on it unseen, so all other destroys come first. */
  readonly isDestroyedLast?: boolean;
}

export interface PlannerInput<T extends KindTypes> {
  readonly cluster: ClusterSpec;
  readonly inventory: T["inventory"];
  /** The declared ones that are ours already. */
  readonly ours: ReadonlyMap<T["spec"], Owned<T["live"]>>;
  /** The node of each declared one that exists, but is left alone. */
  readonly blocked: ReadonlyMap<T["spec"], string>;
  /** What any spec names, as far as that has been planned. */
  readonly referentsOf: (spec: ResourceSpec) => ReadonlyMap<string, Referent> | undefined;
  readonly options: PlanOptions;
  /** The incarnation for any name that is new. */
  readonly minted?: string;
  readonly report: (diagnostic: Diagnostic) => void;
}

/** It cannot be worked on for now, which holds up only itself and what depends on it. */
export interface Wait {
  readonly why: Diagnostic;
}

/** For a kind whose members must be planned in sight of each other, as to share out nodes and ids. */
export interface Planner<T extends KindTypes> {
  /** Undefined once it has reported why the spec cannot be planned. */
  taskFor(
    intent: Intent<T["spec"]> & { spec: T["spec"] },
    live: T["live"] | undefined,
  ): T["task"] | Wait | undefined;
  /** Told of each plan, in the order of their dependencies. */
  planned(task: T["task"], live: T["live"] | undefined, plan: T["plan"]): void;
  orderOf(plan: ResourcePlan, spec: T["spec"] | undefined, locked?: LockedResource): Order;
  /** Once all are planned. By key: the further keys that are finished first, which only the whole could tell. */
  finish?(): ReadonlyMap<string, readonly string[]>;
}

export interface Kind<T extends KindTypes = KindTypes> extends KindParser<T["spec"]>, StepRules<StepIn<T>> {
  /** Evidence that disagrees stops only the one resource. This is the code that says so. */
  readonly doubtCode?: Code;
  /** It holds no data, so making it again loses nothing. */
  readonly isSettings?: boolean;
  /**
   * No construct declares it: the props of `<key>` imply `<key>/<name>`. It is released with that one, and its name
   * alone says that it may be adopted.
   */
  readonly isImplied?: boolean;
  /** If `only-data`, one that has vanished is made again only when that is asked for. Unset: it has disks. */
  readonly holds?: "no-data" | "only-data";
  /** The kinds that may still use one that the stack has dropped. Their changes come before its destroy or release. */
  readonly usedBy?: readonly KindName[];
  /** The earlier kinds whose members it is planned in sight of, although it neither names nor waits for them. */
  readonly watches?: readonly KindName[];
  /** In the mode `release`, its plan for the goal `destroy` lets go of it instead. Other kinds are left out then. */
  readonly canRelease?: boolean;
  /** The id that the stack states for it. */
  idOf?(spec: T["spec"]): string | undefined;
  /** Its name and id, where those follow from the ids of what it names. */
  nameAmong?(spec: T["spec"], referents: ReadonlyMap<string, Referent>): string;
  /** Whether one of the same name is plainly another thing, and no clash. */
  isApart?(spec: T["spec"], namesake: T["live"]): boolean;
  /** Whether the stack protects it, so that its vanishing must be noticed. */
  isProtected(spec: T["spec"]): boolean;

  planner?(input: PlannerInput<T>): Planner<T>;
  /** For one that goes where those that name it go: its task again, once they are planned. Its diagnostics stand. */
  forUsers?(task: T["task"], users: readonly { spec: ResourceSpec; plan: ResourcePlan }[]): T["task"];
  /** `live` is unset for one that has yet to be made. A file that may not be erased is left out. */
  plan(task: T["task"], live: T["live"] | undefined, mayErase: (file: Located) => boolean): Work<T["plan"]>;
  /** Lays the steps that erase before the gate. `now` is set just before the call. */
  erasures(
    steps: readonly StepIn<T>[],
    live: T["live"],
    task: T["task"],
    now?: { readonly isUp: boolean },
  ): Erasure[];
  /** Whether the step takes something away without erasing it, which an unfinished program may not do either. */
  isRemoval?(step: StepIn<T>): boolean;
}

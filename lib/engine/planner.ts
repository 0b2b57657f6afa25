import { compareNaturally } from "../slots/bus";
import { knows } from "../slots/incarnation";
import { type LockedCluster, lockedEntry, lockedOfKind, type LockedResource } from "../slots/lock";
import type { ClusterSpec, ResourceSpec } from "../spec/cluster";
import { type Diagnostic, error, formatDiagnostic, isError, note, warning } from "../spec/diagnostic";
import { dependenciesFirst } from "../spec/order";
import type { Intent } from "./gate/erasure";
import { objections, targetsOf } from "./gate/gate";
import { unfinishedProgram } from "./gate/intended";
import { type Usage, usesOf } from "./gate/unused";
import { membershipHint, renameHint, strayNote, vanishing, wasProtected } from "./hints";
import type { Kind, KindTypes, Order, Planner, Task, Wait, Work } from "./kind";
import { type Inventory, isOwnedBy, labelOf, type Located, type Observed } from "./observed";
import { withOverride } from "./overrides";
import { type Blocked, Ownership, type Whereabouts } from "./ownership";
import type { ClusterPlan, PlanOptions, ResourcePlan, Stray } from "./plan";
import { resolveProject } from "./project";
import { Referents } from "./referents";
import { selects } from "./select";

export interface ClusterInput {
  readonly spec: ClusterSpec;
  readonly kinds: readonly { readonly kind: Kind; readonly inventory: Inventory }[];
  /** For a cluster that the lock has yet to learn: an empty one, with a new project id. */
  readonly lock: LockedCluster;
  readonly options: PlanOptions;
  /** The incarnation for any name that is new. */
  readonly minted?: string;
  /** Who uses what a first draft of this plan erases. */
  readonly usage?: Usage;
}

/** One resource's plan, and what it takes to carry that out. */
export interface Planned extends Omit<Work, "diagnostics" | "locked"> {
  /** Unset if it is blocked. */
  readonly task?: Task;
  readonly order: Order;
  /** Unless `usage` was given, the whole plan is only a draft if there is any. */
  readonly erases: readonly Located[];
}

export interface PlannedCluster {
  readonly plan: ClusterPlan;
  /** In the order of `plan.resources`. */
  readonly planned: readonly Planned[];
  /** To be stored before the first write. What is to be destroyed is still in it. */
  readonly lock: LockedCluster;
  readonly usage?: Usage;
}

/** The planner: synchronous, and without a network, clock or random source. */
export function planCluster(input: ClusterInput): PlannedCluster {
  const { spec, kinds, options, usage } = input;
  const { stack, path, platform, owner } = spec;
  const records = kinds.flatMap(({ inventory }) =>
    inventory.found.flatMap((live) => (isOwnedBy(live, owner) ? live.record : [])),
  );
  const mayTakeOver = options.allow.includes("takeover");
  const { lock, diagnostics: ofProject } = resolveProject(spec, records, input.lock, mayTakeOver);
  const nextLock = new Map(lock.resources);
  const referents = new Referents(options);
  const released = new Set<string>();
  const planners = (ofProject.some(isError) ? [] : kinds).map(
    ({ kind, inventory }) =>
      new KindPlanner(kind, inventory, { ...input, lock }, nextLock, referents, released),
  );
  for (const planner of planners) planner.planAll();
  for (const planner of planners) planner.followUsers(planners.flatMap((each) => each.planned));

  const planned = planners
    .flatMap((each) => each.planned)
    .toSorted((a, b) => compareNaturally(a.plan.key, b.plan.key));
  const resources = planned.map(({ plan }) => plan);
  const strays = planners.flatMap((each) => each.strays);
  const diagnostics = [
    ...kinds.flatMap(({ inventory }) => inventory.diagnostics),
    ...ofProject,
    ...planners.flatMap((each) => each.diagnostics),
    ...kinds.flatMap(({ kind }) => renameHint(kind, resources, path)),
  ];
  const { project } = lock;
  const plan = { stack, path, platform, owner, project, options, resources, strays, diagnostics };
  return { plan, planned, lock: { ...lock, resources: nextLock }, usage };
}

/** Plans one resource, and asks the gate about its steps. Without `usage`, the gate asks all but who uses them. */
export function planTask(
  kind: Kind,
  task: Task,
  live: Observed | undefined,
  { mayErase, usage }: { readonly mayErase: (file: Located) => boolean; readonly usage?: Usage },
): Work & Pick<Planned, "erases"> {
  const { intent } = task;
  const planned = kind.plan(task, live, mayErase);
  const work = {
    ...planned,
    diagnostics: planned.diagnostics.map((each) => withOverride(each, intent.allow)),
  };
  if (!live) return { ...work, erases: [] };
  const erasures = kind.erasures(work.plan.steps, live, task);
  const refusals = objections({ kind, erasures, live, intent, usage }).map((each) =>
    error({ path: intent.path, ...each }),
  );
  return { ...work, diagnostics: [...refusals, ...work.diagnostics], erases: targetsOf(erasures) };
}

/** Decides what becomes of each key of one kind. */
class KindPlanner {
  readonly planned: Planned[] = [];
  readonly strays: Stray[] = [];
  readonly diagnostics: Diagnostic[] = [];
  private readonly locked: ReadonlyMap<string, LockedResource>;
  private readonly ownership: Ownership;
  private readonly declared: readonly (readonly [ResourceSpec, Whereabouts])[];
  private readonly planner?: Planner<KindTypes>;

  constructor(
    private readonly kind: Kind,
    inventory: Inventory,
    private readonly input: ClusterInput,
    private readonly nextLock: Map<string, LockedResource>,
    private readonly referents: Referents,
    /** The keys, of any kind, that this plan lets go of. */
    private readonly released: Set<string>,
  ) {
    const { spec: cluster, lock, options, minted } = input;
    this.locked = lockedOfKind(lock, kind.name);
    const mayTakeOver = options.allow.includes("takeover");
    this.ownership = new Ownership(kind, cluster.owner, inventory, this.locked, mayTakeOver);
    const specs = new Map(
      cluster.resources.filter((spec) => spec.kind === kind.name).map((spec) => [spec.key, spec]),
    );
    this.declared = dependenciesFirst(specs.values(), ({ after }) =>
      after.flatMap((key) => specs.get(key) ?? []),
    ).map((spec) => [spec, this.ownership.find(spec, options.mode === "apply" ? spec : undefined)]);
    const ours = new Map(
      this.declared.flatMap(([spec, where]) => (where.state === "ours" ? [[spec, where.live]] : [])),
    );
    const blocked = new Map(
      this.declared.flatMap(([spec, where]) =>
        where.state === "blocked" && where.id && where.node ? [[spec, where.node]] : [],
      ),
    );
    for (const [spec, where] of this.declared) referents.found(spec, where);
    const report = (diagnostic: Diagnostic): void => void this.diagnostics.push(diagnostic);
    const referentsOf = (spec: ResourceSpec): Intent["referents"] => referents.of(spec).referents;
    this.planner = kind.planner?.({
      cluster,
      inventory,
      ours,
      blocked,
      referentsOf,
      options,
      minted,
      report,
    });
  }

  planAll(): void {
    const { kind, declared, ownership } = this;
    const { only, mode, rollback } = this.input.options;
    if (mode === "release" && !kind.canRelease) return;
    const isSelected = (each: { key: string; fleet?: string }): boolean =>
      only.length === 0 || selects(only, each) || this.goesWithReleased(each.key);
    for (const [spec, where] of declared.filter(([each]) => isSelected(each))) {
      if (mode === "apply") this.planDeclared(spec, where);
      else this.planErasure(this.intentOf(spec.key, spec), where);
    }

    const claimed = new Set(declared.flatMap(([{ key, formerly }]) => [key, formerly]));
    for (const [key, { fleet }] of this.locked) {
      // A rollback removes nothing, not even a member that has left the fleet.
      if (claimed.has(key) || rollback) continue;
      const intent = this.intentOf(key);
      if (isSelected({ key, fleet })) this.planErasure(intent, ownership.find(intent));
      else this.diagnostics.push(...membershipHint(intent, this.input.spec, only));
    }
    for (const { record, id, name, node } of [...ownership.byKey.values()].flat()) {
      const { key, incarnation } = record;
      const locked = this.locked.get(key);
      if (claimed.has(key) || (locked && knows(locked, incarnation))) continue;
      this.strays.push({ kind: kind.name, key, id, name, node });
      if (locked) this.diagnostics.push(strayNote(kind, this.intentOf(key).path, id));
    }
    const waits = this.planner?.finish?.();
    for (const [index, { plan, order, ...rest }] of waits ? this.planned.entries() : []) {
      const after = [...order.after, ...(waits?.get(plan.key) ?? [])];
      this.planned[index] = { ...rest, plan, order: { ...order, after } };
    }
  }

  followUsers(all: readonly Planned[]): void {
    for (const [index, each] of this.kind.forUsers ? this.planned.entries() : []) {
      if (each.task?.goal !== "declared") continue;
      const { key } = each.plan;
      const users = all.flatMap(({ task, plan }) =>
        task?.intent.spec?.references?.includes(key) ? { spec: task.intent.spec, plan } : [],
      );
      const task = this.kind.forUsers?.(each.task, users) ?? each.task;
      const [, where] = this.declared.find(([spec]) => spec.key === key) ?? [];
      const { plan } = this.plan(task, where && "live" in where ? where.live : undefined);
      this.planned[index] = { ...each, task, plan: { ...each.plan, ...plan } };
    }
  }

  private goesWithReleased(key: string): boolean {
    return this.kind.isImplied === true && this.released.has(key.slice(0, key.lastIndexOf("/")));
  }

  private intentOf(key: string, spec?: ResourceSpec): Intent {
    const { lock, options, minted, spec: cluster } = this.input;
    return {
      kind: this.kind.name,
      key,
      owner: cluster.owner,
      project: lock.project,
      path: spec?.path ?? `${cluster.path}/${key}`,
      spec,
      locked: lockedEntry(this.locked, spec ?? { key }),
      minted,
      isUnfinished: cluster.unfinished === true,
      allow: options.allow,
      mode: this.goesWithReleased(key) ? "release" : options.mode,
    };
  }

  private planDeclared(spec: ResourceSpec, found: Whereabouts): void {
    const { referents, obstacle } = this.referents.of(spec);
    const watched = this.kind.watches && this.referents.ofKinds(this.kind.watches);
    const defaultName = referents && this.kind.nameAmong?.(spec, referents);
    const where = defaultName === undefined ? found : this.ownership.find(spec, { ...spec, defaultName });
    const intent = { ...this.intentOf(spec.key, spec), spec, referents, watched };
    if (where.state === "refused") return void this.diagnostics.push(where.why);
    if (where.state === "blocked") return this.block(intent, where);
    const live = where.state === "absent" ? undefined : where.live;
    if (obstacle)
      return this.block(intent, { state: "blocked", id: live?.id, node: live?.node, why: obstacle });
    const vanished = live ? undefined : vanishing(this.kind, spec, intent);
    if (vanished) this.diagnostics.push(vanished);
    if (where.state === "absent" && where.remark) this.diagnostics.push(where.remark);
    const task: Task | Wait | undefined = this.planner
      ? this.planner.taskFor(intent, live)
      : { goal: "declared", intent };
    if (!task) return;
    if ("why" in task)
      return this.block(intent, { state: "blocked", id: live?.id, node: live?.node, ...task });

    const work = this.plan(task, live);
    this.planner?.planned(task, live, work.plan);
    const errors = work.diagnostics.filter(isError);
    const doubt = errors.find(({ code }) => code === this.kind.doubtCode);
    if (live && doubt) {
      const summary = errors.map((each) => formatDiagnostic({ ...each, path: undefined })).join("\n");
      const why = errors.length > 1 ? { ...doubt, prop: undefined, summary, fix: undefined } : doubt;
      return this.block(intent, { state: "blocked", id: live.id, node: live.node, why });
    }
    if (spec.formerly !== undefined) this.nextLock.delete(spec.formerly);
    const plan = vanished ? { ...work.plan, vanished: true } : work.plan;
    this.referents.planned(spec, plan);
    this.accept({ ...task, intent: { ...intent, locked: work.locked } }, { ...work, plan });
  }

  private planErasure(intent: Intent, where: Whereabouts): void {
    const { key, path, spec, locked } = intent;
    const goal = this.input.options.mode === "prune" ? "prune" : "destroy";
    if (where.state === "blocked") return this.block(intent, where);
    if (where.state !== "ours" || (!spec && !knows(locked, where.live.record.incarnation))) {
      // It is now known to be gone. The lock still has to tell the next apply of a protected one.
      const isRemembered = intent.isUnfinished || (spec && wasProtected(locked, this.kind.isProtected(spec)));
      if (goal === "destroy" && !isRemembered) this.nextLock.delete(key);
    } else if (where.live.record.project === intent.project) {
      this.accept({ goal, intent }, this.plan({ goal, intent }, where.live));
    } else {
      const summary = "It belongs to another project, and is left alone.";
      this.diagnostics.push(warning({ code: "project-mismatch", path, summary }));
    }
  }

  private plan(task: Task, live: Observed | undefined): ReturnType<typeof planTask> {
    const { usage } = this.input;
    const { intent } = task;
    const mayErase = (file: Located): boolean => {
      const eraser = { id: live?.id ?? "", isDestroyed: task.goal === "destroy" };
      const [use] = usage ? usesOf(file, eraser, intent, { ...usage, doomed: undefined }) : [];
      const summary = `${labelOf(file)} is kept. ${use?.summary}`;
      if (use) this.diagnostics.push(note({ code: "file-kept", path: intent.path, summary }));
      return !use && !intent.isUnfinished;
    };
    return planTask(this.kind, task, live, { mayErase, usage });
  }

  private accept(task: Task, { diagnostics, locked, ...work }: ReturnType<typeof planTask>): void {
    const { kind } = this;
    const { intent } = task;
    const revision = work.plan.revision ?? intent.locked?.revision;
    const { fleet } = intent.spec ?? intent.locked ?? {};
    const plan = { ...work.plan, ...(revision !== undefined && { revision }), ...(fleet && { fleet }) };
    this.planned.push({ ...work, plan, task, order: this.orderOf(plan, intent) });
    this.diagnostics.push(...diagnostics);
    if (locked) this.nextLock.set(plan.key, locked);
    if (plan.action === "release") this.released.add(plan.key);
    const removal = intent.isUnfinished && plan.steps.find((step) => kind.isRemoval?.(step));
    if (removal && plan.action !== "create")
      this.diagnostics.push(error({ ...unfinishedProgram(kind.describe(removal)), path: intent.path }));
  }

  private block(intent: Intent, { id, node, why: blocked }: Blocked): void {
    const { kind, key } = intent;
    const plan: ResourcePlan = { kind, key, action: "blocked", id, node, blocked, steps: [], waiting: [] };
    this.planned.push({ plan, erases: [], order: this.orderOf(plan, intent) });
  }

  private orderOf(plan: ResourcePlan, { spec, locked }: Intent): Order {
    const declared = this.input.options.mode === "apply" && !plan.blocked ? spec : undefined;
    const order = this.planner?.orderOf(plan, declared, locked) ?? { after: declared?.after ?? [] };
    const isLeaving = plan.action === "destroy" || plan.action === "release";
    return isLeaving ? { ...order, afterKinds: this.kind.usedBy } : order;
  }
}

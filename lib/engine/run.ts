import { newIncarnation } from "../slots/incarnation";
import { FIRST_KIND, type LockedCluster, lockedOfKind, type LockStore } from "../slots/lock";
import { newProjectId } from "../slots/lock-file";
import type { ClusterSpec } from "../spec/cluster";
import type { KindName } from "../spec/codes";
import { type Diagnostic, isError, isSlotwiseError, SlotwiseError } from "../spec/diagnostic";
import { groupBy } from "../spec/group";
import type { ClusterIdentity } from "./approval";
import type { ApplyResult } from "./events";
import type { ApplyOptions, Outcome } from "./execute";
import type { Kind } from "./kind";
import { type Inventory, isOwnedBy } from "./observed";
import { withOverride } from "./overrides";
import { type ClusterPlan, isChanged, type PlanOptions } from "./plan";
import { type ClusterInput, planCluster, type PlannedCluster } from "./planner";
import { type DrivenKind, type Driver, kindIn } from "./platform";
import { SiteLock } from "./site-lock";

const DEFAULT_OPTIONS: PlanOptions = { mode: "apply", allow: [], only: [], rebuild: [] };

/** One cluster of a stack, through observe, plan, check and execute. Every route drives this. */
export class ClusterRun {
  private last?: PlannedCluster & { readonly lockedProject?: string };
  private outcomes: readonly Outcome[] = [];
  private readonly lock: SiteLock;

  constructor(
    private readonly spec: ClusterSpec,
    private readonly driver: Driver,
    store: LockStore,
  ) {
    this.lock = new SiteLock(store, spec, driver.connection);
  }

  /**
   * Writes nothing, neither to the cluster nor to the lock. `newProject` is for a cluster that the lock has yet to
   * learn: the id that a saved plan gave it, on which the names in that plan may rest.
   */
  async plan(partial: Partial<PlanOptions> = {}, newProject?: string): Promise<ClusterPlan> {
    const { spec, driver } = this;
    const options = { ...DEFAULT_OPTIONS, ...partial };
    await this.lock.locate();
    const locked = this.lock.read();
    refuseNativeRoute(spec, locked);
    const lock = locked ?? this.emptyLock(newProject);
    const input = { spec, lock, options, minted: newIncarnation() };
    const kinds = await this.observe(lock, options);
    let whole = await this.planWhole({ ...input, kinds });
    // What has no record is known by the project's id, which a takeover has only now found out.
    if (whole.lock.project !== lock.project && kinds.length > 1) {
      const { project } = whole.lock;
      const rebuilt = {
        ...lock,
        project,
        resources: lock.rivals?.includes(project) ? lock.resources : new Map(),
      };
      whole = await this.planWhole({ ...input, kinds: await this.observe(rebuilt, options) });
    }
    driver.connection.foresee?.(whole.plan.resources);

    const diagnostics = [
      ...this.lock.remarks(),
      ...whole.plan.diagnostics,
      ...(await this.check(whole.plan, options)),
    ];
    if (!diagnostics.some(isError)) diagnostics.push(...this.frozenRefusal(whole.lock));
    this.last = { ...whole, plan: { ...whole.plan, diagnostics }, lockedProject: locked?.project };
    return this.last.plan;
  }

  private async check({ resources }: ClusterPlan, options: PlanOptions): Promise<Diagnostic[]> {
    const changed = groupBy(resources.filter(isChanged), ({ kind }) => kind);
    const checks = await Promise.all(
      [...changed].map(([kind, plans]) => kindIn(this.driver.kinds, kind).driver.check(plans, resources)),
    );
    return checks.flat().map((each) => withAllowances(each, options));
  }

  /** One kind after another, so that those which share ids hand them out in a fixed order. */
  private async observe(
    lock: LockedCluster,
    options: PlanOptions,
  ): Promise<(DrivenKind & { inventory: Inventory })[]> {
    const { connection, platform } = this.driver;
    const observed = new Map<Kind, DrivenKind & { inventory: Inventory }>();
    const searches = platform.kinds.map((entry) => {
      const specs = this.spec.resources.filter((spec) => spec.kind === entry.kind.name);
      return { entry, search: { specs, locked: lockedOfKind(lock, entry.kind.name), options, lock } };
    });
    const look = async ({ entry: { kind }, search }: (typeof searches)[number]): Promise<void> => {
      const { driver } = await this.driver.load(kind.name);
      observed.set(kind, { kind, driver, inventory: await driver.observe(search) });
    };
    connection.forget?.();
    for (const each of searches) {
      const { specs, locked } = each.search;
      if (each.entry.kind.name === FIRST_KIND || specs.length + locked.size > 0) await look(each);
    }
    for (const each of searches)
      if (!observed.has(each.entry.kind) && each.entry.isInSight?.(connection)) await look(each);
    return platform.kinds.flatMap(({ kind }) => observed.get(kind) ?? []);
  }

  /** Only a plan that erases pays for the search for who else uses what it erases. */
  private async planWhole(input: ClusterInput): Promise<PlannedCluster> {
    const draft = planCluster(input);
    const { connection, kinds } = this.driver;
    const { resources } = draft.plan;
    const erasing = draft.planned.filter(({ erases }) => erases.length > 0);
    if (erasing.length === 0) return draft;
    const bySeeker = groupBy(erasing, ({ plan }) => {
      const { driver } = kindIn(kinds, plan.kind);
      return driver.findUses && driver;
    });
    const found = await Promise.all(
      [...bySeeker].map(([driver, planned]) => {
        const targets = planned.flatMap(({ erases }) => erases);
        return driver?.findUses?.(targets, resources) ?? connection.findUses(targets);
      }),
    );
    const usage = {
      uses: new Map(found.flatMap(({ uses }) => [...uses])),
      unreadable: found.flatMap(({ unreadable }) => unreadable),
      doomed: new Set(resources.flatMap(({ action, id }) => (action === "destroy" && id) || [])),
    };
    return planCluster({ ...input, usage });
  }

  private emptyLock(project = newProjectId()): LockedCluster {
    return { project, route: this.spec.route, resources: new Map() };
  }

  identify(): Promise<ClusterIdentity> {
    return this.driver.connection.identify();
  }

  /** Applies the plan that this run made last. Asking for consent is the caller's job. */
  async apply(plan: ClusterPlan, options: ApplyOptions = {}): Promise<ApplyResult> {
    const { last, lock } = this;
    if (last?.plan !== plan) throw new Error("Only the last plan of a run can be applied");
    throwRefusals(plan.diagnostics);
    // A plan runs no Secret's command, so what those print is checked only now, before the first write.
    if (await this.driver.fetchSecrets()) throwRefusals(await this.check(plan, plan.options));
    if (!lock.store.frozen) await lock.identify();
    if (lock.read()?.project !== last.lockedProject) {
      const summary = "Another run has given the lock a new project id since this plan.";
      throw new SlotwiseError({
        code: "lock-changed",
        path: lock.store.location,
        summary,
        fix: "Plan again.",
      });
    }

    // First, so that nothing ever carries a project id or a name that the lock does not know.
    lock.write(last.lock);
    this.outcomes = await (await import("./execute")).execute(this.driver, last, options);
    lock.write(lockAfter(lock.read() ?? last.lock, this.outcomes, options.revision));

    const resources = this.outcomes
      .filter(
        ({ planned, result }) => isChanged(planned.plan) || planned.isAwaited || result.status !== "done",
      )
      .map(({ result }) => result);
    const ok = resources.every(({ status }) => status === "done");
    if (ok && !options.isPartOfRun) await this.conclude();
    return { ok, resources };
  }

  /** Once the whole run has ended well. Until then, the same `--rebuild` does only what is left. */
  async conclude(): Promise<void> {
    const open = this.outcomes.filter(({ planned }) => planned.needsConclusion);
    await (await import("./execute")).conclude(this.driver, open);
  }

  /** By kind and key, for each declared resource that exists. */
  async outputs(): Promise<Map<KindName, Map<string, object>>> {
    const { owner, resources } = this.spec;
    await this.lock.locate();
    const kinds = await this.observe(this.lock.read() ?? this.emptyLock(), DEFAULT_OPTIONS);
    const outputs = kinds.map(async ({ kind, driver, inventory }) => {
      const ours = new Map(
        inventory.found.filter((live) => isOwnedBy(live, owner)).map((live) => [live.record.key, live]),
      );
      const entries = resources.flatMap((spec) => {
        const live = spec.kind === kind.name && (ours.get(spec.key) ?? ours.get(spec.formerly ?? spec.key));
        return (live && driver.output?.(spec, live).then((output) => [spec.key, output] as const)) || [];
      });
      return [kind.name, new Map(await Promise.all(entries))] as const;
    });
    return new Map(await Promise.all(outputs));
  }

  private frozenRefusal(next: LockedCluster): readonly Diagnostic[] {
    if (!this.lock.store.frozen) return [];
    try {
      this.lock.write(next);
      return [];
    } catch (cause) {
      if (isSlotwiseError(cause)) return cause.diagnostics;
      throw cause;
    }
  }
}

/** A plan can be made where secrets and the programs of hooks are not at hand. */
const isNeededAtApply = ({ code }: Diagnostic): boolean =>
  code === "secret-missing" || code === "hook-missing";

function throwRefusals(diagnostics: readonly Diagnostic[]): void {
  const refusals = diagnostics.filter((each) => isError(each) || isNeededAtApply(each));
  if (refusals.length > 0) throw new SlotwiseError(refusals.map((each) => ({ ...each, severity: "error" })));
}

function withAllowances(diagnostic: Diagnostic, { allow }: PlanOptions): Diagnostic {
  return isNeededAtApply(diagnostic)
    ? { ...diagnostic, severity: "warning" }
    : withOverride(diagnostic, allow);
}

/** Builds on the lock as it is now, since another run may have added to it in the meantime. */
function lockAfter(lock: LockedCluster, outcomes: readonly Outcome[], revision?: string): LockedCluster {
  const resources = new Map(lock.resources);
  for (const outcome of outcomes) {
    const { result, work, isGone } = outcome;
    const entry = resources.get(result.key);
    const keepsRevision = revision !== undefined && lacksRevision(outcome);
    if (isGone) resources.delete(result.key);
    else if (entry?.claim !== undefined && wasNeverMade(outcome))
      resources.set(result.key, { ...entry, id: undefined, unmade: undefined, claim: undefined });
    else if (work?.locked && !work.diagnostics.some(isError))
      resources.set(result.key, keepsRevision ? { ...work.locked, revision } : work.locked);
  }
  return { ...lock, resources };
}

/** It has changed, and has no record that says in which run. */
const lacksRevision = ({ planned: { plan }, result, work }: Outcome): boolean =>
  plan.kind !== FIRST_KIND &&
  isChanged(plan) &&
  result.status === "done" &&
  work?.plan.revision === undefined;

/** Whatever turns up under its name is then someone else's. */
const wasNeverMade = ({ planned, result: { kind, status, problems } }: Outcome): boolean =>
  planned.plan.action === "create" &&
  (status === "skipped" || problems.some(({ code }) => code === `${kind}-conflict`));

function refuseNativeRoute({ route, path }: ClusterSpec, locked: LockedCluster | undefined): void {
  const native = [route, locked?.route].find((each) => each !== undefined && each !== "bridge");
  if (native === undefined) return;
  const summary = `This cluster belongs to Terraform's ${native} provider, and two tools must not manage one thing.`;
  const fix = "Use `cdktf deploy`.";
  throw new SlotwiseError({ code: "native-route", path, prop: "terraform", summary, fix });
}

import type { ClusterIdentity } from "./approval";
import { type ClusterInput, planCluster } from "./planner";
import { wasProtected } from "../kinds/guest/plan/hints";
import { isOwnedBy } from "./ownership";
import { type ClusterPlan, isChanged, type PlanOptions } from "./plan";
import { selects } from "./select";
import { newIncarnation } from "../slots/incarnation";
import type { LockedCluster, LockStore } from "../slots/lock";
import { newProjectId } from "../slots/lock-file";
import type { ClusterSpec } from "../spec/cluster";
import { type Diagnostic, isError, isSlotwiseError, SlotwiseError } from "../spec/diagnostic";
import type { Driver, Search } from "../kinds/guest/driver";
import type { ApplyResult } from "./events";
import type { ApplyOptions, CheckedPlan, VmOutcome } from "./execute";
import type { VmOutput } from "../kinds/guest/output";

const DEFAULT_OPTIONS: PlanOptions = { mode: "apply", allow: [], only: [], rebuild: [] };

/** One cluster of a stack, through observe, plan, check and execute. Every route drives this. */
export class ClusterRun {
  private planned?: CheckedPlan & { readonly lockedProject?: string };
  private outcomes: ReadonlyMap<string, VmOutcome> = new Map();

  constructor(
    private readonly spec: ClusterSpec,
    private readonly driver: Driver,
    private readonly lock: LockStore,
  ) {}

  /** Writes nothing, neither to the cluster nor to the lock. */
  async plan(partial: Partial<PlanOptions> = {}): Promise<ClusterPlan> {
    const { spec, driver } = this;
    const options = { ...DEFAULT_OPTIONS, ...partial };
    const locked = this.lock.read(spec.owner);
    refuseNativeRoute(spec, locked);
    const lock = locked ?? { project: newProjectId(), route: spec.route, vms: new Map() };
    const inventory = await driver.observe(searchOf(spec, driver, lock, options));
    const minted = newIncarnation();
    const planned = await this.planWhole({
      spec,
      platform: driver.platform,
      inventory,
      lock,
      options,
      minted,
    });

    const changed = planned.plan.vms.filter(isChanged);
    const checks = changed.length > 0 ? await driver.check(changed) : [];
    const diagnostics = [...planned.plan.diagnostics, ...checks.map((each) => withAllowances(each, options))];
    const plan = {
      ...planned.plan,
      diagnostics: diagnostics.some(isError)
        ? diagnostics
        : [...diagnostics, ...this.frozenRefusal(planned.lock)],
    };
    this.planned = { ...planned, plan, lockedProject: locked?.project };
    return plan;
  }

  /** Only a plan that erases pays for the search for who else uses what it erases. */
  private async planWhole(input: ClusterInput): Promise<CheckedPlan> {
    const draft = planCluster(input);
    if (draft.erases.size === 0) return draft;
    const doomed = new Set(draft.plan.vms.flatMap(({ action, id }) => (action === "destroy" && id) || []));
    const usage = { ...(await this.driver.findUses([...draft.erases.values()].flat())), doomed };
    return { ...planCluster({ ...input, usage }), usage };
  }

  identify(): Promise<ClusterIdentity> {
    return this.driver.identify();
  }

  /** Applies the plan that this run made last. Asking for consent is the caller's job. */
  async apply(plan: ClusterPlan, options: ApplyOptions = {}): Promise<ApplyResult> {
    const { planned, spec } = this;
    if (planned?.plan !== plan) throw new Error("Only the last plan of a run can be applied");
    const refusals = plan.diagnostics.filter((each) => isError(each) || isMissingSecret(each));
    if (refusals.length > 0)
      throw new SlotwiseError(refusals.map((each) => ({ ...each, severity: "error" })));
    if (this.lock.read(spec.owner)?.project !== planned.lockedProject) {
      const summary = "Another run has given the lock a new project id since this plan.";
      throw new SlotwiseError({
        code: "lock-changed",
        path: this.lock.location,
        summary,
        fix: "Plan again.",
      });
    }

    // First, so that no VM ever carries a project id or a name that the lock does not know.
    this.lock.write(spec.owner, planned.lock);
    const { execute } = await import("./execute");
    const outcomes = (this.outcomes = await execute(this.driver, planned, options));
    this.lock.write(spec.owner, lockAfter(this.lock.read(spec.owner) ?? planned.lock, outcomes.values()));

    const waits = new Set(
      spec.vms.filter((vm) => vm.waitFor && plan.options.mode === "apply").map((vm) => vm.key),
    );
    const vms = plan.vms.flatMap((vm) => {
      const result = outcomes.get(vm.key)?.result;
      return result && (isChanged(vm) || waits.has(vm.key) || result.status !== "done") ? [result] : [];
    });
    const ok = vms.every((vm) => vm.status === "done");
    if (ok && !options.isPartOfRun) await this.concludeRebuilds();
    return { ok, vms };
  }

  /** Once the whole run has ended well. Until then, the same `--rebuild` does only what is left. */
  async concludeRebuilds(): Promise<void> {
    const { planned, driver } = this;
    if (!planned || planned.rebuilt.size === 0) return;
    await (await import("./conclude")).conclude(driver, planned, this.outcomes);
  }

  /** By key, for each declared VM that exists. */
  async outputs(): Promise<Map<string, VmOutput>> {
    const { spec, driver } = this;
    const { vms } = await driver.observe(searchOf(spec, driver, this.lock.read(spec.owner), DEFAULT_OPTIONS));
    const { readOutputs } = await import("../kinds/guest/apply/read-outputs");
    return readOutputs(
      driver,
      spec.vms,
      vms.filter((vm) => isOwnedBy(vm, spec.owner)),
    );
  }

  private frozenRefusal(next: LockedCluster): readonly Diagnostic[] {
    if (!this.lock.frozen) return [];
    try {
      this.lock.write(this.spec.owner, next);
      return [];
    } catch (cause) {
      if (isSlotwiseError(cause)) return cause.diagnostics;
      throw cause;
    }
  }
}

/** Secrets are resolved at apply, so a plan can be made where they are not at hand. */
const isMissingSecret = ({ code }: Diagnostic): boolean => code === "secret-missing";

function withAllowances(diagnostic: Diagnostic, { allow }: PlanOptions): Diagnostic {
  if (isMissingSecret(diagnostic)) return { ...diagnostic, severity: "warning" };
  const isAllowed = diagnostic.code === "overcommit" && allow.includes("overcommit");
  return isAllowed ? { ...diagnostic, severity: "warning", fix: undefined } : diagnostic;
}

function searchOf(
  { vms }: ClusterSpec,
  { platform }: Driver,
  lock: LockedCluster | undefined,
  { rebuild, allow }: PlanOptions,
): Search {
  return {
    vms,
    locked: new Map([...(lock?.vms ?? [])].map(([key, { id }]) => [key, id])),
    heldIds: (allow.includes("recreate") ? [] : vms).flatMap((vm) => {
      const locked = lock?.vms.get(vm.formerly ?? vm.key) ?? lock?.vms.get(vm.key);
      return (wasProtected(vm, locked, platform) && locked?.id) || [];
    }),
    rebuild: new Set(vms.filter((vm) => selects(rebuild, vm)).map((vm) => vm.key)),
  };
}

/** Builds on the lock as it is now, since another run may have added to it in the meantime. */
function lockAfter(lock: LockedCluster, outcomes: Iterable<VmOutcome>): LockedCluster {
  const vms = new Map(lock.vms);
  for (const { result, work, isGone } of outcomes) {
    if (isGone) vms.delete(result.key);
    else if (work?.locked && !work.diagnostics.some(isError)) vms.set(result.key, work.locked);
  }
  return { ...lock, vms };
}

function refuseNativeRoute({ route, path }: ClusterSpec, locked: LockedCluster | undefined): void {
  const native = [route, locked?.route].find((each) => each !== undefined && each !== "bridge");
  if (native === undefined) return;
  throw new SlotwiseError({
    code: "native-route",
    path,
    prop: "terraform",
    summary: `This cluster's VMs belong to Terraform's ${native} provider, and two tools must not manage one VM.`,
    fix: "Use `cdktf deploy`.",
  });
}

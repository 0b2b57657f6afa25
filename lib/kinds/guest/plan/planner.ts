import type { Intent } from "../../../engine/gate/erasure";
import type { Order, Planner, PlannerInput, Wait } from "../../../engine/kind";
import { isOwnedBy, type Owned } from "../../../engine/observed";
import type { ResourcePlan } from "../../../engine/plan";
import { selects } from "../../../engine/select";
import type { LockedResource } from "../../../slots/lock";
import { error, type Finding, isError, warning } from "../../../spec/diagnostic";
import { groupBy } from "../../../spec/group";
import { awaitsBootDisk } from "../declared";
import { plannedImage } from "../image";
import type { ObservedVm } from "../observed";
import type { VmPlatform } from "../platform";
import { hasRebuildToFinish, isOwedReturn } from "../record";
import { resolved } from "../resolve";
import type { VmSpec } from "../spec";
import type { Checkpoint } from "../step";
import { isVmPlan, restarts, type VmPlan } from "../vm-plan";
import { nounOf } from "../words";
import { bareVm, foresee } from "./create";
import { blankSwap, Loans, outOfReach, pulledAway } from "./loans";
import { Placement } from "./placement";
import { isOutdated, RebuildRun } from "./rebuild-run";
import { hasRollbackToFinish, rollbackTarget } from "./rollback";
import { type DeclaredTask, originOf, type VmTypes, withTemplate } from "./task";
import { destinationOf } from "./vm";

/** Shares out nodes, ids and templates among the declared VMs. */
export class VmPlanner implements Planner<VmTypes> {
  private readonly placement: Placement;
  private readonly loans: Loans;
  private readonly rebuildRun: RebuildRun;
  private readonly freeIds: Iterator<string, undefined>;
  /** Declared templates, as they will be once they are finished. */
  private readonly templates = new Map<string, ObservedVm>();
  /** The keys of those that wait for a node. */
  private readonly waiting = new Set<string>();
  private readonly ownedByKey: ReadonlyMap<string, Owned<ObservedVm>[]>;

  constructor(
    private readonly platform: VmPlatform,
    private readonly input: PlannerInput<VmTypes>,
  ) {
    const { cluster, inventory, ours, options, minted } = input;
    this.ownedByKey = groupBy(
      inventory.found.filter((vm) => isOwnedBy(vm, cluster.owner)),
      (vm) => vm.record.key,
    );
    const named = [...ours].flatMap(([spec, { record }]) => (selects(options.rebuild, spec) ? record : []));
    this.rebuildRun = new RebuildRun(named, minted, options.allow.includes("recreate"));
    this.placement = new Placement(input);
    this.loans = new Loans(input);
    this.freeIds = inventory.freeIds.values();
    for (const [spec, vm] of ours) {
      this.placement.count(spec, vm.node);
      if (vm.isTemplate) this.templates.set(spec.key, vm);
    }
  }

  taskFor(
    intent: Intent<VmSpec> & { spec: VmSpec },
    live: ObservedVm | undefined,
  ): DeclaredTask | Wait | undefined {
    const { owner, project, allow } = intent;
    const mayRestart = intent.spec.restart === "auto" || allow.includes("restart");
    const stated = resolved(intent.spec, intent.referents);
    const spec = mayRestart && live ? this.placement.withOwnMove(stated, live) : stated;
    const noun = nounOf(spec);
    const { cluster, ours, options, minted, report } = this.input;
    const refuse = (finding: Finding): undefined => {
      report(error({ ...finding, path: spec.path }));
    };
    const record = ours.get(intent.spec)?.record;
    if (record && spec.vmid !== undefined && String(spec.vmid) !== record.id) {
      const summary = `The ${noun} exists as ${record.id}, and no edit replaces a ${noun}, so it cannot become ${spec.vmid}.`;
      const fix = `State vmid: ${record.id}, or declare a new one under another key.`;
      return refuse({ code: "vmid-changed", prop: "vmid", summary, fix });
    }
    const origin = originOf(spec, cluster, live?.record?.origin);
    const isNamed = selects(options.rebuild, spec);
    if (isNamed && live && !record) {
      const summary = "It is not ours yet, so it cannot be rebuilt in this run.";
      refuse({ code: "cannot-rebuild", summary, fix: "Apply without --rebuild first." });
    }
    const isDue = record && (isNamed || (options.rebuildOutdated && isOutdated(spec, record, origin)));
    const target = isDue ? this.rebuildRun.targetOf(spec, record, origin) : undefined;
    // One that cannot be rebuilt, and was not asked for by name, holds up no other.
    if (typeof target === "object")
      report(isNamed || !isError(target) ? target : { ...target, severity: "warning" });
    const back = options.rollback ? rollbackTarget(spec, record && live, options.only) : undefined;
    if (typeof back === "object") report(back);
    const goesBack = typeof back === "string" || (record && live && hasRollbackToFinish(live));
    if (options.rollback && !goesBack) return undefined;
    const rebuildFrom = typeof target === "string" ? target : undefined;
    const needsSource = !live || rebuildFrom !== undefined || (live.record && awaitsBootDisk(live.record));
    const candidates = needsSource ? this.findTemplates(spec) : undefined;
    if (candidates && "code" in candidates) {
      const finding = { ...candidates, prop: "template" };
      return finding.code === "node-down" ? this.wait(spec, finding) : refuse(finding);
    }
    const node = this.placement.choose(
      spec,
      candidates?.map((each) => each.node),
    );
    const destination = live ? destinationOf({ spec, node }, live, record) : node;
    const crowding = this.placement.crowding(spec);
    const obstacle =
      outOfReach(spec, destination) ??
      pulledAway(spec, destination, this.input.inventory.preferredNodes?.get(spec.key)) ??
      (live ? !allow.includes("recreate") && blankSwap(spec, live) : crowding);
    if (obstacle) return refuse(obstacle);
    if (crowding) report(warning({ ...crowding, path: spec.path }));
    if (this.input.inventory.downNodes?.includes(destination)) {
      const summary = `Node ${destination} is down, so the ${noun} waits${live ? ` on ${live.node}` : ""}.`;
      const fix = "Bring the node up, or state another.";
      return this.wait(spec, { code: "node-down", prop: "node", summary, fix });
    }
    const template = candidates && templateOn(destination, candidates);
    if (template && "code" in template) return refuse(template);
    const newId = live ? undefined : (spec.vmid?.toString() ?? this.freeIds.next().value);
    if (!live && newId === undefined)
      return refuse({ code: "no-free-id", summary: "No vmid is free for it.", fix: "Widen `vmidRange`." });

    const { source } = spec;
    const image = source.kind === "image" ? cluster.images.find(({ key }) => key === source.key) : undefined;
    const input = {
      platform: this.platform,
      spec,
      owner,
      project,
      origin,
      minted,
      rebuildFrom,
      rollbackFrom: typeof back === "string" ? back : undefined,
      skipsHooks: allow.includes("skip-hooks"),
      rebuildRun: isNamed ? this.rebuildRun.id : undefined,
      node,
      source:
        source.kind === "archive"
          ? source
          : image && ({ kind: "image", image: plannedImage(image) } as const),
      mayRestart,
    };
    // It was drained for its rebuild, and has not been put back to work.
    const passed = new Set<Checkpoint>(
      options.rollback && record?.hooksDue && !record.drainDue ? ["beforeStop"] : [],
    );
    const task = { goal: "declared", intent, input, newId, passed } as const;
    return template ? withTemplate(task, template) : task;
  }

  planned(
    { input: { spec, node }, template }: DeclaredTask,
    live: ObservedVm | undefined,
    plan: VmPlan,
  ): void {
    const { steps } = plan;
    this.loans.planned(spec, plan);
    if (restarts(plan)) this.warnOfUnfinished(spec);
    if (!live || steps.some((step) => step.type === "migrate")) this.placement.count(spec, node);
    if (!spec.isTemplate) return;
    const [first] = steps;
    const before =
      first?.type === "create" ? bareVm(first, { platform: this.platform, spec }, template) : live;
    if (before) this.templates.set(spec.key, foresee(before, steps));
  }

  orderOf(plan: ResourcePlan, spec: VmSpec | undefined, locked?: LockedResource): Order {
    const vms = this.ownedByKey.get(plan.key) ?? [];
    // A VM that an earlier run left down comes back before another goes down.
    const goesFirst = vms.some((vm) => isOutOfService(vm) && (vm.running || spec));
    // One at a time within a fleet. VMs in no fleet take turns too, since they may well form a cluster.
    const isDrained =
      isVmPlan(plan) && plan.steps.some((step) => step.type === "hook" && step.hook === "beforeStop");
    const turn = goesFirst || restarts(plan) || isDrained ? ((spec ?? locked)?.fleet ?? "") : undefined;
    return {
      after: spec?.after ?? [],
      turn,
      goesFirst,
      isDestroyedLast: vms.some(({ isTemplate }) => isTemplate),
    };
  }

  finish(): ReadonlyMap<string, readonly string[]> {
    for (const each of this.loans.deadlocks()) this.input.report(each);
    return this.loans.waits();
  }

  /** A whole run finishes such a member first, but `--only` leaves it out. */
  private warnOfUnfinished({ fleet, path }: VmSpec): void {
    const { ours, options, report } = this.input;
    if (fleet === undefined || options.only.length === 0 || selects(options.only, { key: fleet })) return;
    const [other] =
      [...ours].find(
        ([spec, live]) => spec.fleet === fleet && !selects(options.only, spec) && isOutOfService(live),
      ) ?? [];
    if (!other) return;
    const summary = `It is shut down while "${other.key}" is not back from an earlier run.`;
    const fix = `To finish that one first, add --only ${other.key}.`;
    report(warning({ code: "member-unfinished", path, summary, fix }));
  }

  private wait({ key, path }: VmSpec, finding: Finding): Wait {
    this.waiting.add(key);
    return { why: warning({ ...finding, path }) };
  }

  private findTemplates({ source }: VmSpec): readonly ObservedVm[] | Finding | undefined {
    if (source.kind !== "template" && source.kind !== "vm") return undefined;
    const { templates, unreadable } = this.input.inventory;
    const name = source.kind === "vm" ? source.key : source.template;
    const declared = source.kind === "vm" ? this.templates.get(name) : undefined;
    const found = source.kind === "vm" ? declared && [declared] : templates.get(name);
    if (found) return found;
    if (this.waiting.has(name) || unreadable.some(({ mayBeOurs }) => mayBeOurs))
      return { code: "node-down", summary: `Its template "${name}" is out of reach, so it waits.` };
    const summary = `Its template "${name}" is not there, and this run does not make it.`;
    return { code: "template-missing", summary, fix: "Apply the template first." };
  }
}

/** An earlier run has drained or stopped it, and has not seen it back at work. */
const isOutOfService = ({ running, record }: Owned<ObservedVm>): boolean =>
  Boolean(
    running ? isOwedReturn(record) || (hasRebuildToFinish(record) && !awaitsBootDisk(record)) : record.resume,
  );

/** Of several templates of one name, only the one on the VM's own node is sure to be meant. */
function templateOn(node: string, all: readonly ObservedVm[]): ObservedVm | Finding {
  const here = all.filter((template) => template.node === node);
  const [template, another] = here.length > 0 ? here : all;
  if (template && !another) return template;
  const which = (here.length > 0 ? here : all).map((each) => `${each.id} on ${each.node}`).join(" and ");
  const summary = `Templates ${which} are each named "${template?.name}", and the clone is to be on ${node}.`;
  return { code: "template-ambiguous", prop: "template", summary, fix: "Give its vmid instead." };
}

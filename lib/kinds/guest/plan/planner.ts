import { knows } from "../../../slots/incarnation";
import type { LockedCluster, LockedVm } from "../../../slots/lock";
import type { ClusterSpec } from "../../../spec/cluster";
import {
  type Diagnostic,
  error,
  type Finding,
  formatDiagnostic,
  isError,
  note,
  warning,
} from "../../../spec/diagnostic";
import type { VmSpec } from "../spec";
import { foresee, planCreation } from "./create";
import { isBootDisk } from "../declared";
import { IN_DOUBT } from "../doubt";
import { type Intent, unfinishedProgram, type Usage, usesOf } from "../gate";
import { membershipHint, strayNote, vanishing, wasProtected } from "./hints";
import { plannedImage } from "../image";
import { labelOf, type Inventory, type Located, type ObservedVm } from "../observed";
import { dependenciesFirst } from "../../../engine/order";
import { type OwnedVm, Ownership, type Whereabouts } from "../../../engine/ownership";
import { Placement } from "./placement";
import type { ClusterPlan, PlanOptions, VmPlan } from "../../../engine/plan";
import type { Platform } from "../rules";
import { RebuildRun } from "./rebuild-run";
import { selects } from "../../../engine/select";
import { isDeparture } from "../step";
import type { VmWork } from "./input";
import { type DeclaredTask, originOf, planTask, type Task, withTemplate } from "./task";

export interface ClusterInput {
  readonly spec: ClusterSpec;
  readonly platform: Platform;
  readonly inventory: Inventory;
  /** For a cluster that the lock has yet to learn: an empty one, with a new project id. */
  readonly lock: LockedCluster;
  readonly options: PlanOptions;
  /** The incarnation for any name that is new, and the id of a new rebuild. */
  readonly minted?: string;
  /** Who uses what a first draft of this plan erases. */
  readonly usage?: Usage;
}

/** Decides what becomes of each key of one cluster. */
export class ClusterPlanner {
  readonly vms: VmPlan[] = [];
  readonly strays: ClusterPlan["strays"][number][] = [];
  readonly diagnostics: Diagnostic[] = [];
  readonly tasks = new Map<string, Task>();
  readonly erases = new Map<string, readonly Located[]>();
  readonly rebuilt = new Set<string>();
  readonly nextLock: Map<string, LockedVm>;

  private readonly ownership: Ownership;
  private readonly placement: Placement;
  private readonly rebuildRun: RebuildRun;
  private readonly freeIds: Iterator<string, undefined>;
  /** Declared templates, as they will be once they are finished. */
  private readonly templates = new Map<string, ObservedVm>();

  constructor(private readonly input: ClusterInput) {
    const { spec, options } = input;
    this.ownership = new Ownership(
      spec.owner,
      input.inventory,
      input.lock,
      options.allow.includes("takeover"),
    );
    const named = spec.vms
      .filter((vm) => selects(options.rebuild, vm))
      .flatMap(
        ({ key, formerly = key }) =>
          this.ownership.byKey.get(key) ?? this.ownership.byKey.get(formerly) ?? [],
      );
    this.rebuildRun = new RebuildRun(
      named.map(({ record }) => record),
      input.minted,
      options.allow.includes("recreate"),
    );
    this.placement = new Placement(input.inventory);
    this.freeIds = input.inventory.freeIds.values();
    this.nextLock = new Map(input.lock.vms);
  }

  planAll(): void {
    const { spec, lock, options } = this.input;
    const byKey = new Map(spec.vms.map((vm) => [vm.key, vm]));
    const found = dependenciesFirst(spec.vms, (vm) => vm.after.flatMap((key) => byKey.get(key) ?? [])).map(
      (vm) => [vm, this.ownership.find(vm, options.mode === "apply" ? vm : undefined)] as const,
    );
    for (const [vm, where] of found) {
      if (where.state !== "ours") continue;
      this.placement.count(vm, where.vm.node);
      if (where.vm.isTemplate) this.templates.set(vm.key, where.vm);
    }
    for (const [vm, where] of found.filter(([each]) => this.isSelected(each))) {
      if (options.mode === "apply") this.planDeclared(vm, where);
      else this.planErasure(vm.key, where, vm);
    }

    const claimed = new Set(spec.vms.flatMap(({ key, formerly }) => [key, formerly]));
    for (const [key, locked] of lock.vms) {
      if (claimed.has(key)) continue;
      const path = this.pathOf(key);
      if (this.isSelected({ key, fleet: locked.fleet }))
        this.planErasure(key, this.ownership.find({ key, path }));
      else this.diagnostics.push(...membershipHint(key, path, locked, this.input));
    }
    for (const { record, id, name, node } of [...this.ownership.byKey.values()].flat()) {
      const locked = lock.vms.get(record.key);
      if (claimed.has(record.key) || (locked && knows(locked, record.incarnation))) continue;
      this.strays.push({ key: record.key, id, name, node });
      if (locked) this.diagnostics.push(strayNote(this.pathOf(record.key), id));
    }
  }

  private isSelected(vm: { key: string; fleet?: string }): boolean {
    const { only } = this.input.options;
    return only.length === 0 || selects(only, vm);
  }

  private pathOf(key: string): string {
    return `${this.input.spec.path}/${key}`;
  }

  private lockedEntry({ key, formerly }: { key: string; formerly?: string }): LockedVm | undefined {
    const { vms } = this.input.lock;
    return vms.get(formerly ?? key) ?? vms.get(key);
  }

  private planDeclared(spec: VmSpec, where: Whereabouts): void {
    if (where.state === "blocked" || where.state === "refused") return this.stop(spec.key, where);
    const live = where.state === "absent" ? undefined : where.vm;
    const rebuildFrom = where.state === "ours" ? this.rebuildTarget(spec, where.vm) : undefined;
    if (where.state === "adoptable" && selects(this.input.options.rebuild, spec)) {
      const summary = "It is not ours yet, so it cannot be rebuilt in this run.";
      this.refuse(spec, { code: "cannot-rebuild", summary, fix: "Apply without --rebuild first." });
    }
    const needsSource =
      !live || rebuildFrom !== undefined || live.record?.disks.some((disk) => isBootDisk(disk) && disk.isNew);
    const template = needsSource ? this.findTemplate(spec) : undefined;
    if (template && "code" in template) return this.refuse(spec, { ...template, prop: "template" });

    const task = this.declaredTask(spec, { live, template, rebuildFrom });
    let work: VmWork;
    if (live) {
      work = planTask(task, live, this.input.usage);
      if (spec.proxmox?.isTemplate) this.templates.set(spec.key, foresee(live, work.plan.steps));
    } else {
      const id = spec.vmid?.toString() ?? this.freeIds.next().value;
      const vanished = vanishing(spec, task.subject.locked, this.input);
      if (id === undefined && vanished && isError(vanished)) return void this.diagnostics.push(vanished);
      if (id === undefined)
        return this.refuse(spec, {
          code: "no-free-id",
          summary: "No vmid is free for it.",
          fix: "Widen `vmidRange`.",
        });
      const creation = planCreation(task.subject, id, template);
      if (spec.proxmox?.isTemplate) this.templates.set(spec.key, creation.forecast);
      work = vanished
        ? {
            ...creation,
            plan: { ...creation.plan, vanished: true },
            diagnostics: [vanished, ...creation.diagnostics],
          }
        : creation;
    }
    if (!live || work.plan.steps.some((step) => step.type === "migrate"))
      this.placement.count(spec, task.subject.node);
    if (live && this.stopIfInDoubt(spec.key, live, work)) return;
    if (spec.formerly !== undefined) this.nextLock.delete(spec.formerly);
    if (task.subject.rebuildRun !== undefined || live?.record?.rebuild?.open) this.rebuilt.add(spec.key);
    const { locked } = work;
    this.accept({ ...task, subject: { ...task.subject, locked }, intent: { ...task.intent, locked } }, work);
  }

  /** Evidence that disagrees stops that VM, and no other. */
  private stopIfInDoubt(key: string, { id, node }: ObservedVm, { diagnostics }: VmWork): boolean {
    const errors = diagnostics.filter(isError);
    const doubt = errors.find(({ code }) => code === IN_DOUBT);
    if (!doubt) return false;
    const all = errors.map((each) => formatDiagnostic({ ...each, path: undefined })).join("\n");
    const why = errors.length > 1 ? { ...doubt, prop: undefined, summary: all, fix: undefined } : doubt;
    this.stop(key, { state: "blocked", id, node, why });
    return true;
  }

  private intentOf(key: string, spec: VmSpec | undefined): Intent {
    const { lock, options, spec: cluster } = this.input;
    return {
      owner: cluster.owner,
      project: lock.project,
      path: spec?.path ?? this.pathOf(key),
      spec,
      locked: this.lockedEntry(spec ?? { key }),
      isUnfinished: cluster.unfinished === true,
      allow: options.allow,
    };
  }

  /** A file that may not be erased is kept, and stops nothing. */
  private fileTest(
    { path, allow, isUnfinished }: Intent,
    id: string,
    isDestroyed: boolean,
  ): (file: Located) => boolean {
    const { usage } = this.input;
    return (file) => {
      const [use] = usage ? usesOf(file, { id, isDestroyed, allow }, { ...usage, doomed: undefined }) : [];
      if (use)
        this.diagnostics.push(
          note({ code: "file-kept", path, summary: `${labelOf(file)} is kept. ${use.summary}` }),
        );
      return !use && !isUnfinished;
    };
  }

  private declaredTask(
    spec: VmSpec,
    { live, template, rebuildFrom }: { live?: ObservedVm; template?: ObservedVm; rebuildFrom?: string },
  ): DeclaredTask {
    const { platform, lock, options, minted, spec: cluster } = this.input;
    const intent = this.intentOf(spec.key, spec);
    const { source } = spec;
    const image = source.kind === "image" ? cluster.images.find(({ key }) => key === source.key) : undefined;
    const subject = {
      platform,
      spec,
      rebuildFrom,
      minted,
      rebuildRun: selects(options.rebuild, spec) ? this.rebuildRun.id : undefined,
      mayEraseFile: this.fileTest(intent, live?.id ?? "", false),
      owner: cluster.owner,
      project: lock.project,
      locked: intent.locked,
      node: this.placement.choose(spec, template?.node),
      origin: originOf(spec, cluster, live?.record?.origin),
      source: image && ({ kind: "image", image: plannedImage(image) } as const),
      mayRestart: spec.restart === "auto" || options.allow.includes("restart"),
    };
    const task = { goal: "declared", subject, intent } as const;
    return template ? withTemplate(task, template) : task;
  }

  private findTemplate({ source }: VmSpec): ObservedVm | Finding | undefined {
    if (source.kind !== "template" && source.kind !== "vm") return undefined;
    const found =
      source.kind === "vm"
        ? this.templates.get(source.key)
        : this.input.inventory.templates.get(source.template);
    const name = source.kind === "vm" ? source.key : source.template;
    return (
      found ?? {
        code: "template-missing",
        summary: `Its template "${name}" is not there, and this run does not make it.`,
        fix: "Apply the template first.",
      }
    );
  }

  private rebuildTarget(spec: VmSpec, { record }: OwnedVm): string | undefined {
    if (!selects(this.input.options.rebuild, spec)) return undefined;
    const target = this.rebuildRun.targetOf(spec, record, originOf(spec, this.input.spec, record.origin));
    if (typeof target !== "object") return target;
    this.diagnostics.push(target);
    return undefined;
  }

  private planErasure(key: string, where: Whereabouts, spec?: VmSpec): void {
    const { platform, options, lock, usage } = this.input;
    const intent = this.intentOf(key, spec);
    const { path, locked } = intent;
    if (where.state === "blocked") return this.stop(key, where);
    if (where.state !== "ours" || (!spec && !knows(locked, where.vm.record.incarnation))) {
      // It is now known to be gone. The lock still has to tell the next apply of a protected one.
      const isRemembered = intent.isUnfinished || (spec && wasProtected(spec, locked, platform));
      if (options.mode !== "prune" && !isRemembered) this.nextLock.delete(key);
      return;
    }
    if (where.vm.record.project !== lock.project) {
      const summary = "It belongs to another project, and is left alone.";
      this.diagnostics.push(warning({ code: "project-mismatch", path, summary }));
      return;
    }
    const subject = { platform, path, spec, locked, mayEraseFile: this.fileTest(intent, where.vm.id, true) };
    const task: Task = { goal: options.mode === "prune" ? "prune" : "destroy", subject, intent };
    const work = planTask(task, where.vm, usage);
    this.accept(task, { ...work, plan: { ...work.plan, key } });
  }

  private accept(task: Task, { plan, diagnostics, locked, erases = [] }: VmWork): void {
    this.tasks.set(plan.key, task);
    this.vms.push(plan);
    this.diagnostics.push(...diagnostics);
    if (locked) this.nextLock.set(plan.key, locked);
    if (erases.length > 0) this.erases.set(plan.key, erases);
    // The gate sees only what erases. What is taken off a VM is kept, but its guest would still miss it.
    const removal =
      task.intent.isUnfinished && plan.steps.find((step) => isDeparture(step) && step.to === undefined);
    if (removal && plan.action !== "create")
      this.diagnostics.push(error({ ...unfinishedProgram(removal), path: task.intent.path }));
  }

  private stop(key: string, where: Extract<Whereabouts, { state: "blocked" | "refused" }>): void {
    if (where.state === "refused") this.diagnostics.push(where.why);
    else
      this.vms.push({
        key,
        action: "blocked",
        id: where.id,
        node: where.node,
        blocked: where.why,
        steps: [],
        slots: [],
        waiting: [],
      });
  }

  private refuse({ path }: VmSpec, finding: Finding): void {
    this.diagnostics.push(error({ ...finding, path }));
  }
}

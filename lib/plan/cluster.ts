import { compareNaturally } from "../slots/bus";
import type { LockedCluster, LockedVm } from "../slots/lock";
import type { ClusterSpec } from "../spec/cluster";
import { type Diagnostic, error, type Finding, isError, note, warning } from "../spec/diagnostic";
import { BOOT_DISK, type VmSpec } from "../spec/vm";
import { foresee, planCreation } from "./create";
import { isBootDisk } from "./declared";
import type { Inventory, ObservedVm } from "./observed";
import { dependenciesFirst } from "./order";
import { isOwnedBy, type OwnedVm, Ownership, settleProject, type Whereabouts } from "./ownership";
import { Placement } from "./placement";
import type { ClusterPlan, PlanOptions, VmPlan } from "./plan";
import type { Platform } from "./platform";
import { selects } from "./select";
import type { VmWork } from "./subject";
import { type DeclaredTask, originOf, planTask, type Task, withTemplate } from "./task";

export interface ClusterInput {
  readonly spec: ClusterSpec;
  readonly platform: Platform;
  readonly inventory: Inventory;
  /** For a cluster that the lock has yet to learn: an empty one, with a new project id. */
  readonly lock: LockedCluster;
  readonly options: PlanOptions;
}

export interface PlannedCluster {
  readonly plan: ClusterPlan;
  /** To be stored before the first write. A VM that is to be destroyed is still in it. */
  readonly lock: LockedCluster;
  /** By key. */
  readonly tasks: ReadonlyMap<string, Task>;
  /** The keys of VMs that an earlier run shut down and did not start again. */
  readonly resuming: ReadonlySet<string>;
  /** The keys of VMs that are templates, which clones may rest on. */
  readonly templates: ReadonlySet<string>;
}

/** The planner: synchronous, and without a network, clock or random source. */
export function planCluster(input: ClusterInput): PlannedCluster {
  const { spec, inventory, options } = input;
  const project = settleProject(spec, inventory, input.lock, options.allow.includes("takeover"));
  const planner = new ClusterPlanner({ ...input, lock: project.lock });
  if (!project.diagnostics.some(isError)) planner.planAll();

  const { stack, path, platform, owner } = spec;
  const vms = planner.vms.toSorted((a, b) => compareNaturally(a.key, b.key));
  const diagnostics = [
    ...inventory.diagnostics,
    ...project.diagnostics,
    ...planner.diagnostics,
    ...renameHint(vms, path),
  ];
  const keysWhere = (test: (vm: OwnedVm) => boolean): Set<string> =>
    new Set(
      inventory.vms
        .filter((vm) => isOwnedBy(vm, owner))
        .filter(test)
        .map((vm) => vm.record.key),
    );
  return {
    plan: {
      stack,
      path,
      platform,
      owner,
      project: project.lock.project,
      options,
      vms,
      strays: planner.strays,
      diagnostics,
    },
    lock: { ...project.lock, vms: planner.nextLock },
    tasks: planner.tasks,
    resuming: keysWhere((vm) => !vm.running && vm.record.resume === true),
    templates: keysWhere((vm) => vm.isTemplate),
  };
}

class ClusterPlanner {
  readonly vms: VmPlan[] = [];
  readonly strays: ClusterPlan["strays"][number][] = [];
  readonly diagnostics: Diagnostic[] = [];
  readonly tasks = new Map<string, Task>();
  readonly nextLock: Map<string, LockedVm>;

  private readonly ownership: Ownership;
  private readonly placement: Placement;
  private readonly freeIds: Iterator<string, undefined>;
  /** Declared templates, as they will be once they are finished. */
  private readonly templates = new Map<string, ObservedVm>();

  constructor(private readonly input: ClusterInput) {
    this.ownership = new Ownership(input.spec.owner, input.inventory, input.lock);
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
    for (const key of lock.vms.keys()) {
      if (!claimed.has(key) && this.isSelected({ key }))
        this.planErasure(key, this.ownership.find({ key, path: this.pathOf(key) }));
    }
    for (const { record, id, name, node } of [...this.ownership.byKey.values()].flat()) {
      if (!claimed.has(record.key) && !lock.vms.has(record.key))
        this.strays.push({ key: record.key, id, name, node });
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
    const needsSource =
      !live || rebuildFrom !== undefined || live.record?.disks.some((disk) => isBootDisk(disk) && disk.isNew);
    const template = needsSource ? this.findTemplate(spec) : undefined;
    if (template && "code" in template) return this.refuse(spec, { ...template, prop: "template" });

    const task = this.declaredTask(spec, template, rebuildFrom);
    let work: VmWork;
    if (live) {
      work = planTask(task, live);
      if (spec.proxmox?.isTemplate) this.templates.set(spec.key, foresee(live, work.plan.steps));
    } else {
      const id = spec.vmid?.toString() ?? this.freeIds.next().value;
      if (id === undefined)
        return this.refuse(spec, {
          code: "no-free-id",
          summary: "No vmid is free for it.",
          fix: "Widen `vmidRange`.",
        });
      const creation = planCreation(task.subject, id, template);
      if (spec.proxmox?.isTemplate) this.templates.set(spec.key, creation.forecast);
      work = creation;
    }
    if (!live || work.plan.steps.some((step) => step.type === "migrate"))
      this.placement.count(spec, task.subject.node);
    if (spec.formerly !== undefined) this.nextLock.delete(spec.formerly);
    this.accept({ ...task, subject: { ...task.subject, locked: work.locked } }, work);
  }

  private declaredTask(
    spec: VmSpec,
    template: ObservedVm | undefined,
    rebuildFrom: string | undefined,
  ): DeclaredTask {
    const { platform, lock, options, spec: cluster } = this.input;
    const { source } = spec;
    const image = source.kind === "image" ? cluster.images.find(({ key }) => key === source.key) : undefined;
    const subject = {
      platform,
      spec,
      rebuildFrom,
      owner: cluster.owner,
      project: lock.project,
      locked: this.lockedEntry(spec),
      node: this.placement.choose(spec, template?.node),
      origin: originOf(spec, cluster),
      source: image && ({ kind: "image", image } as const),
      mayRestart: spec.restart === "auto" || options.allow.includes("restart"),
    };
    return template ? withTemplate({ goal: "declared", subject }, template) : { goal: "declared", subject };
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

  /** The id of the boot disk that `--rebuild` replaces. A rebuild that is under way is only finished. */
  private rebuildTarget(spec: VmSpec, { record }: OwnedVm): string | undefined {
    if (!selects(this.input.options.rebuild, spec)) return undefined;
    const boot = record.disks.find(isBootDisk);
    if (boot?.isNew || record.replaced || record.creatingOn !== undefined) return undefined;
    const refuse = (summary: string, fix: string): undefined => {
      this.refuse(spec, { code: "cannot-rebuild", summary, fix });
    };
    if (spec.source.kind === "blank")
      return refuse("It has no template or image to be rebuilt from.", "State one.");
    if (!boot) return refuse("Its record names no boot disk.", "Declare `bootDisk` and apply first.");
    if (record.preventDestroy || boot.preventDestroy) {
      return refuse(
        "A rebuild erases its boot disk, and it is marked preventDestroy.",
        "Apply `preventDestroy: false` first.",
      );
    }
    return boot.id;
  }

  private planErasure(key: string, where: Whereabouts, spec?: VmSpec): void {
    const { platform, options, lock } = this.input;
    if (where.state === "blocked") return this.stop(key, where);
    if (where.state !== "ours") {
      // It is now known to be gone.
      if (options.mode !== "prune") this.nextLock.delete(key);
      return;
    }
    const path = spec?.path ?? this.pathOf(key);
    if (where.vm.record.project !== lock.project) {
      const summary = "It belongs to another project, and is left alone.";
      this.diagnostics.push(warning({ code: "project-mismatch", path, summary }));
      return;
    }
    const subject = {
      platform,
      path,
      formerly: spec?.formerly,
      preventDestroy: spec?.preventDestroy,
      declared: [
        BOOT_DISK,
        ...(spec?.disks ?? []).flatMap(({ name, formerly }) => (formerly ? [name, formerly] : [name])),
      ],
      locked: (this.lockedEntry(spec ?? { key })?.devices ?? [])
        .filter(({ kind }) => kind === "disk")
        .map(({ name }) => name),
    };
    const task: Task = { goal: options.mode === "prune" ? "prune" : "destroy", subject };
    const work = planTask(task, where.vm);
    this.accept(task, { ...work, plan: { ...work.plan, key } });
  }

  private accept(task: Task, { plan, diagnostics, locked }: VmWork): void {
    this.tasks.set(plan.key, task);
    this.vms.push(plan);
    this.diagnostics.push(...diagnostics);
    if (locked) this.nextLock.set(plan.key, locked);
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

function renameHint(vms: readonly VmPlan[], path: string): Diagnostic[] {
  const [gone, added] = (["destroy", "create"] as const).map((action) =>
    vms.find((vm) => vm.action === action),
  );
  if (!gone || !added) return [];
  const summary = `"${gone.key}" is destroyed, and "${added.key}" is new.`;
  return [
    note({
      code: "rename-hint",
      path,
      summary,
      fix: `If that is a rename, add formerly: "${gone.key}" to it.`,
    }),
  ];
}

import { isVolumePlan, type VolumePlan, type VolumeStep } from "../../kinds/volume/model";
import type { Use } from "../../engine/gate/unused";
import { diskProp } from "../../kinds/guest/declared";
import { BOOT_DISK } from "../../kinds/guest/spec";
import type { StepOf } from "../../kinds/guest/step";
import { isVmPlan, type VmPlan } from "../../kinds/guest/vm-plan";
import { type Diagnostic, error, note } from "../../spec/diagnostic";
import { groupBy } from "../../spec/group";
import { orphanedJobs } from "../backup/guests";
import { ownerOf, storageOf } from "../codec/volume";
import { missingNode } from "../sections/checks";
import type { CheckedVm, Problem } from "../vm/check/checked-vm";
import type { Facts } from "../vm/check/facts";
import { type Grant, grant, Permissions } from "../vm/check/privileges";
import { type Demand, shortfalls, storageProblem } from "../vm/check/storage";
import type { DriverContext } from "../vm/context";
import { inUse, isLoan, readLoan, rivalsOf, unknownUser } from "./lend";

/** What the cluster shows to be wrong with the plans of Volumes. */
export async function checkVolumes(
  context: DriverContext,
  plans: readonly VolumePlan[],
): Promise<Diagnostic[]> {
  const { catalog, client, spec } = context;
  const permissions = new Permissions(context);
  const demands: Demand[] = [];
  const found = plans.map(async (plan) => {
    const path = spec.resources.find(({ key }) => key === plan.key)?.path ?? `${spec.path}/${plan.key}`;
    const problems: Problem[] = [];
    for (const { node, storage: name, sizeBytes, format } of plan.steps.filter(
      (step) => step.type === "allocate",
    )) {
      const unknown = missingNode(context, node, "node");
      if (unknown) return [error({ ...unknown, path })];
      const storages = await catalog.storagesOn(node);
      const need = { storage: name, content: "images", prop: "size", bytes: sizeBytes, format } as const;
      const problem = storageProblem(need, node, storages);
      const storage = storages.find((each) => each.storage === name);
      if (problem)
        problems.push({ ...problem, prop: problem.code === "storage-format" ? "format" : "storage" });
      else if (storage) demands.push({ need, storage, vm: { node, path } });
    }
    // With no disks, a holder is never replicated.
    if (plan.action === "destroy")
      problems.push(...(await orphanedJobs(context, plan.id ?? "", () => Promise.resolve(false))));
    const grants = client.isRootLogin ? [] : plan.steps.flatMap((step) => grantsOf(step, plan));
    problems.push(...(await Promise.all(grants.map((each) => permissions.lacks(each)))));
    const distinct = new Map(problems.flatMap((each) => (each ? [[each.summary, each] as const] : [])));
    return [...distinct.values()].map((each) => error({ ...each, path }));
  });
  return [...(await Promise.all(found)).flat(), ...shortfalls(demands)];
}

function grantsOf(step: VolumeStep, { id, steps }: VolumePlan): Grant[] {
  const pool = steps.find((each) => each.type === "create")?.pool;
  const paths = [`/vms/${id}`, ...(pool === undefined ? [] : [`/pool/${pool}`])];
  const onHolder = (...all: string[]): Grant[] =>
    all.map((privilege) => ({ paths, privileges: [privilege] }));
  // Without VM.Config.Disk on its owner, a storage does not even list a volume.
  const always = onHolder("VM.Audit", "VM.Config.Options", "VM.Config.Disk");
  switch (step.type) {
    case "create":
      return [...onHolder("VM.Allocate"), ...always];
    case "record":
      return always;
    case "allocate":
      return [...always, grant(`/storage/${step.storage}`, "Datastore.AllocateSpace")];
    case "destroy":
      return [
        ...onHolder("VM.Allocate"),
        ...always,
        ...step.volumes.map(({ storage }) => grant(`/storage/${storage}`, "Datastore.Allocate")),
      ];
  }
}

/** What keeps a VM from the Volumes that its plan attaches, and a hint where it might want one. */
export async function loanProblems(
  facts: Facts,
  vm: CheckedVm,
  permissions: Permissions,
): Promise<Problem[]> {
  const found = await Promise.all(
    vm.plan.steps.filter(isLoan).map((step) => ofLoan(facts, vm, step, permissions)),
  );
  return [...found.flat(), ...blankDiskHints(facts, vm)];
}

async function ofLoan(
  { context, plans }: Facts,
  { plan, node }: CheckedVm,
  step: StepOf<"attach-disk">,
  permissions: Permissions,
): Promise<Problem[]> {
  const { volume } = step;
  const storage = storageOf(volume);
  const prop = `${diskProp(step.name)}.volume`;
  const own = plans.filter(isVolumePlan).find(({ lending }) => lending?.volume === volume);
  const allocation = own?.steps.find((each) => each.type === "allocate");
  // Where it is made, the Volume's own check speaks.
  const unfit =
    allocation?.node === node
      ? undefined
      : storageProblem({ storage, content: "images", prop }, node, await context.catalog.storagesOn(node));
  if (unfit || allocation) return [unfit];

  const loan = await readLoan(context, step);
  if ("code" in loan) return [loan];
  const grants = ["VM.Config.Disk", "VM.Config.Options"].map((each) =>
    grant(`/vms/${ownerOf(volume)}`, each),
  );
  const usage = await context.findUses([{ volume, node }]);
  const planOf = ({ guestId }: Use): VmPlan | undefined =>
    plans.filter(isVmPlan).find(({ id }) => id === guestId);
  const rivals = rivalsOf(loan, plan.id, usage).filter((use) => !letsGo(planOf(use), use, volume));
  const isStaged = (use: Use): boolean =>
    planOf(use)?.slots.some((row) => row.volume === volume && row.status === "removed") ?? false;
  const restart = "It lets go only at a restart. Add --allow restart, or stop it first.";
  return [
    ...rivals.map((use) => inUse(loan, use, isStaged(use) ? restart : undefined)),
    unknownUser(loan, usage),
    ...(context.client.isRootLogin ? [] : await Promise.all(grants.map((each) => permissions.lacks(each)))),
  ];
}

/** Whether the guest is without the volume once its plan is done. */
function letsGo(plan: VmPlan | undefined, { snapshot }: Use, volume: string): boolean {
  if (!plan || plan.action === "destroy" || snapshot !== undefined) return plan?.action === "destroy";
  const isKept =
    plan.action === "stop" || plan.slots.some((row) => row.volume === volume && row.status !== "removed");
  const takesEffect = plan.steps.some(
    (step) =>
      step.type === "shutdown" ||
      (step.type === "detach-disk" && step.volume === volume && step.effect === "live"),
  );
  return !isKept && takesEffect;
}

interface Loss {
  readonly key: string;
  readonly name?: string;
}

const lossesOf = ({ key, steps }: VmPlan): Loss[] =>
  steps.flatMap((step): Loss[] => {
    if (step.type === "destroy") return step.volumes.map(({ label }) => ({ key, name: label }));
    const isLost = step.type === "detach-disk" && !step.hostDisk && step.to === undefined;
    return isLost ? [{ key, name: step.name }] : [];
  });

/** The disks that a run's VMs lose, by name. Gathered once, since each new disk of each VM asks. */
const LOSSES = new WeakMap<Facts, ReadonlyMap<string | undefined, readonly Loss[]>>();

function blankDiskHints(facts: Facts, { plan }: CheckedVm): Diagnostic[] {
  const blank = plan.steps.flatMap((step) =>
    step.type === "add-disk" && step.name !== BOOT_DISK ? step.name : [],
  );
  const losses =
    LOSSES.get(facts) ??
    groupBy(
      facts.plans
        .filter(isVmPlan)
        .filter(({ kind }) => kind === "vm")
        .flatMap(lossesOf),
      ({ name }) => name,
    );
  LOSSES.set(facts, losses);
  for (const name of blank) {
    const loser = losses.get(name)?.find(({ key }) => key !== plan.key);
    if (!loser) continue;
    const summary = `Its disk "${name}" will be blank: the one of that name which "${loser.key}" loses does not move here.`;
    const fix =
      "For data that moves between VMs, or outlives them, declare a Volume and name it as the disk's `volume`.";
    return [note({ code: "volume-hint", prop: diskProp(name), summary, fix })];
  }
  return [];
}

import type { ResourcePlan } from "../../../engine/plan";
import type { ObservedVm } from "../../../kinds/guest/observed";
import type { VmPlatform } from "../../../kinds/guest/platform";
import type { Step } from "../../../kinds/guest/step";
import type { VmPlan } from "../../../kinds/guest/vm-plan";
import { inOwnProps, kindOf, nounOf } from "../../../kinds/guest/words";
import { type Diagnostic, error, type Finding } from "../../../spec/diagnostic";
import { isStub } from "../../cluster/catalog";
import { checkRules } from "../../firewall/check";
import { loanProblems } from "../../volume/check";
import type { DriverContext } from "../context";
import { proxmoxVms } from "../rules";
import { backupProblems } from "./backups";
import {
  type CheckedVm,
  checkedVms,
  type Problem,
  useOneOf,
  type WrittenDevice,
  writtenDevice,
} from "./checked-vm";
import { deviceGrants, deviceProblems, pciShortages } from "./devices";
import { diskProblems } from "./disks";
import { Facts } from "./facts";
import { haProblems } from "./ha";
import { migrationProblems } from "./migration";
import { nodeProblems } from "./node";
import { clusterNotes } from "./notes";
import { poolGrants, poolProblems } from "./pools";
import { type Grant, grantsFor, Permissions } from "./privileges";
import { rootOnly, unlessRoot } from "./root-only";
import { secretProblems } from "./secrets";
import { snippetProblems } from "./snippets";
import { type Demand, shortfalls, type StorageNeed, storageNeeds, storageProblem } from "./storage";
import { tagProblems } from "./tags";
import { valueProblems } from "./values";

/** Where the checks of VMs and of containers differ. */
export interface OwnChecks {
  readonly platform: VmPlatform;
  needs(context: DriverContext, vm: CheckedVm): Promise<StorageNeed[]>;
  problems(facts: Facts, vm: CheckedVm, permissions: Permissions): Promise<Problem[]>;
  grants(vm: CheckedVm, needs: readonly StorageNeed[]): Grant[];
  rootOnly(step: Step, vm: CheckedVm): Finding[];
}

const OF_VMS: OwnChecks = {
  platform: proxmoxVms,
  needs: storageNeeds,
  problems: async (facts, vm, permissions) => {
    const found = await Promise.all([
      nodeProblems(facts, vm),
      diskProblems(facts, vm),
      snippetProblems(facts, vm, permissions),
      loanProblems(facts, vm, permissions),
    ]);
    return [...valueProblems(vm), ...secretProblems(facts.context, vm), ...found.flat()];
  },
  grants: grantsFor,
  rootOnly,
};

/** All that the cluster can show to be wrong with a plan, before any of it is written. */
export async function check(
  context: DriverContext,
  plans: readonly VmPlan[],
  observed: readonly ObservedVm[],
  all: readonly ResourcePlan[],
  own = OF_VMS,
): Promise<Diagnostic[]> {
  const vms = checkedVms(context.spec, plans, observed, own.platform);
  const facts = new Facts(context);
  const checker = new Checker(facts, vms, own);
  const findings = await Promise.all(
    vms.map(async (vm) => {
      const problems = (await checker.problemsOf(vm)).filter((finding) => finding !== undefined);
      const distinct = new Map(problems.map((finding) => [finding.summary, finding]));
      // A finding that has no severity of its own is an error.
      return [...distinct.values()].map((finding) => error({ ...inOwnProps(finding, vm), path: vm.path }));
    }),
  );
  return [
    ...findings.flat(),
    ...shortfalls(checker.demands).map((each) => inOwnProps(each, own.platform)),
    ...(await pciShortages(facts, vms, observed)),
    ...(await clusterNotes(facts, vms)),
    ...(await checkRules(context, plans, all)),
  ];
}

class Checker {
  readonly demands: Demand[] = [];
  private readonly permissions: Permissions;

  constructor(
    private readonly facts: Facts,
    private readonly all: readonly CheckedVm[],
    private readonly own: OwnChecks,
  ) {
    this.permissions = new Permissions(facts.context);
  }

  async problemsOf(vm: CheckedVm): Promise<Problem[]> {
    const { facts } = this;
    const { context } = facts;
    const misplaced = nodeProblem(context, vm);
    if (misplaced) return [misplaced];

    const written = vm.plan.steps.flatMap((step) => writtenDevice(step, vm));
    const [storages, needs] = await Promise.all([
      context.catalog.storagesOn(vm.node),
      this.own.needs(context, vm),
    ]);
    for (const need of needs) {
      const storage = storages.find((each) => each.storage === need.storage);
      if (storage) this.demands.push({ need, storage, vm });
    }
    const found = await Promise.all([
      deviceProblems(facts, vm, written),
      this.own.problems(facts, vm, this.permissions),
      migrationProblems(facts, vm),
      haProblems(facts, vm, this.all),
      poolProblems(facts, vm),
      backupProblems(facts, vm, this.permissions),
      context.client.isRootLogin ? [] : this.privilegeProblems(vm, needs, written),
    ]);
    const forRoot = vm.plan.steps.flatMap((step) => this.own.rootOnly(step, vm));
    return [
      vmidProblem(context, vm),
      ...needs.map((need) => storageProblem(need, vm.node, storages)),
      ...found.flat(),
      ...unlessRoot(context, forRoot),
    ];
  }

  private async privilegeProblems(
    vm: CheckedVm,
    needs: readonly StorageNeed[],
    written: readonly WrittenDevice[],
  ): Promise<Problem[]> {
    const { facts, permissions } = this;
    const [ofDevices, ofPools] = await Promise.all([deviceGrants(facts, vm, written), poolGrants(facts, vm)]);
    const grants = [...this.own.grants(vm, needs), ...ofDevices, ...ofPools];
    return [
      ...(await Promise.all(grants.map((each) => permissions.lacks(each)))),
      vm.plan.action === "destroy" ? await permissions.strandedBy(vm.plan.id) : undefined,
      ...(await tagProblems(facts, vm, permissions)),
    ];
  }
}

function nodeProblem({ catalog }: DriverContext, { node, spec }: CheckedVm): Finding | undefined {
  const { nodes } = catalog.listing;
  const unknown = [node, ...(spec?.nodes ?? [])].find((each) => !nodes.includes(each));
  if (unknown === undefined) return undefined;
  const summary = `The cluster has no node "${unknown}".`;
  return { code: "node-missing", prop: "node", summary, fix: useOneOf(nodes) };
}

function vmidProblem({ catalog }: DriverContext, { plan }: CheckedVm): Finding | undefined {
  const guest = plan.action === "create" && catalog.listing.guests.get(plan.id ?? "");
  if (!guest) return undefined;
  const kind = `${kindOf(guest) === plan.kind ? "another" : "a"} ${nounOf(guest)}`;
  const summary = `vmid ${guest.id} is held by ${isStub(guest) ? `the remains of a ${guest.lock} task` : kind}.`;
  return { code: "vm-conflict", prop: "vmid", summary, fix: "Have that cleared, or state another `vmid`." };
}

import { planCluster } from "../engine/planner";
import type { Platform } from "../engine/platform";
import { declaredDevices } from "../kinds/guest/declared";
import type { ImportedVm } from "../kinds/guest/draft";
import { guestKindOf } from "../kinds/guest/kind";
import type { VmInventory } from "../kinds/guest/observed";
import type { VmPlatform } from "../kinds/guest/platform";
import { guestsOf, type VmSpec } from "../kinds/guest/spec";
import type { Step } from "../kinds/guest/step";
import { isVmPlan } from "../kinds/guest/vm-plan";
import { inOwnProps, kindOf } from "../kinds/guest/words";
import { sameDevice } from "../slots/bus";
import type { ClusterSpec } from "../spec/cluster";
import { propName } from "../spec/declaration";
import { type Finding, isError } from "../spec/diagnostic";
import { groupBy } from "../spec/group";
import { parseCluster } from "../spec/parse-cluster";
import { findTokens } from "../spec/token";
import type { StackHead } from "./source";
import { unstate } from "./unstate";

interface Rehearsal {
  /** Together they parse, and adopting them changes nothing but the record and the index. */
  readonly entries: readonly ImportedVm[];
  /** By id: those for which no stack can promise that, and why. */
  readonly refused: ReadonlyMap<string, Finding>;
}

/**
 * Runs the drafts through the real parser and planner, and takes out each prop that either would refuse or
 * act on. What is unstated is never touched, so that is always safe. Every round takes something out.
 */
export function rehearse(drafts: readonly ImportedVm[], head: StackHead, owner: string): Rehearsal {
  const refused = new Map<string, Finding>();
  let entries = drafts;
  for (;;) {
    const objections = groupBy(objectionsTo(entries, head, owner), ({ path = "" }) => path);
    if (entries.every(({ key }) => !objections.has(key))) return { entries, refused };
    entries = entries.flatMap((entry) => {
      const [why] = objections.get(entry.key) ?? [];
      if (!why) return entry;
      const revised = revise(entry, why);
      if (!revised) refused.set(entry.vm.id, why);
      return revised ?? [];
    });
  }
}

function revise(entry: ImportedVm, { prop = "", summary }: Finding): ImportedVm | undefined {
  const rest = unstate(entry.props, prop);
  return rest && { ...entry, props: rest.props, unstated: [...entry.unstated, { prop: rest.prop, summary }] };
}

/** Each has a VM's key as its path. */
function objectionsTo(entries: readonly ImportedVm[], head: StackHead, owner: string): Finding[] {
  const tokens = entries.flatMap(({ key, props }) =>
    findTokens(props).map(({ path }): Finding => ({
      code: "token",
      path: key,
      prop: propName(props, path),
      summary: "cdktf would take it for one of its tokens.",
    })),
  );
  if (tokens.length > 0) return tokens;

  const all = entries.map(({ key, props, vm }) => ({
    kind: kindOf(vm),
    key,
    path: key,
    props,
    after: [],
    readSlots: [],
  }));
  const [vms, resources] = [all.filter(({ kind }) => kind === "vm"), all.filter(({ kind }) => kind !== "vm")];
  const { platform, stack } = head;
  const cluster = { platform: platform.name, stack, path: stack, defaultOwner: owner, props: head.props };
  // Warnings count too: a name or an address that two VMs share would bring one with every plan.
  const { spec, diagnostics } = parseCluster(
    { ...cluster, images: [], fleets: [], vms, resources },
    platform,
  );
  return diagnostics.length > 0 ? [...diagnostics] : plannedChanges(entries, spec, platform);
}

function plannedChanges(entries: readonly ImportedVm[], spec: ClusterSpec, platform: Platform): Finding[] {
  const vms = entries.map(({ vm }) => vm);
  const nodes = [...new Set(vms.map(({ node }) => node))];
  const empty = { unreadable: [], templates: new Map(), freeIds: [], diagnostics: [] };
  const kinds = platform.kinds.flatMap(({ kind: { name } }) => {
    const kind = guestKindOf(platform, name);
    const inventory: VmInventory = { ...empty, found: vms.filter((vm) => kindOf(vm) === name), nodes };
    return kind ? { kind, inventory } : [];
  });
  const { plan } = planCluster({
    spec,
    kinds,
    lock: { project: "rehearsal", route: spec.route, resources: new Map() },
    options: { mode: "apply", allow: ["takeover"], only: [], rebuild: [] },
  });
  const stepsByKey = new Map(plan.resources.filter(isVmPlan).map(({ key, steps }) => [key, steps]));
  const changes = guestsOf(spec).flatMap((vm) =>
    (stepsByKey.get(vm.key) ?? []).filter(changesTheVm).map((step): Finding =>
      inOwnProps(
        {
          code: "import-would-change",
          path: vm.key,
          prop: propBehind(step, vm, guestKindOf(platform, vm.kind)?.platform),
          summary: "No prop says exactly what it has, so stating it would change it.",
        },
        vm,
      ),
    ),
  );
  return [...plan.diagnostics.filter(isError), ...changes];
}

/** The index is the one setting that the cluster's `owner` states. */
const changesTheVm = (step: Step): boolean =>
  step.type !== "record" && !(step.type === "set" && step.prop === "owner");

function propBehind(step: Step, spec: VmSpec, platform?: VmPlatform): string | undefined {
  if (step.type === "set") return step.prop;
  if (!platform || !("slot" in step)) return undefined;
  const device = { kind: "kind" in step ? step.kind : "disk", name: step.name } as const;
  return declaredDevices(spec, platform, false).find((each) => sameDevice(each, device))?.prop;
}

import { type Layout, layOut } from "../../lib/kinds/guest/layout";
import type { Platform } from "../../lib/kinds/guest/rules";
import { newIncarnation } from "../../lib/slots/incarnation";
import { newProjectId } from "../../lib/slots/lock-file";
import type { LockedCluster, LockedVm } from "../../lib/slots/lock";
import type { ClusterSpec } from "../../lib/spec/cluster";
import type { ClusterDeclaration } from "../../lib/spec/declaration";
import { type Diagnostic, error } from "../../lib/spec/diagnostic";
import { parseCluster } from "../../lib/spec/parse-cluster";
import { findTokenProps, type TokenProp } from "../../lib/kinds/guest/parse/token-props";
import type { VmSpec } from "../../lib/kinds/guest/spec";
import type { ClusterModel } from "./cluster";
import { findTokenMistakes, unknownPropsLookup, withPlatformMistakesDespite } from "./token-checks";

/** All that can be said of a cluster with no network. */
export interface Analysis {
  readonly declaration: ClusterDeclaration;
  /** It holds string and number tokens as they are, and lacks the props that other tokens stand for. */
  readonly spec: ClusterSpec;
  readonly tokens: readonly TokenProp[];
  /** By key. This and `locked` are whole only for Terraform. */
  readonly layouts: ReadonlyMap<string, Layout>;
  /** The cluster's next entry in the lock. */
  readonly locked: LockedCluster;
  readonly diagnostics: readonly Diagnostic[];
}

/** Who will act on the stack: slotwise's command line, or Terraform. */
export type Audience = "direct" | "terraform";

export function analyse(cluster: ClusterModel, audience: Audience): Analysis {
  const { owner, platform } = cluster;
  const { route } = cluster.head.spec;
  const declaration = cluster.declaration();
  const locked = cluster.app.lock.read(owner);
  const isNative = audience === "terraform" && route !== "bridge";
  const tokens = findTokenProps(declaration);
  const unknownPropsOf = unknownPropsLookup(tokens, cluster.path);

  const layouts = new Map<string, Layout>();
  // The native providers keep no record, so they have no use for incarnations.
  const minted = route === "bridge" ? newIncarnation() : undefined;
  // Each VM that is declared gets its entry anew below. One that comes back later is another incarnation.
  const lockedVms = new Map(
    [...(locked?.vms ?? [])].map(([key, vm]) => [key, minted ? { ...vm, removed: true } : vm]),
  );
  const { spec, diagnostics } = parseCluster(declaration, platform, (vm) => {
    const mistakes = withPlatformMistakesDespite(unknownPropsOf(vm.spec.path), vm, platform, isNative);
    const entry = lockedVmOf(locked, vm.spec);
    // The planner lays each VM out anyway, so the direct route does it here only to find mistakes early.
    if (audience === "direct" && !mayLackSlots(vm.spec, entry, platform)) return mistakes;

    const layout = layOut({ owner, platform, spec: vm.spec, locked: entry, minted });
    layouts.set(vm.spec.key, layout);
    if (vm.spec.formerly !== undefined) lockedVms.delete(vm.spec.formerly);
    lockedVms.set(vm.spec.key, layout.locked);
    return [...mistakes, ...slotMistakes(layout, isNative)];
  });

  const analysis: Analysis = {
    declaration,
    spec,
    tokens,
    layouts,
    locked: { project: locked?.project ?? newProjectId(), route, vms: lockedVms },
    diagnostics: [
      ...findRouteSwitch(spec, locked, cluster.app.lock.location),
      ...diagnostics,
      ...cluster.vms.flatMap((vm) => vm.mistakes),
      ...findTokenMistakes(tokens, audience === "direct" ? audience : route),
    ],
  };
  return audience === "terraform" && cluster.route ? cluster.route.review(analysis) : analysis;
}

/** The old key wins: a synth before `formerly` was added may have given the new one an entry of its own. */
export function lockedVmOf(
  locked: LockedCluster | undefined,
  { key, formerly }: VmSpec,
): LockedVm | undefined {
  return (formerly === undefined ? undefined : locked?.vms.get(formerly)) ?? locked?.vms.get(key);
}

/** False only if every device is sure to get a slot: none asks for a certain one, and there is room. */
function mayLackSlots(spec: VmSpec, entry: LockedVm | undefined, { diskBuses, nicBus }: Platform): boolean {
  const { disks, nics = [], bootDisk, cdroms, foreignSlots, proxmox } = spec;
  const lockedSlots = entry?.devices.map(({ slot }) => slot) ?? [];
  return (
    [...disks, ...nics].some(({ pin, readSlot }) => (pin ?? readSlot) !== undefined) ||
    disks.some(({ bus }) => bus !== undefined) ||
    [bootDisk?.bus, bootDisk?.readSlot, proxmox?.pci, proxmox?.usb, cdroms[0], foreignSlots[0]].some(
      Boolean,
    ) ||
    disks.length >= diskBuses[0].slots.length ||
    nics.length > nicBus.slots.length ||
    new Set(lockedSlots).size < lockedSlots.length
  );
}

function slotMistakes({ diagnostics }: Layout, isNative: boolean): Diagnostic[] {
  const firstOverflow = diagnostics.find(({ code }) => code === "bus-full");
  return diagnostics
    .filter((each) => each.code !== "bus-full" || each === firstOverflow)
    .map((each) => (each.code === "slot-locked-twice" && !isNative ? settledByLiveVm(each) : each));
}

function settledByLiveVm(diagnostic: Diagnostic): Diagnostic {
  return {
    ...diagnostic,
    severity: "warning",
    summary: diagnostic.summary.replace(/, and neither .*/, "."),
    fix: "The next apply settles it, if one of them is on the VM.",
  };
}

function findRouteSwitch(
  { route, path, owner }: ClusterSpec,
  locked: LockedCluster | undefined,
  lock: string,
): Diagnostic[] {
  if (!locked || locked.route === route || locked.vms.size === 0) return [];
  const takeOver =
    route === "bridge"
      ? "give each VM `adopt: true`, its vmid or name, and a `slot` for each device"
      : "import each VM with `terraform import`, and check that the plan replaces nothing";
  return [
    error({
      code: "route-switch",
      path,
      prop: "terraform",
      summary:
        `The lock says that these VMs are on the "${locked.route}" route, and the stack asks for "${route}". ` +
        "Terraform would destroy or duplicate them.",
      fix:
        "To hand them over safely, take this cluster's resources out of the state with `terraform state rm`; " +
        `set the route of "${owner}" to "${route}" in ${lock}; then ${takeOver}. ` +
        "If nothing was ever deployed, changing the lock is enough.",
    }),
  ];
}

export function findSharedOwners(clusters: readonly ClusterModel[]): Diagnostic[] {
  return clusters.flatMap((cluster) => {
    const first = clusters.find(({ owner }) => owner === cluster.owner);
    if (!first || first === cluster) return [];
    return error({
      code: "owner-clash",
      path: cluster.path,
      prop: "owner",
      summary: `The owner "${cluster.owner}" is also that of ${first.path}, so each would remove the other's VMs.`,
      fix: "State another `owner` on one of them.",
    });
  });
}

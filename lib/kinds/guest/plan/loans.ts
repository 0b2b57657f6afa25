import type { PlannerInput } from "../../../engine/kind";
import { isOwnedBy } from "../../../engine/observed";
import { type Diagnostic, error, type Finding } from "../../../spec/diagnostic";
import { dependenciesFirst } from "../../../spec/order";
import { diskProp } from "../declared";
import type { ObservedVm } from "../observed";
import type { VmSpec } from "../spec";
import { restarts, type VmPlan } from "../vm-plan";
import type { VmTypes } from "./task";

/* What it means for a VM's node and turn that it names a `Volume`. */

/** The node that alone can reach one of its Volumes, if the stack allows it there. */
export function tiedNode({ disks, nodes }: VmSpec): string | undefined {
  return disks
    .map(({ lent }) => lent?.onlyOn)
    .find((node) => node !== undefined && (nodes?.includes(node) ?? true));
}

export function outOfReach({ disks }: VmSpec, destination: string): Finding | undefined {
  const {
    name = "",
    volume,
    lent,
  } = disks.find((disk) => (disk.lent?.onlyOn ?? destination) !== destination) ?? {};
  if (!volume || !lent) return undefined;
  const summary = `The Volume "${volume.key}" is on ${lent.onlyOn}'s own storage "${lent.storage}", so a VM on ${destination} cannot have it.`;
  const fix = `State node: "${lent.onlyOn}" for the VM. Only a Volume on shared storage can follow a VM.`;
  return { code: "volume-local", prop: `${diskProp(name)}.volume`, summary, fix };
}

/** `preferred`: the nodes that the platform would move it to by itself, and then try to for ever. */
export function pulledAway(
  spec: VmSpec,
  node: string,
  preferred: readonly string[] = [],
): Finding | undefined {
  const [best] = preferred;
  const finding = best === undefined || preferred.includes(node) ? undefined : outOfReach(spec, best);
  return finding && { ...finding, fix: `Let ${node} be among the nodes that it prefers most.` };
}

/** A Volume's serial outlasts both its holder and the lock, and shows that the VM has an earlier one of that key. */
export function blankSwap({ disks }: VmSpec, live: ObservedVm): Finding | undefined {
  for (const { name, volume, lent } of disks) {
    const earlier = live.disks.find(({ owned, serial }) => !owned && serial === lent?.serial);
    if (!volume || !lent || !earlier || earlier.volume === lent.volume) continue;
    const summary = `It still has ${earlier.volume} as the Volume "${volume.key}", but no holder of that is found, so it would get another.`;
    const fix = "Restore the holder from a backup. To go on without that volume, add --allow recreate.";
    return { code: "volume-vanished", prop: `${diskProp(name)}.volume`, summary, fix };
  }
  return undefined;
}

/**
 * A VM comes after those that have a Volume which it is to get. VMs that exchange Volumes cannot, so they go side by
 * side: each takes its own off first, and its driver waits for the other to do so.
 */
export class Loans {
  /** By key: the keys of those that have what it is to get. */
  private readonly lenders = new Map<string, readonly string[]>();
  private readonly after: ReadonlyMap<string, readonly string[]>;
  private readonly restarting = new Set<string>();
  private readonly paths = new Map<string, string>();

  constructor(private readonly input: PlannerInput<VmTypes>) {
    this.after = new Map(input.cluster.resources.map(({ key, after }) => [key, after]));
  }

  /** `spec` is resolved. */
  planned({ key, path, disks }: VmSpec, plan: VmPlan): void {
    const volumes = disks.flatMap(({ lent, device }) => (lent && device) ?? []);
    if (volumes.length === 0) return;
    const { cluster, inventory, ours } = this.input;
    const has = (vm: ObservedVm): boolean =>
      [...vm.disks, ...vm.spareVolumes].some(({ volume }) => volumes.includes(volume));
    const keys = inventory.found
      .filter((vm) => isOwnedBy(vm, cluster.owner))
      .filter(has)
      .map((vm) => [...ours].find(([, live]) => live === vm)?.[0].key ?? vm.record.key);
    this.lenders.set(
      key,
      keys.filter((each) => each !== key),
    );
    this.paths.set(key, path);
    if (restarts(plan)) this.restarting.add(key);
  }

  /** Once all are planned: by key, whom each waits for. */
  waits(): Map<string, string[]> {
    return new Map(
      [...this.lenders].map(([key, all]) => [key, all.filter((each) => !this.leadsTo(each, key, false))]),
    );
  }

  /** Once all are planned: the waits that nothing would end. */
  deadlocks(): Diagnostic[] {
    const fix = "Take the Volume off the old VM and apply, then give it to the new one.";
    return [...this.lenders].flatMap(([key, lenders]) => {
      const stuck = (summary: string): Diagnostic =>
        error({ code: "volume-clash", path: this.paths.get(key), prop: "disks", summary, fix });
      const isPartner = (other: string): boolean =>
        other !== key && this.leadsTo(key, other, false) && this.leadsTo(other, key, false);
      const waiting = lenders.find((lender) => this.waitsInEarnest(lender, key));
      if (waiting !== undefined)
        return stuck(`It is to get a Volume from "${waiting}", which itself waits for it.`);
      const partner = this.restarting.has(key) ? [...this.restarting].find(isPartner) : undefined;
      if (partner === undefined) return [];
      return stuck(
        `It exchanges Volumes with "${partner}", but both restart, and VMs restart one at a time.`,
      );
    });
  }

  /** Whether a `dependsOn` is among what makes the one wait for the other. */
  private waitsInEarnest(from: string, to: string): boolean {
    const reached = dependenciesFirst([from], (key) => this.waitsOf(key, true));
    return reached.some((key) => this.after.get(key)?.some((next) => this.leadsTo(next, to, true)));
  }

  private leadsTo(from: string, to: string, isDeclaredToo: boolean): boolean {
    return dependenciesFirst([from], (key) => this.waitsOf(key, isDeclaredToo)).includes(to);
  }

  private waitsOf(key: string, isDeclaredToo: boolean): string[] {
    return [...(this.lenders.get(key) ?? []), ...((isDeclaredToo && this.after.get(key)) || [])];
  }
}

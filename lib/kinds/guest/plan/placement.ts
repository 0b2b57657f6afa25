import type { PlannerInput } from "../../../engine/kind";
import type { Finding } from "../../../spec/diagnostic";
import type { ObservedVm } from "../observed";
import { resolved } from "../resolve";
import type { VmSpec } from "../spec";
import { tiedNode } from "./loans";
import { type Member, Spread } from "./spread";
import type { VmTypes } from "./task";

/** Spreads VMs over the nodes that they may be on: first within their fleet, then over all of the owner's. */
export class Placement {
  private readonly counts = new Map<string, number>();
  /** By fleet. */
  private readonly spreads = new Map<string | undefined, Spread>();

  constructor(private readonly input: PlannerInput<VmTypes>) {}

  count(spec: VmSpec, node: string): void {
    for (const key of new Set([countKey(node, spec.fleet), countKey(node)]))
      this.counts.set(key, (this.counts.get(key) ?? 0) + 1);
  }

  /** `spec` is resolved. `fallback` serves a VM that names no node. If none of its nodes is up, it has to wait. */
  choose(spec: VmSpec, fallback?: readonly string[]): string {
    const tie = tiedNode(spec);
    if (tie !== undefined) return tie;
    if (spec.spread) return this.spreadOf(spec).nodeOf(spec.key);
    const { nodes: online, suitableNodes, preferredNodes } = this.input.inventory;
    const preferred = preferredNodes?.get(spec.key)?.filter((node) => spec.nodes?.includes(node) ?? true);
    const unstated = suitableNodes?.get(spec.key) ?? fallback ?? online;
    const allowed = preferred?.length ? preferred : (spec.nodes ?? spec.placement.nodes ?? unstated);
    const load = (node: string): number => this.counts.get(countKey(node, spec.fleet)) ?? 0;
    const [best] = allowed.filter((node) => online.includes(node)).toSorted((a, b) => load(a) - load(b));
    return best ?? allowed[0] ?? "";
  }

  /** The platform would restart a container to bring it to a node that it prefers. As our own move, that shows in the plan, takes its turn and is waited for. */
  withOwnMove(spec: VmSpec, { isContainer, running, node }: ObservedVm): VmSpec {
    const preferred = this.input.inventory.preferredNodes?.get(spec.key) ?? [];
    const nodes = preferred.filter((each) => spec.nodes?.includes(each) ?? true);
    const isPulled = isContainer && running && spec.power !== "stopped" && !preferred.includes(node);
    return isPulled && !spec.spread && nodes.length > 0 ? { ...spec, nodes } : spec;
  }

  /** For a member that a Volume keeps on a node which has more than its share of the fleet. */
  crowding(spec: VmSpec): Finding | undefined {
    const other = spec.spread && this.spreadOf(spec).crowded.get(spec.key);
    if (!other) return undefined;
    const summary = `Despite \`spread\` it shares ${tiedNode(spec)} with "${other}", since its Volume is on that node's own storage.`;
    const fix = "Give it a Volume on another node, or on shared storage.";
    return { code: "volume-local", prop: "disks", summary, fix };
  }

  private spreadOf({ fleet, nodes }: VmSpec): Spread {
    const { cluster, inventory } = this.input;
    const known = this.spreads.get(fleet);
    if (known) return known;
    const members = cluster.resources.filter(
      (each): each is VmSpec => each.fleet === fleet && "spread" in each,
    );
    const spread = new Spread(
      members.map((each) => this.memberOf(each)),
      [...new Set(nodes)],
      inventory.nodes,
    );
    this.spreads.set(fleet, spread);
    return spread;
  }

  private memberOf(spec: VmSpec): Member {
    const { key, adopt, vmid, name = spec.defaultName } = spec;
    const { ours, blocked, referentsOf } = this.input;
    const tie = blocked.get(spec) ?? tiedNode(resolved(spec, referentsOf(spec)));
    if (tie !== undefined) return { key, node: tie, isFixed: true };
    const own = ours.get(spec);
    if (own || !adopt) return { key, node: own?.record.creatingOn ?? own?.node };
    const adopted = this.input.inventory.found.find((vm) =>
      vmid === undefined ? vm.name.toLowerCase() === name.toLowerCase() : vm.id === String(vmid),
    );
    return { key, node: adopted?.node };
  }
}

const countKey = (node: string, fleet = ""): string => `${node} ${fleet}`;

import type { PlannerInput } from "../../../engine/kind";
import type { VmSpec } from "../spec";
import { type Member, Spread } from "./spread";
import type { VmTypes } from "./task";

/** Spreads VMs over the nodes that they may be on: first within their fleet, then over all of the owner's. */
export class Placement {
  private readonly counts = new Map<string, number>();
  /** By fleet. */
  private readonly spreads = new Map<string | undefined, Spread>();

  constructor(private readonly input: Pick<PlannerInput<VmTypes>, "cluster" | "inventory" | "ours">) {}

  count(spec: VmSpec, node: string): void {
    for (const key of new Set([countKey(node, spec.fleet), countKey(node)]))
      this.counts.set(key, (this.counts.get(key) ?? 0) + 1);
  }

  /** `fallback` serves a VM that names no node. If none of its nodes is up, it has to wait. */
  choose(spec: VmSpec, fallback?: readonly string[]): string {
    if (spec.spread) return this.spreadOf(spec).nodeOf(spec.key);
    const { nodes: online, suitableNodes, preferredNodes } = this.input.inventory;
    const preferred = preferredNodes?.get(spec.key)?.filter((node) => spec.nodes?.includes(node) ?? true);
    const unstated = suitableNodes?.get(spec.key) ?? fallback ?? online;
    const allowed = preferred?.length ? preferred : (spec.nodes ?? spec.placement.nodes ?? unstated);
    const load = (node: string): number => this.counts.get(countKey(node, spec.fleet)) ?? 0;
    const [best] = allowed.filter((node) => online.includes(node)).toSorted((a, b) => load(a) - load(b));
    return best ?? allowed[0] ?? "";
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
    const own = this.input.ours.get(spec);
    if (own || !adopt) return { key, node: own?.record.creatingOn ?? own?.node };
    const adopted = this.input.inventory.found.find((vm) =>
      vmid === undefined ? vm.name.toLowerCase() === name.toLowerCase() : vm.id === String(vmid),
    );
    return { key, node: adopted?.node };
  }
}

const countKey = (node: string, fleet = ""): string => `${node} ${fleet}`;

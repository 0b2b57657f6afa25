import type { VmSpec } from "../spec";
import type { VmInventory } from "../observed";

/** Spreads VMs over the nodes that they may be on: first within their fleet, then over all of the owner's. */
export class Placement {
  private readonly counts = new Map<string, number>();

  constructor(private readonly inventory: Pick<VmInventory, "nodes" | "suitableNodes">) {}

  count(spec: VmSpec, node: string): void {
    for (const key of new Set([countKey(node, spec.fleet), countKey(node)]))
      this.counts.set(key, (this.counts.get(key) ?? 0) + 1);
  }

  /** `fallback` serves a VM that names no node. If none of its nodes is up, it has to wait. */
  choose(spec: VmSpec, fallback?: readonly string[]): string {
    const { nodes: online, suitableNodes } = this.inventory;
    const unstated = suitableNodes?.get(spec.key) ?? fallback ?? online;
    const allowed = spec.nodes ?? spec.placement.nodes ?? unstated;
    const load = (node: string): number => this.counts.get(countKey(node, spec.fleet)) ?? 0;
    const [best] = allowed.filter((node) => online.includes(node)).toSorted((a, b) => load(a) - load(b));
    return best ?? allowed[0] ?? "";
  }
}

const countKey = (node: string, fleet = ""): string => `${node} ${fleet}`;

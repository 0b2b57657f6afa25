import * as z from "zod";
import type { HaProps } from "../../../constructs/props/proxmox";
import type { VmSpec } from "../../kinds/guest/spec";
import { isObject } from "../../spec/declaration";
import { choose, fixed, integer, Mistake, refined, type Schema } from "../../spec/props/schema";
import { toList } from "../codec/property-string";
import { nodeName } from "../sections/props";

/** By node. HA runs a guest on one with the highest number, of those that are up. */
export type Priorities = Readonly<Record<string, number>>;

const NO_NODE = new Mistake({
  code: "prop-invalid",
  summary: "This names no node.",
  fix: "Name one, or remove it.",
});

/** Reads `proxmox.ha.nodes`. */
export const haNodes: Schema<HaProps["nodes"]> = refined(
  choose<Priorities>((value) =>
    isObject(value)
      ? z.record(z.string(), fixed(integer(0, 1000)))
      : z.array(nodeName).transform((names) => Object.fromEntries(names.map((name) => [name ?? "", 0]))),
  ),
  (priorities) => {
    const names = Object.keys(priorities);
    const wrong = names.find((name) => !nodeName.safeParse(name).success);
    if (wrong === undefined) return names.length > 0 ? priorities : NO_NODE;
    return new Mistake({
      code: "prop-invalid",
      summary: `${JSON.stringify(wrong)} is not the name of a node.`,
    });
  },
);

export function prioritiesOf({ proxmox }: VmSpec): Priorities | undefined {
  // Reading has turned a list into priorities.
  return proxmox?.ha ? (proxmox.ha.nodes as Priorities | undefined) : undefined;
}

/** From Proxmox's `pve1:2,pve2`. */
export function parsePriorities(text: string | undefined): Priorities {
  const entries = toList(text).map((each) => each.split(":"));
  return Object.fromEntries(entries.map(([node = "", rank = "0"]) => [node, Number(rank)]));
}

export function printPriorities(priorities: Priorities): string {
  const entries = Object.entries(priorities).map(([node, rank]) => (rank === 0 ? node : `${node}:${rank}`));
  return entries.toSorted().join();
}

/** The nodes that HA is content with. Unless `online` is given, all are taken to be up. */
export function bestNodes(priorities: Priorities, online?: readonly string[]): string[] {
  const up = Object.entries(priorities).filter(([node]) => online?.includes(node) ?? true);
  const highest = Math.max(...up.map(([, rank]) => rank));
  return up.filter(([, rank]) => rank === highest).map(([node]) => node);
}

export const isRanked = (priorities: Priorities): boolean => new Set(Object.values(priorities)).size > 1;

/** By key, for the guests that state `proxmox.ha.nodes`. Put anywhere else, one would be moved at once. */
export function preferredNodes(specs: readonly VmSpec[], online: readonly string[]): Map<string, string[]> {
  return new Map(
    specs.flatMap((spec) => {
      const priorities = prioritiesOf(spec);
      return priorities ? [[spec.key, bestNodes(priorities, online)]] : [];
    }),
  );
}

import type { Cluster } from "../model/cluster";
import { sidOf } from "../model/ha";
import type { HaRule } from "../model/state";
import { splitList } from "../schema/field";

export type RuleKind = "node" | "positive" | "negative";

export function kindOf({ options }: HaRule): RuleKind {
  if (options.affinity === undefined) return "node";
  return options.affinity === "positive" ? "positive" : "negative";
}

/** From `pve1:2,pve2`. */
export function prioritiesOf({ options }: HaRule): Map<string, number> {
  const entries = splitList(options.nodes ?? "").map((entry) => entry.split(":"));
  return new Map(entries.map(([node = "", priority = 0]) => [node, Number(priority)]));
}

const hasSeveralPriorities = (rule: HaRule): boolean => new Set(prioritiesOf(rule).values()).size > 1;

/** The enabled rules as they would be with `rule` saved. Only those near it are ever read. */
class Neighbourhood {
  constructor(
    readonly cluster: Cluster,
    private readonly rule: HaRule,
  ) {}

  /** The rules of one kind that name any of `vmids`. */
  touching(vmids: readonly number[], kind: RuleKind): HaRule[] {
    const saved = vmids
      .flatMap((vmid) => this.cluster.ha.rulesOf(vmid))
      .filter(({ id }) => id !== this.rule.id);
    const own = vmids.some((vmid) => this.rule.vmids.includes(vmid)) ? [this.rule] : [];
    return [...new Set([...saved, ...own])].filter((rule) => !rule.options.disable && kindOf(rule) === kind);
  }

  /** With all that positive rules tie to them, directly or not. */
  group(vmids: readonly number[]): number[] {
    const grown = [...new Set([...vmids, ...this.touching(vmids, "positive").flatMap((rule) => rule.vmids)])];
    return grown.length > vmids.length ? this.group(grown) : grown;
  }

  hasTooFewNodes(negative: HaRule): boolean {
    const pins = this.touching(negative.vmids, "node");
    const pinned = negative.vmids.filter((vmid) => pins.some(({ vmids }) => vmids.includes(vmid)));
    return new Set(pins.flatMap((pin) => [...prioritiesOf(pin).keys()])).size < pinned.length;
  }

  hasSeveralPins(positive: HaRule): boolean {
    return this.touching(this.group(positive.vmids), "node").length > 1;
  }

  contradicts(positive: HaRule, negative: HaRule): boolean {
    const group = this.group(positive.vmids);
    return negative.vmids.filter((vmid) => group.includes(vmid)).length > 1;
  }
}

type Finding = readonly [applies: boolean, complaint: string];

function nodeRuleFindings(near: Neighbourhood, rule: HaRule): Finding[] {
  const positives = near.touching(rule.vmids, "positive");
  const negatives = near.touching(rule.vmids, "negative");
  return [
    ...rule.vmids.map((vmid): Finding => [
      near.touching([vmid], "node").length > 1,
      `resource '${sidOf(near.cluster, vmid)}' is already used in another node affinity rule`,
    ]),
    [
      positives.length + negatives.length > 0 && hasSeveralPriorities(rule),
      "resources are in a resource affinity rule and cannot be in a node affinity rule with multiple priorities",
    ],
    [
      positives.some((positive) => near.hasSeveralPins(positive)),
      "at least one resource is in a positive resource affinity rule and there are other resources in at least one other node affinity rule already",
    ],
    [
      negatives.some((negative) => near.hasTooFewNodes(negative)),
      "at least one resource is in a negative resource affinity rule and this rule would restrict these to less nodes than available to the resources",
    ],
  ];
}

function resourceRuleFindings(near: Neighbourhood, rule: HaRule, nodeCount: number): Finding[] {
  const { vmids } = rule;
  const common: Finding[] = [
    [vmids.length < 2, "rule is ineffective as there are less than two resources"],
    [
      near.touching(vmids, "node").some(hasSeveralPriorities),
      "resources are in node affinity rules with multiple priorities",
    ],
  ];
  if (kindOf(rule) === "positive") {
    return [
      ...common,
      [
        near.touching(near.group(vmids), "negative").some((negative) => near.contradicts(rule, negative)),
        "rule shares two or more resources with a negative resource affinity rule",
      ],
      [near.hasSeveralPins(rule), "resources are in multiple node affinity rules"],
    ];
  }
  return [
    ...common,
    [vmids.length > nodeCount, "rule defines more resources than available nodes"],
    [
      near.touching(vmids, "positive").some((positive) => near.contradicts(positive, rule)),
      "rule shares two or more resources with a positive resource affinity rule",
    ],
    [
      near.hasTooFewNodes(rule),
      "two or more resources are restricted to less nodes than available to the resources",
    ],
  ];
}

/** Why `rule` cannot hold beside the others. A disabled rule is never wrong. */
export function complaintsAbout(cluster: Cluster, rule: HaRule): string[] {
  if (rule.options.disable) return [];
  const near = new Neighbourhood(cluster, rule);
  const findings =
    kindOf(rule) === "node"
      ? nodeRuleFindings(near, rule)
      : resourceRuleFindings(near, rule, cluster.nodes.size);
  return findings.filter(([applies]) => applies).map(([, complaint]) => complaint);
}

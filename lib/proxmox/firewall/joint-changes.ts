import type { ResourcePlan } from "../../engine/plan";
import { isRuleKey } from "../../kinds/firewall/spec";
import { isGuestKind } from "../../kinds/guest/words";
import type { ClusterSpec } from "../../spec/cluster";
import { type Diagnostic, warning } from "../../spec/diagnostic";
import { matchingChanges } from "./plans";
import { mayMean, mentionsOf } from "./rule";

const OBJECTS = new Set(["alias", "ip-set", "security-group"]);

const isEdited = (plan: ResourcePlan): boolean =>
  plan.action !== "create" && matchingChanges(plan).length > 0;

/** Each list is changed safely, but no two can be changed at the same moment. This finds those that meet in a verdict. */
export class JointChanges {
  private readonly edited: readonly ResourcePlan[];
  private readonly references: ReadonlyMap<string, readonly string[]>;

  constructor({ resources }: ClusterSpec, all: readonly ResourcePlan[]) {
    this.edited = all.filter((plan) => OBJECTS.has(plan.kind) && isEdited(plan));
    const holders = resources.filter(({ kind }) => OBJECTS.has(kind) || isGuestKind(kind));
    this.references = new Map(holders.map(({ key, references = [] }) => [key, references]));
  }

  warningsFor(plan: ResourcePlan): Diagnostic[] {
    if (this.edited.length === 0 || !isEdited(plan)) return [];
    const used = this.usedBy(plan.key);
    const formerlyUsed = matchingChanges(plan).flatMap(({ key, before = "" }) =>
      isRuleKey(key) ? before.split("\n").flatMap(mentionsOf) : [],
    );
    const circles = isGuestKind(plan.kind) ? [] : [...this.references.keys()].map((key) => this.usedBy(key));
    // Of two that a third one uses, only one warns.
    const isBeside = ({ key }: ResourcePlan): boolean =>
      key > plan.key &&
      !this.usedBy(key).has(plan.key) &&
      circles.some((circle) => circle.has(key) && circle.has(plan.key));
    const others = this.edited.filter(
      (other) =>
        used.has(other.key) ||
        formerlyUsed.some((each) => mayMean(each, other.kind, other.id)) ||
        isBeside(other),
    );
    if (others.length === 0) return [];
    const names = others.map(({ key }) => `"${key}"`).join(", ");
    const summary = `It changes in the same run as ${names}, and a packet can meet both. In between, one is old and the other new, which may let through what neither state would.`;
    const fix = "If that matters, make the change that closes in an apply of its own first.";
    return [warning({ code: "firewall-joint-change", summary, fix })];
  }

  /** Also through a group or a set. */
  private usedBy(key: string): Set<string> {
    const used = new Set(this.references.get(key));
    for (const each of used) for (const further of this.references.get(each) ?? []) used.add(further);
    return used;
  }
}

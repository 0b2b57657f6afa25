import { isGuestSpec, type VmSpec } from "../../kinds/guest/spec";
import type { SettingsSpec } from "../../kinds/settings/model";
import type { ResourceSpec } from "../../spec/cluster";
import { type ClusterDeclaration, valueAt } from "../../spec/declaration";
import { type Diagnostic, reportTo } from "../../spec/diagnostic";
import { textDigest } from "../../spec/digest";
import { groupBy } from "../../spec/group";
import type { Parsed } from "../../spec/parse-cluster";
import { isToken } from "../../spec/token";
import { bestNodes, isRanked, printPriorities, prioritiesOf } from "./nodes";

/* No construct declares an HA rule. A guest's `proxmox.ha.nodes` implies one, and so does a fleet's `spread`. */

export interface RuleProps {
  /** Unset for a rule that keeps its guests apart. */
  readonly nodes?: string;
  readonly strict?: boolean;
}

export type RuleSpec = SettingsSpec<RuleProps>;

export const nodeRuleKey = (guest: string): string => `${guest}/ha-nodes`;
export const spreadRuleKey = (fleet: string): string => `${fleet}/ha-spread`;

export function impliedRules(
  declaration: ClusterDeclaration,
  earlier: readonly ResourceSpec[],
): Parsed<Parsed<RuleSpec>[]> {
  const guests = earlier.filter((spec): spec is VmSpec => isGuestSpec(spec) && "source" in spec);
  const inHa = guests.filter(({ proxmox }) => proxmox?.ha);
  const stated = valueAt(declaration.props, ["owner"]);
  const owner = typeof stated === "string" ? stated : declaration.defaultOwner;
  const ruleOf = (key: string, path: string, members: readonly VmSpec[], props: RuleProps): RuleSpec => {
    const references = members.map((member) => member.key);
    // Rules are named across the cluster, where another owner may have the same key.
    const defaultName = `slotwise-${key.replace(/[^\w-]+/g, "-").slice(-48)}-${textDigest(`${owner}/${key}`, 6)}`;
    const fleet = members[0]?.fleet;
    return { kind: "ha-rule", key, path, fleet, defaultName, references, after: references, props };
  };

  const nodeRules = inHa.flatMap((guest) => {
    const priorities = prioritiesOf(guest);
    if (!priorities) return [];
    const { key, formerly, path, proxmox } = guest;
    const props = { nodes: printPriorities(priorities), strict: proxmox?.ha && proxmox.ha.strict };
    return { ...ruleOf(nodeRuleKey(key), path, [guest], props), formerly: formerly && nodeRuleKey(formerly) };
  });
  const fleets = groupBy(
    inHa.filter(({ spread }) => spread),
    ({ fleet = "" }) => fleet,
  );
  const spreadRules = [...fleets].flatMap(([fleet, members]) => {
    const { path = declaration.path } = declaration.fleets.find(({ key }) => key === fleet) ?? {};
    // Proxmox refuses a rule of one guest, and one that its nodes cannot meet.
    const isMet = members.length > 1 && members.length <= new Set(members[0].nodes).size;
    return isMet ? ruleOf(spreadRuleKey(fleet), path, members, {}) : [];
  });
  return {
    spec: [...nodeRules, ...spreadRules].map((spec) => ({ spec, diagnostics: [] })),
    diagnostics: inHa.flatMap(contradictions),
  };
}

/** Where HA and slotwise would move a guest to and fro, or Proxmox would refuse the rule. */
function contradictions(guest: VmSpec): Diagnostic[] {
  const diagnostics: Diagnostic[] = [];
  const report = (prop: string, summary: string, fix: string): Diagnostic[] => {
    reportTo(diagnostics, guest.path)(`proxmox.ha.${prop}`, { code: "prop-invalid", summary, fix });
    return diagnostics;
  };
  const { nodes, spread, proxmox } = guest;
  const ha = proxmox?.ha || {};
  const priorities = prioritiesOf(guest);
  if (!priorities)
    return "strict" in ha && !("nodes" in ha)
      ? report("strict", "It says how `nodes` holds, but none are stated.", "State them, or remove it.")
      : [];
  if (ha.group !== undefined)
    return report("nodes", "`group` is for Proxmox VE 8, and `nodes` for 9.", "Remove one of them.");
  if (spread && isRanked(priorities))
    return report(
      "nodes",
      "Proxmox cannot keep guests apart that prefer some nodes to others.",
      "Give a plain list, or remove `spread`.",
    );

  const best = bestNodes(priorities);
  const outside = nodes?.find((node) => !best.includes(node));
  if (outside === undefined || [...best, ...(nodes ?? [])].some(isToken)) return [];
  if (!spread && best.every((node) => nodes?.includes(node))) return [];
  const summary = `HA would move it from ${outside} to ${best.join(" or ")}, and the next apply would move it again.`;
  return report(
    "nodes",
    summary,
    `Let it and ${spread ? "the fleet's `nodes`" : "`node`"} name the same nodes.`,
  );
}

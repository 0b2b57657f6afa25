import type { Search } from "../../engine/driver";
import { isChanged, type ResourcePlan } from "../../engine/plan";
import { applyChanges } from "../../kinds/guest/diff";
import type { Values } from "../../kinds/guest/record";
import { SettingsDriver } from "../../kinds/settings/driver";
import type { ObservedSettings, SettingsStep } from "../../kinds/settings/model";
import type { Diagnostic } from "../../spec/diagnostic";
import { type Params, ProxmoxError } from "../client";
import { parseBoolean, toList } from "../codec/property-string";
import type { ProxmoxConnection } from "../connection";
import { checkEach, missingNode } from "../sections/checks";
import type { Problem } from "../vm/check/checked-vm";
import { grant } from "../vm/check/privileges";
import type { RuleProps, RuleSpec } from "./implied";
import type { RuleInventory } from "./kind";
import { isRanked, parsePriorities } from "./nodes";

const NOT_IMPLEMENTED = 501;

const typeOf = ({ fields }: { readonly fields: Values }): Params => ({
  type: fields.nodes === undefined ? "resource-affinity" : "node-affinity",
});

export class HaRuleDriver extends SettingsDriver<RuleProps> {
  constructor(link: ProxmoxConnection) {
    const { haRules: file } = link;
    let observed: readonly ObservedSettings[] = [];
    super("HA rule", {
      list: async () => (observed = await file.list()),
      read: (id) => file.read(id),
      create: (write) => file.create(write, typeOf(write)),
      update: (live, write) => file.update(live, write, typeOf(write)),
      remove: file.remove,
      release: (live) => {
        const { comment } = live.fields;
        return file.edit(live, { ...typeOf(live), ...(comment ? { comment } : { delete: "comment" }) });
      },
      check: (plans) => check(link, plans, observed),
      draft: ({ id }) => ({
        props: {},
        remarks: [
          `The HA rule "${id}" has no construct: state \`proxmox.ha.nodes\` or a fleet's \`spread\`.`,
        ],
        warnings: [],
      }),
    });
  }

  override async observe(search: Search<RuleSpec>): Promise<RuleInventory> {
    try {
      return await super.observe(search);
    } catch (cause) {
      if (!(cause instanceof ProxmoxError) || cause.status !== NOT_IMPLEMENTED) throw cause;
      return { found: [], unreadable: [], diagnostics: [], lacksRules: true };
    }
  }
}

function check(
  link: ProxmoxConnection,
  plans: readonly ResourcePlan<SettingsStep>[],
  observed: readonly ObservedSettings[],
): Promise<Diagnostic[]> {
  const changing = new Set(plans.filter(isChanged).map(({ id }) => id));
  const others = observed.filter(({ id, fields }) => !changing.has(id) && !parseBoolean(fields.disable));
  return checkEach<RuleProps>(link, plans, (plan, spec) => ({
    grants: [grant("/", "Sys.Console")],
    problems: () => {
      if (!spec) return [];
      const before = observed.find(({ id }) => id === plan.id)?.fields ?? {};
      const rule = applyChanges(
        before,
        plan.steps.filter((step) => step.type === "set"),
      );
      const prop = rule.nodes === undefined ? "spread" : "proxmox.ha.nodes";
      return [
        ...Object.keys(parsePriorities(rule.nodes)).map((node) => missingNode(link, node, prop)),
        ...others.map(({ id, fields }): Problem => {
          const why = conflict(rule, fields);
          const summary = `Proxmox would refuse its HA rule beside the rule "${id}", which ${why}.`;
          return why
            ? { code: "ha-rule", prop, summary, fix: `Change or delete that rule, or remove \`${prop}\`.` }
            : undefined;
        }),
      ];
    },
  }));
}

/** Why Proxmox does not take one rule beside another. */
function conflict(ours: Values, theirs: Values): string | false {
  const shared = toList(ours.resources).filter((sid) => toList(theirs.resources).includes(sid));
  const [sid] = shared;
  if (sid === undefined) return false;
  if (ours.nodes !== undefined) {
    if (theirs.nodes !== undefined) return `already says where ${sid} runs`;
    return (
      isRanked(parsePriorities(ours.nodes)) && `ties ${sid} to other guests, and so allows no priorities`
    );
  }
  if (theirs.nodes === undefined)
    return theirs.affinity === "positive" && shared.length > 1 && `keeps ${shared.join(" and ")} together`;
  const priorities = parsePriorities(theirs.nodes);
  if (isRanked(priorities)) return `ranks the nodes of ${sid}`;
  return Object.keys(priorities).length < shared.length && `gives ${shared.join(" and ")} too few nodes`;
}

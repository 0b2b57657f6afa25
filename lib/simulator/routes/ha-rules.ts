import { ApiError, fail, ParameterError, withContext } from "../errors";
import { complaintsAbout, kindOf, prioritiesOf } from "../ha/rule-checks";
import type { Call } from "../model/call";
import { sidOf } from "../model/ha";
import type { Config, HaRule } from "../model/state";
import { mapValues, omit } from "../records";
import { flag, listOf, oneOf, required, text, textUpTo, type Shape } from "../schema/field";
import * as formats from "../schema/formats";
import { haNodeList, sortedNodes } from "./ha-groups";
import { assertFileUnchanged, route, type Route } from "./route";
import { checkDeletions } from "./sections";

const OPTIONS: Shape = {
  comment: textUpTo(4096),
  disable: flag,
  nodes: haNodeList,
  strict: flag,
  affinity: oneOf("positive negative"),
};
const resources = listOf(
  formats.pattern(/^[a-z]+:\S+$/, () => "value does not look like a valid ha resource id"),
);
const type = oneOf("node-affinity resource-affinity");
const rule = required(formats.configId);

/** The options that only one type has. The first of them is required. */
const OWN_OPTIONS = { "node-affinity": ["nodes", "strict"], "resource-affinity": ["affinity"] } as const;

const typeOf = (saved: HaRule): keyof typeof OWN_OPTIONS =>
  kindOf(saved) === "node" ? "node-affinity" : "resource-affinity";

/** The schema depends on `type`, so without it no type's own option is known. */
function checkOptionsOfType({ params }: Call, isNew: boolean): void {
  const missing = "property is missing and it is not optional";
  const errors: Config = params.get("type") ? {} : { type: missing };
  for (const [name, own] of Object.entries(OWN_OPTIONS)) {
    if (name !== params.get("type")) {
      for (const key of own.filter((option) => params.get(option) !== undefined))
        errors[key] = "property is not defined in schema and the schema does not allow additional properties";
    } else if (isNew && params.get(own[0]) === undefined) errors[`oneOf[${name}].${own[0]}`] = missing;
  }
  if (Object.keys(errors).length > 0) throw new ParameterError(errors);
}

function describe({ cluster }: Call, saved: HaRule, index: number): object {
  const complaints = complaintsAbout(cluster, saved);
  return {
    ...mapValues(saved.options, (value, key) => (OPTIONS[key] === flag ? Number(value) : value)),
    rule: saved.id,
    type: typeOf(saved),
    resources: saved.vmids
      .map((vmid) => sidOf(cluster, vmid))
      .toSorted()
      .join(","),
    order: index + 1,
    digest: cluster.ha.rulesDigest.toString(),
    errors: complaints.length > 0 ? { resources: complaints } : undefined,
  };
}

function listRules(call: Call): object[] {
  const { cluster, params } = call;
  const names = ({ vmids }: HaRule): boolean =>
    vmids.some((vmid) => params.selects("resource", sidOf(cluster, vmid)));
  return [...cluster.ha.rules.values()].flatMap((saved, index) =>
    params.selects("type", typeOf(saved)) && names(saved) ? [describe(call, saved, index)] : [],
  );
}

function readRule(call: Call): object {
  const { rules } = call.cluster.ha;
  const id = call.params.text("rule");
  return describe(call, rules.get(id) ?? fail(`no such ha rule '${id}'`), [...rules.keys()].indexOf(id));
}

function vmidsOf({ cluster, params }: Call): number[] {
  const sids = [...new Set(params.list("resources"))].toSorted();
  const vmidOf = (sid: string): number => Number(sid.replace(/.*:/, ""));
  const unmanaged = sids.filter(
    (sid) => !cluster.ha.resources.has(vmidOf(sid)) || sid !== sidOf(cluster, vmidOf(sid)),
  );
  if (sids.length === 0) fail("no resources were specified");
  if (unmanaged.length > 0) fail(`cannot use unmanaged resource(s) ${unmanaged.join(", ")}.`);
  return sids.map(vmidOf);
}

/** Only this rule has to be sound. Others may have been left in conflict. */
function save(call: Call, id: string, old?: HaRule): void {
  const { cluster, params } = call;
  const vmids = old && params.get("resources") === undefined ? old.vmids : vmidsOf(call);
  const sent = omit(params.pick(OPTIONS), (key) => key === "disable" && !params.flag(key));
  if (sent.nodes !== undefined) sent.nodes = sortedNodes(sent.nodes) || fail("no nodes were specified");
  const kept = omit(old?.options ?? {}, (key) => params.list("delete").includes(key));
  const wanted: HaRule = { id, vmids, options: { ...kept, ...sent } };

  const unknown = [...prioritiesOf(wanted).keys()].filter((node) => !cluster.nodes.has(node));
  if (unknown.length > 0) fail(`cannot use non-existent node(s) ${unknown.join(", ")}.`);
  const complaints = complaintsAbout(cluster, wanted);
  if (complaints.length > 0) fail(`400 Rule '${id}' is invalid.\nresources: ${complaints.join(", ")}`);
  cluster.ha.setRule(wanted);
}

function createRule(call: Call): void {
  const id = call.params.text("rule");
  checkOptionsOfType(call, true);
  withContext("create ha rule failed: ", () => {
    if (call.cluster.ha.rules.has(id)) fail(`HA rule '${id}' already defined`);
    save(call, id);
  });
}

function updateRule(call: Call): void {
  const { cluster, params } = call;
  const id = params.text("rule");
  checkOptionsOfType(call, false);
  withContext("update HA rules failed: ", () => {
    assertFileUnchanged(call, cluster.ha.rulesDigest.toString());
    const old = cluster.ha.rules.get(id) ?? fail(`HA rule '${id}' does not exist`);
    if (typeOf(old) !== params.get("type")) fail("unexpected property 'type'");
    const [needed, ...optional] = OWN_OPTIONS[typeOf(old)];
    // `disable=0` counts as not sent.
    const sent = Object.keys(params.pick(OPTIONS)).filter((key) => key !== "disable" || params.flag(key));
    checkDeletions(params.list("delete"), {
      needed: ["resources", needed],
      optional: ["comment", "disable", ...optional],
      sent,
    });
    save(call, id, old);
  });
}

/** Rules came with version 9. */
function ruleRoute(signature: string, params: Shape, handle: Route["handle"]): Route {
  return route(signature, params, (call) => {
    if (call.cluster.release === 8) throw new ApiError(501, `Method '${signature}' not implemented`);
    call.caller.needs("/", signature.startsWith("GET") ? "Sys.Audit" : "Sys.Console");
    return handle(call);
  });
}

export const haRuleRoutes: readonly Route[] = [
  ruleRoute("GET /cluster/ha/rules", { type, resource: text }, listRules),
  ruleRoute("POST /cluster/ha/rules", { ...OPTIONS, rule, type, resources: required(resources) }, createRule),
  ruleRoute("GET /cluster/ha/rules/{rule}", { rule }, readRule),
  ruleRoute(
    "PUT /cluster/ha/rules/{rule}",
    { ...OPTIONS, rule, type, resources, delete: listOf(formats.configId), digest: textUpTo(64) },
    updateRule,
  ),
  ruleRoute("DELETE /cluster/ha/rules/{rule}", { rule }, ({ cluster, params }) =>
    cluster.ha.removeRule(params.text("rule")),
  ),
];

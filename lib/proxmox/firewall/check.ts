import type { ResourcePlan } from "../../engine/plan";
import { familyOf } from "../../kinds/firewall/addresses";
import { icmpFamilyOf } from "../../kinds/firewall/traffic";
import type { Values } from "../../kinds/guest/record";
import type { Change } from "../../kinds/guest/step";
import { isGuestKind } from "../../kinds/guest/words";
import { type Diagnostic, error, type Finding } from "../../spec/diagnostic";
import { suggest } from "../../spec/wording";
import { apiPath, type ProxmoxClient } from "../client";
import { unlessRefused } from "../cluster/failures";
import { Memo } from "../cluster/memo";
import type { ProxmoxConnection } from "../connection";
import { grant, Permissions } from "../vm/check/privileges";
import { ADDRESS, EXCLUDED, INCLUDED } from "./entries";
import { firewallPath } from "./guest-reader";
import { JointChanges } from "./joint-changes";
import { firewallChanges, matchingChanges, planOf } from "./plans";
import { DATACENTER, readList } from "./replies";
import { mayMean, type Mention, mentionOf, mentionsOf, parseRule, rowOf } from "./rule";
import { RULE } from "./rule-fields";

const NOUNS = { alias: "alias", "ip-set": "IP set", "security-group": "security group" };

/** What the cluster shows to be wrong with the rules of these plans, which are of guests or of the datacenter's objects. */
export function checkRules(
  connection: ProxmoxConnection,
  plans: readonly ResourcePlan[],
  all: readonly ResourcePlan[],
): Promise<Diagnostic[]> {
  const checker = new RuleChecker(connection, all);
  return atPaths(connection, plans, (plan) => checker.check(plan));
}

export async function checkObjects(
  connection: ProxmoxConnection,
  plans: readonly ResourcePlan[],
  all: readonly ResourcePlan[],
): Promise<Diagnostic[]> {
  const { client } = connection;
  const permissions = new Permissions(connection);
  const needs = client.isRootLogin ? [] : ["Sys.Modify", "Sys.Audit"];
  const lacking = await Promise.all(needs.map((privilege) => permissions.lacks(grant("/", privilege))));
  const guardingNodes = plans.some(({ action }) => action !== "destroy") ? await nodeGuards(client) : [];
  const checker = new RuleChecker(connection, all);
  return atPaths(connection, plans, async (plan) => [
    ...[...lacking, lockOut(plan, guardingNodes)].flatMap((finding) => (finding ? error(finding) : [])),
    ...(await checker.check(plan)),
  ]);
}

async function atPaths(
  { spec }: ProxmoxConnection,
  plans: readonly ResourcePlan[],
  check: (plan: ResourcePlan) => Promise<Diagnostic[]>,
): Promise<Diagnostic[]> {
  const paths = new Map(spec.resources.map(({ key, path }) => [key, path]));
  const found = plans.map(async (plan) =>
    (await check(plan)).map((each) => ({ ...each, path: paths.get(plan.key) ?? `${spec.path}/${plan.key}` })),
  );
  return (await Promise.all(found)).flat();
}

/** All that the datacenter's rules and Proxmox's own two sets name, also through a group or a set. */
async function nodeGuards(client: ProxmoxClient): Promise<Mention[]> {
  // Proxmox refuses to list a set or group that does not exist.
  const list = async (path: string): Promise<Values[]> =>
    (await readList(client, DATACENTER + path).catch(unlessRefused)) ?? [];
  const namedAt = async (path: string): Promise<Mention[]> =>
    (await list(path)).flatMap((row) => (row.cidr ? mentionOf(row.cidr) : mentionsOf(rowOf(row).text)));
  const below = async (folder: string, names: readonly string[]): Promise<Mention[]> =>
    (await Promise.all([...new Set(names)].map((name) => namedAt(folder + apiPath`/${name}`)))).flat();
  const namesOf = (mentions: readonly Mention[], wanted: string): string[] =>
    mentions.flatMap(({ kind, name }) => (kind === wanted ? name : []));
  const direct = await namedAt("/rules");
  const byRules = [...direct, ...(await below("/groups", namesOf(direct, "security-group")))];
  return [...byRules, ...(await below("/ipset", ["management", "blacklist", ...namesOf(byRules, "ip-set")]))];
}

/** Proxmox gives three names a meaning of its own, and the datacenter's rules guard the nodes. */
function lockOut(plan: ResourcePlan, guardingNodes: readonly Mention[]): Finding | undefined {
  const { kind, id, action } = plan;
  const changes = matchingChanges(plan);
  const isDestroyed = action === "destroy";
  const widens = ({ before, after }: Change): boolean =>
    after === INCLUDED || (!after && before === EXCLUDED);
  const hazard = (summary: string): Finding => ({
    code: "node-access",
    summary: `${summary}, so this change could lock you out of the nodes.`,
    fix: "Make sure that your own address keeps its access.",
  });
  if (kind === "alias" && id === "local_network" && (isDestroyed || changes.length > 0))
    return hazard('The alias "local_network" tells Proxmox which network may reach the nodes');
  if (kind === "ip-set" && id === "management")
    return isDestroyed || !changes.every(widens)
      ? hazard('The IP set "management" lists who may reach the nodes')
      : undefined;
  if (kind === "ip-set" && id === "blacklist")
    return changes.some(widens)
      ? hazard('Proxmox drops all that comes from the IP set "blacklist"')
      : undefined;
  const isNamed = changes.length > 0 && guardingNodes.some((each) => mayMean(each, kind, id));
  return isNamed ? hazard("The firewall of the nodes rests on it") : undefined;
}

class RuleChecker {
  private readonly lists = new Memo<Values[] | undefined>();
  private readonly joint: JointChanges;

  constructor(
    private readonly connection: ProxmoxConnection,
    private readonly all: readonly ResourcePlan[],
  ) {
    this.joint = new JointChanges(connection.spec, all);
  }

  async check(plan: ResourcePlan): Promise<Diagnostic[]> {
    const written = firewallChanges(plan).map(async ({ key, prop, after }): Promise<Diagnostic[]> => {
      if (after === undefined) return [];
      const isRule = key.startsWith(RULE);
      const mentions = isRule
        ? mentionsOf(after)
        : mentionOf(key.startsWith(ADDRESS) ? key.slice(ADDRESS.length) : "");
      const found = await Promise.all([
        ...mentions.map((mention) => this.missing(mention, plan)),
        ...(isRule ? [this.unknownMacro(parseRule(after)), this.mixedFamilies(parseRule(after))] : []),
      ]);
      return found.flatMap((finding) => (finding ? error({ ...finding, prop }) : []));
    });
    return [...(await Promise.all(written)).flat(), ...this.joint.warningsFor(plan)];
  }

  /** Undefined where the login may not ask. Then Proxmox has the last word. */
  private list(path: string): Promise<Values[] | undefined> {
    return this.lists.get(path, () => readList(this.connection.client, path).catch(unlessRefused));
  }

  /** Proxmox takes a rule that names a missing group, and skips it. */
  private async missing(mention: Mention, plan: ResourcePlan): Promise<Finding | undefined> {
    const { kind, name, scope } = mention;
    const planned = mayMean(mention, kind, name) ? planOf(this.all, kind, name) : undefined;
    const { references = [] } = this.connection.spec.resources.find(({ key }) => key === plan.key) ?? {};
    if (planned && references.includes(planned.key)) return undefined;
    const code = "reference-missing";
    const what = `${NOUNS[kind]} "${name}"`;
    if (planned?.action === "destroy")
      return {
        code,
        summary: `It names the ${what}, which this run removes.`,
        fix: "Keep that in the stack.",
      };
    if (planned?.action === "create")
      return {
        code,
        summary: `The ${what} is yet to be made.`,
        fix: "Pass its construct, so that it is made first.",
      };
    const known = scope === "sdn" ? undefined : await this.namesOf(mention, plan);
    if (!known || known.includes(name)) return undefined;
    return { code, summary: `There is no ${what}.`, fix: suggest(name, known) };
  }

  private async namesOf({ kind, scope }: Mention, plan: ResourcePlan): Promise<string[] | undefined> {
    if (kind === "security-group")
      return (await this.list(`${DATACENTER}/groups`))?.map(({ group = "" }) => group);
    // A guest may also name its own, and a new clone those of its template.
    const { id = "", node = "", action } = plan;
    const isGuest = isGuestKind(plan.kind);
    if (isGuest && action === "create" && scope === "guest") return undefined;
    const root = isGuest ? firewallPath({ id, node, isContainer: plan.kind === "container" }) : DATACENTER;
    return (await this.list(`${root}/refs`))
      ?.filter((row) => row.type === kind.replace("-", "") && (scope ?? row.scope) === row.scope)
      .map(({ name = "" }) => name.toLowerCase());
  }

  private async unknownMacro({ macro }: Values): Promise<Finding | undefined> {
    if (macro === undefined) return undefined;
    const known = (await this.list(`${DATACENTER}/macros`))?.map((row) => row.macro ?? "");
    if (!known || known.some((each) => each.toLowerCase() === macro)) return undefined;
    return { code: "rule-invalid", summary: `Proxmox has no macro "${macro}".`, fix: suggest(macro, known) };
  }

  private async mixedFamilies({ proto, source, dest }: Values): Promise<Finding | undefined> {
    const ends = await Promise.all([source, dest].map((end) => this.familyOf(end ?? "")));
    const families = new Set([icmpFamilyOf(proto), ...ends]);
    const summary = "With its alias, the rule mixes IPv4 and IPv6.";
    return families.has(4) && families.has(6)
      ? { code: "rule-invalid", summary, fix: "Write a rule for each." }
      : undefined;
  }

  private async familyOf(end: string): Promise<number | undefined> {
    const [mention] = mentionOf(end);
    if (!mention || !mayMean(mention, "alias", mention.name)) return familyOf(end);
    const plan = planOf(this.all, "alias", mention.name);
    const planned = plan && firewallChanges(plan).find(({ key }) => key === "address")?.after;
    const aliases = planned ? [] : await this.list(`${DATACENTER}/aliases`);
    return familyOf(planned ?? aliases?.find(({ name }) => name?.toLowerCase() === mention.name)?.cidr ?? "");
  }
}

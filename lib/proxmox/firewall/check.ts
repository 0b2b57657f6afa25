import type { ResourcePlan } from "../../engine/plan";
import { familyOf } from "../../kinds/firewall/addresses";
import { icmpFamilyOf } from "../../kinds/firewall/traffic";
import type { Values } from "../../kinds/guest/record";
import { isGuestKind } from "../../kinds/guest/words";
import { type Diagnostic, error, type Finding } from "../../spec/diagnostic";
import { suggest } from "../../spec/wording";
import { unlessRefused } from "../cluster/failures";
import { Memo } from "../../spec/memo";
import type { ProxmoxConnection } from "../connection";
import { grant, Permissions } from "../vm/check/privileges";
import { ADDRESS } from "./entries";
import { firewallPath } from "./guest-reader";
import { Holders } from "./holders";
import { editedObjects, jointChanges, unguardedNics } from "./joint-changes";
import { lockOut } from "./node-access";
import { firewallChanges, matchingChanges, planOf } from "./plans";
import { DATACENTER, readList } from "./replies";
import { mayMean, type Mention, mentionOf, mentionsOf, parseRule } from "./rule";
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
  const search = new Holders(connection);
  const isMatching = plans.some((plan) => matchingChanges(plan).length > 0);
  const holders = (isMatching ? await search.ofCluster().catch(unlessRefused) : undefined) ?? [];
  const checker = new RuleChecker(connection, all);
  const own = await atPaths(connection, plans, async (plan) => [
    ...[...lacking, lockOut(plan, holders)].flatMap((finding) => (finding ? error(finding) : [])),
    ...(await checker.check(plan)),
  ]);
  // This is about the whole run, so only one of the three kinds looks.
  const [first] = editedObjects(all);
  if (!first || !plans.includes(first)) return own;
  const joint = jointChanges(connection.spec, all, [...holders, ...(await search.ofGuests(false))]);
  const ofJoint = [...joint].map(([plan, finding]) => error({ ...finding, path: pathOf(connection, plan) }));
  return [...own, ...ofJoint];
}

const pathOf = ({ spec }: ProxmoxConnection, { key }: ResourcePlan): string =>
  spec.resources.find((each) => each.key === key)?.path ?? `${spec.path}/${key}`;

async function atPaths(
  connection: ProxmoxConnection,
  plans: readonly ResourcePlan[],
  check: (plan: ResourcePlan) => Promise<Diagnostic[]>,
): Promise<Diagnostic[]> {
  const found = plans.map(async (plan) =>
    (await check(plan)).map((each) => ({ ...each, path: pathOf(connection, plan) })),
  );
  return (await Promise.all(found)).flat();
}

class RuleChecker {
  private readonly lists = new Memo<Values[] | undefined>();

  constructor(
    private readonly connection: ProxmoxConnection,
    private readonly all: readonly ResourcePlan[],
  ) {}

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
    return [...(await Promise.all(written)).flat(), ...unguardedNics(plan).map((each) => error(each))];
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

import type { ResourcePlan } from "../../engine/plan";
import type { SettingsSpec, SettingsStep } from "../../kinds/settings/model";
import { type Diagnostic, error, type Finding } from "../../spec/diagnostic";
import { isRefusal } from "../cluster/failures";
import type { ProxmoxConnection } from "../connection";
import { type Problem, useOneOf } from "../vm/check/checked-vm";
import { type Grant, Permissions } from "../vm/check/privileges";

/** What one plan needs, and what is wrong with it. A finding without a severity is an error. */
export interface Verdict {
  readonly grants: readonly Grant[];

  readonly problems?: () => Problem[] | Promise<Problem[]>;
}

/** Judges each plan of one kind. `spec` is unset for one that is destroyed. */
export async function checkEach<Props>(
  link: ProxmoxConnection,
  plans: readonly ResourcePlan<SettingsStep>[],
  judge: (plan: ResourcePlan<SettingsStep>, spec: SettingsSpec<Props> | undefined) => Verdict,
): Promise<Diagnostic[]> {
  const permissions = new Permissions(link);
  const specs = new Map(link.spec.resources.map((spec) => [spec.key, spec]));
  const found = plans.map(async (plan) => {
    // A key has one kind, so this is a spec of the plan's.
    const spec = specs.get(plan.key) as SettingsSpec<Props> | undefined;
    const { grants, problems } = judge(plan, plan.action === "destroy" ? undefined : spec);
    const lacking = link.client.isRootLogin
      ? []
      : await Promise.all(grants.map((each) => permissions.lacks(each)));
    const all = [...lacking, ...(await ask(lacking.some(Boolean), problems))];
    const path = spec?.path ?? `${link.spec.path}/${plan.key}`;
    return all.filter((each) => each !== undefined).map((each) => error({ ...each, path }));
  });
  return (await Promise.all(found)).flat();
}

/** A login that lacks a privilege may not be let to ask either, and is better told which one. */
async function ask(isLacking: boolean, problems: Verdict["problems"]): Promise<Problem[]> {
  try {
    return (await problems?.()) ?? [];
  } catch (cause) {
    if (!isLacking || !isRefusal(cause)) throw cause;
    return [];
  }
}

export function missingNode({ catalog }: ProxmoxConnection, node: string, prop: string): Finding | undefined {
  const { nodes } = catalog.listing;
  if (nodes.includes(node)) return undefined;
  return { code: "node-missing", prop, summary: `The cluster has no node "${node}".`, fix: useOneOf(nodes) };
}

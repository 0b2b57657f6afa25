import type { ResourceSpec } from "../spec/cluster";
import { type Diagnostic, error, warning } from "../spec/diagnostic";
import type { Referent } from "./gate/erasure";
import type { Whereabouts } from "./ownership";
import type { PlanOptions, ResourcePlan } from "./plan";
import { selects } from "./select";

/** What is known so far of each declared resource, for those that name it. */
export class Referents {
  private readonly byKey = new Map<string, Referent>();

  constructor(private readonly options: PlanOptions) {}

  found(spec: ResourceSpec, where: Whereabouts): void {
    const live = where.state === "ours" ? where.live : undefined;
    this.byKey.set(spec.key, { spec, live, id: live?.id });
  }

  planned(spec: ResourceSpec, plan: ResourcePlan): void {
    this.byKey.set(spec.key, { ...this.byKey.get(spec.key), spec, plan, id: plan.id });
  }

  ofKinds(kinds: readonly string[]): Referent[] {
    return [...this.byKey.values()].filter(({ spec }) => kinds.includes(spec.kind));
  }

  of({ references, path }: ResourceSpec): {
    referents?: ReadonlyMap<string, Referent>;
    obstacle?: Diagnostic;
  } {
    if (!references) return {};
    const all = references.flatMap((key) => this.byKey.get(key) ?? []);
    const missing = all.find(({ live, plan }) => !live && !plan)?.spec;
    if (!missing) return { referents: new Map(all.map((each) => [each.spec.key, each])) };
    const { only } = this.options;
    const finding = { code: "reference-missing", path } as const;
    if (only.length === 0 || selects(only, missing))
      return { obstacle: warning({ ...finding, summary: `It waits for "${missing.key}", which it names.` }) };
    const summary = `It names "${missing.key}", which is not there, and which this run leaves out.`;
    return { obstacle: error({ ...finding, summary, fix: `Add --only ${missing.key}.` }) };
  }
}

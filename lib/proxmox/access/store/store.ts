import type { Search } from "../../../engine/driver";
import type { Use } from "../../../engine/gate/unused";
import { type Inventory, isOwnedBy } from "../../../engine/observed";
import type { ResourcePlan } from "../../../engine/plan";
import { selects } from "../../../engine/select";
import type { Draft } from "../../../kinds/guest/draft";
import { SettingsDriver, type SettingsStore, type SettingsWrite } from "../../../kinds/settings/driver";
import type { ObservedSettings, SettingsSpec } from "../../../kinds/settings/model";
import { type Diagnostic, error, type Finding, SlotwiseError } from "../../../spec/diagnostic";
import { nearest } from "../../../spec/wording";
import type { Erasure, ProxmoxClient } from "../../client";
import type { ProxmoxConnection } from "../../connection";
import type { Grant as Need } from "../../vm/check/privileges";
import { type AccessKind, type AccessPlan, isAccessPlan } from "../forecast";
import type { Directory } from "./directory";
import { Access, type Review } from "./review";

/** One that has no severity of its own is an error. */
export type Problem = Finding | Diagnostic | undefined;

export type Permitting = () => Promise<Erasure>;

/** What roles, users, tokens and grants do alike. */
export abstract class AccessStore<Props> implements SettingsStore<Props> {
  protected readonly access: Access;
  protected readonly client: ProxmoxClient;
  protected readonly directory: Directory;
  protected specs: readonly SettingsSpec<Props>[] = [];

  constructor(
    protected readonly link: ProxmoxConnection,
    private readonly kind: AccessKind,
    /** What it takes to see them all. */
    private readonly sight?: Need,
  ) {
    this.access = Access.of(link);
    this.client = link.client;
    this.directory = this.access.directory;
  }

  /** As they are now. `search` is given once for each plan. */
  abstract list(search?: Search<SettingsSpec<Props>>): Promise<readonly ObservedSettings[]>;
  abstract create(write: SettingsWrite<Props>): Promise<void>;
  abstract update(live: ObservedSettings, write: SettingsWrite<Props>): Promise<void>;
  abstract remove(live: ObservedSettings, permit: Permitting): Promise<void>;
  abstract draft(live: ObservedSettings): Draft;
  protected abstract problemsOf(plan: AccessPlan, review: Review, props?: Props): Promise<Problem[]>;

  /** One that is not listed is only called absent if the login could have seen it. */
  async observe(search: Search<SettingsSpec<Props>>): Promise<Inventory<ObservedSettings>> {
    const { specs, locked, options } = search;
    const { owner, path } = this.link.spec;
    this.specs = specs;
    const found = await this.list(search);
    const seen = new Set(found.filter((live) => isOwnedBy(live, owner)).map(({ record }) => record.key));
    const unseen = [
      ...specs.map(({ key, formerly = key, defaultName: id }) => ({ key, formerly, id })),
      ...[...locked].flatMap(([key, { id }]) => (id === undefined ? [] : { key, formerly: key, id })),
    ].filter(({ key, formerly }) => !seen.has(key) && !seen.has(formerly));
    const blindness = unseen.length > 0 ? await this.blindness() : undefined;
    if (!blindness) return { found, unreadable: [], diagnostics: [] };
    const isNeeded = options.only.length === 0 || unseen.some((each) => selects(options.only, each));
    return {
      found,
      unreadable: unseen.map(({ id }) => ({ id, reason: "this login may not list it", mayBeOurs: true })),
      diagnostics: isNeeded ? [error({ ...blindness, path })] : [],
    };
  }

  async read(id: string): Promise<ObservedSettings | undefined> {
    const live = await this.find(id);
    const blindness = live ? undefined : await this.blindness();
    if (blindness) throw new SlotwiseError(blindness);
    return live;
  }

  async usesOf(ids: readonly string[], all?: readonly ResourcePlan[]): Promise<{ uses: Map<string, Use[]> }> {
    if (this.kind === "grant") return { uses: new Map() };
    return { uses: await this.access.usesOf(this.kind, ids, all) };
  }

  async check(plans: readonly ResourcePlan[], all: readonly ResourcePlan[]): Promise<Diagnostic[]> {
    const review = await this.access.review(all);
    const checked = plans.filter(isAccessPlan).map(async (plan) => {
      const spec = this.specs.find(({ key }) => key === plan.key);
      const path = spec?.path ?? `${this.link.spec.path}/${plan.key}`;
      if (review.blindness) return [error({ ...hidden(review.blindness), path })];
      const problems = [
        ...(await this.problemsOf(plan, review, spec?.props)),
        ...review.lockouts.filter((each) => each.plan === plan).map(({ diagnostic }) => diagnostic),
      ];
      return problems.flatMap((problem) => (problem ? error({ ...problem, path }) : []));
    });
    return (await Promise.all(checked)).flat();
  }

  protected async find(id: string): Promise<ObservedSettings | undefined> {
    return (await this.list()).find((live) => live.id === id);
  }

  /** Whether our own call has made it, and its reply was lost. One that someone else has made stops the work. */
  protected async isMade({ record: { id, owner, key } }: SettingsWrite<Props>): Promise<boolean> {
    const live = await this.find(id);
    if (!live || (isOwnedBy(live, owner) && live.record.key === key)) return live !== undefined;
    const summary = `Someone else has made "${id}" since the plan.`;
    throw new SlotwiseError({ code: `${this.kind}-conflict`, summary, fix: "Plan again." });
  }

  private async blindness(): Promise<Finding | undefined> {
    const lack = this.sight && (await this.access.askPrivileges()(this.sight));
    return lack && hidden(lack);
  }
}

/** No override lifts it, since a plan would then rest on lists that are cut short. */
const hidden = ({ summary, fix }: Finding): Finding => ({
  code: "access-hidden",
  summary: `${summary} Proxmox then leaves users, tokens or grants out of its lists, so slotwise cannot tell what is there.`,
  fix,
});

export class AccessDriver<Props> extends SettingsDriver<Props> {
  constructor(
    noun: string,
    override readonly store: AccessStore<Props>,
  ) {
    super(noun, store);
  }

  override observe(search: Search<SettingsSpec<Props>>): Promise<Inventory<ObservedSettings>> {
    return this.store.observe(search);
  }
}

/** For a name that must be among `known` once the plan is applied. */
export function unknownName(noun: string, prop: string, name: string, known: Iterable<string>): Problem {
  const all = [...known];
  if (all.includes(name)) return undefined;
  const near = all.length > 0 ? nearest(name, all) : undefined;
  const make = noun === "group" ? "Make it with `pveum group add`." : "Declare it, or name one that exists.";
  const summary = `There is no ${noun} "${name}", or this plan removes it.`;
  return { code: "account-missing", prop, summary, fix: near ? `Did you mean "${near}"? ${make}` : make };
}

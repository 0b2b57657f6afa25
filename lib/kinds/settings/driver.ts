import type { Assignment, Circumstances, KindDriver, Round, Search } from "../../engine/driver";
import type { Permit } from "../../engine/gate/gate";
import type { Usage, Use } from "../../engine/gate/unused";
import type { Inventory, Located, Owned } from "../../engine/observed";
import type { ResourcePlan } from "../../engine/plan";
import type { Diagnostic } from "../../spec/diagnostic";
import { applyChanges } from "../guest/diff";
import type { Draft } from "../guest/draft";
import type { Values } from "../guest/record";
import type { Change } from "../guest/step";
import { targetOf } from "./kind";
import type { ObservedSettings, SettingsRecord, SettingsSpec, SettingsTypes } from "./model";

/** What one object is to become. */
export interface SettingsWrite<Props> {
  readonly record: SettingsRecord;
  readonly changes: readonly Change[];
  /** All of them, as they are to be. */
  readonly fields: Values;
  readonly round: Round<SettingsTypes<Props>>;
}

/** A platform's part of a settings object's driver. The rules of `KindDriver` hold here too. */
export interface SettingsStore<Props> {
  /** All that the login can see. Only those that `search` names, or that are its owner's, need all their fields. */
  list(search: Search<SettingsSpec<Props>>): Promise<readonly ObservedSettings[]>;
  read(id: string): Promise<ObservedSettings | undefined>;
  /** It may leave some fields for `update`, but not the record. */
  create(write: SettingsWrite<Props>): Promise<void>;
  update(live: ObservedSettings, write: SettingsWrite<Props>): Promise<void>;
  /** `permit` asks the gate, so it is called just before the call that removes it. */
  remove(live: ObservedSettings, permit: () => Promise<{ permit: Permit; things: [string] }>): Promise<void>;
  /** Takes the record off, for a kind that `canRelease`. */
  release?(live: ObservedSettings): Promise<void>;
  /** Who uses each, by id. At plan it gets `all`, and leaves out each use that those plans end. */
  usesOf?(
    ids: readonly string[],
    all?: readonly ResourcePlan[],
  ): Promise<
    Pick<Usage, "uses"> & {
      readonly unreadable?: readonly Pick<Usage["unreadable"][number], "id" | "label" | "reason">[];
    }
  >;
  check(plans: readonly SettingsTypes<Props>["plan"][], all: readonly ResourcePlan[]): Promise<Diagnostic[]>;
  /** The props that say what it has, for import. */
  draft(live: ObservedSettings): Draft;
}

export class SettingsDriver<Props> implements KindDriver<SettingsTypes<Props>> {
  constructor(
    private readonly noun: string,
    readonly store: SettingsStore<Props>,
  ) {}

  async observe(search: Search<SettingsSpec<Props>>): Promise<Inventory<ObservedSettings>> {
    return { found: await this.store.list(search), unreadable: [], diagnostics: [] };
  }

  check(plans: readonly SettingsTypes<Props>["plan"][], all: readonly ResourcePlan[]): Promise<Diagnostic[]> {
    return this.store.check(plans, all);
  }

  read(id: string): Promise<ObservedSettings | undefined> {
    return this.store.read(id);
  }

  async findUses(targets: readonly Located[], all?: readonly ResourcePlan[]): Promise<Usage> {
    const found = await this.store.usesOf?.(
      targets.map(({ node: id }) => id),
      all,
    );
    const usesOf = (id: string): readonly Use[] => found?.uses.get(id) ?? [];
    return {
      uses: new Map(targets.map(({ volume, node: id }) => [volume, usesOf(id)])),
      unreadable: (found?.unreadable ?? []).map((each) => ({ ...each, reaches: targets })),
    };
  }

  supervise(
    { task }: Assignment<SettingsTypes<Props>>,
    run: Circumstances<SettingsTypes<Props>>,
  ): Promise<boolean> {
    return run.converge({ ...task, revision: run.revision });
  }

  /** The record and the fields go together, so that a store can write them in one call. */
  async perform(round: Round<SettingsTypes<Props>>, live: ObservedSettings | undefined): Promise<string> {
    const [first] = round.batch;
    if (live && first?.type === "destroy") {
      const things: [string] = [targetOf(this.noun, live.id).volume];
      await this.store.remove(live, async () => ({ permit: await round.permit(round.batch, live), things }));
      return live.id;
    }
    if (live && first?.type === "release") {
      if (!this.store.release) throw new Error(`Cannot release a ${this.noun}`);
      await this.store.release(live);
      return live.id;
    }
    const planned = first && "record" in first ? first.record : live?.record;
    if (!planned) throw new Error(`Cannot write a ${this.noun} without a record`);
    const record = { ...planned, revision: round.task.revision ?? live?.record?.revision };
    const changes = round.plan.steps.filter((step) => step.type === "set");
    const write = { record, changes, round, fields: applyChanges(live?.fields ?? {}, changes) };
    await (live ? this.store.update(live, write) : this.store.create(write));
    return record.id;
  }

  output(_spec: SettingsSpec<Props>, { id, fields }: Owned<ObservedSettings>): Promise<object> {
    return Promise.resolve({ id, fields });
  }
}

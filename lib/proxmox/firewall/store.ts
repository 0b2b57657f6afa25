import type { Search } from "../../engine/driver";
import { changed } from "../../engine/gate/erasure";
import { isOwnedBy } from "../../engine/observed";
import type { ResourcePlan } from "../../engine/plan";
import type { Draft } from "../../kinds/guest/draft";
import type { Values } from "../../kinds/guest/record";
import type { SettingsStore, SettingsWrite } from "../../kinds/settings/driver";
import type { ObservedSettings, SettingsSpec, SettingsTypes } from "../../kinds/settings/model";
import { parseStamped, printStamped } from "../../kinds/settings/stamp";
import { type Diagnostic, SlotwiseError } from "../../spec/diagnostic";
import type { Erasure, ProxmoxClient } from "../client";
import type { ProxmoxConnection } from "../connection";
import { readList } from "./replies";
import type { ObjectKind } from "./rule";

/**
 * What aliases, IP sets and security groups share. Their digests cover all of a kind, so writes to several would
 * only fail each other: none is sent for a comment or an address.
 */
export abstract class ObjectStore implements SettingsStore<unknown> {
  protected readonly client: ProxmoxClient;
  protected abstract readonly kind: ObjectKind;
  protected abstract readonly path: string;

  constructor(private readonly connection: ProxmoxConnection) {
    this.client = connection.client;
  }

  /** Its fields but the comment. `row` is from the list of its kind. */
  protected abstract contentsOf(id: string, row: Values): Promise<Values>;
  /** The fields that carry a stamp of their own, and so need not lengthen the record. */
  protected abstract stamped(fields: Values): string[];
  /** Makes it, or else changes what its row holds. */
  protected abstract writeRow(
    id: string,
    comment: string,
    fields: Values,
    live?: ObservedSettings,
  ): Promise<unknown>;
  protected abstract writeContents(id: string, write: SettingsWrite<unknown>): Promise<void>;
  protected abstract erase(live: ObservedSettings, erasure: Erasure): Promise<unknown>;
  abstract draft(live: ObservedSettings): Draft;

  async list({ specs }: Search<SettingsSpec>): Promise<ObservedSettings[]> {
    const named = new Set(specs.map(({ defaultName }) => defaultName));
    const found = (await readList(this.client, this.path)).map(async (row) => {
      const head = headOf(row);
      const isWanted = named.has(head.id) || isOwnedBy(head, this.connection.spec.owner);
      return isWanted ? this.complete(row) : head;
    });
    return Promise.all(found);
  }

  async read(id: string): Promise<ObservedSettings | undefined> {
    const row = (await readList(this.client, this.path)).find((each) => headOf(each).id === id);
    return row && this.complete(row);
  }

  async create(write: SettingsWrite<unknown>): Promise<void> {
    const { record, fields, round } = write;
    const found = await this.read(record.id);
    // An earlier attempt's reply was lost. The next round goes on from what that made.
    if (found && isOwnedBy(found, record.owner) && found.record.key === record.key) return;
    if (found)
      throw new SlotwiseError(
        changed(round.task.intent, `The name "${record.id}" has been taken since the plan.`),
      );
    await this.writeRow(record.id, this.commentOf(write), fields);
    await this.writeContents(record.id, write);
  }

  async update(live: ObservedSettings, write: SettingsWrite<unknown>): Promise<void> {
    const comment = this.commentOf(write, live);
    const { record, fields } = live;
    const isCurrent = record && comment === this.commentOf({ record, fields }, live);
    if (!isCurrent || write.fields.address !== fields.address)
      await this.writeRow(live.id, comment, write.fields, live);
    await this.writeContents(live.id, write);
  }

  async remove(live: ObservedSettings, permit: () => Promise<Erasure>): Promise<void> {
    await this.erase(live, await permit());
  }

  async usesOf(
    ids: readonly string[],
    all?: readonly ResourcePlan[],
  ): ReturnType<NonNullable<SettingsStore<unknown>["usesOf"]>> {
    return (await import("./uses")).findUses(this.connection, this.kind, ids, all);
  }

  async check(plans: readonly SettingsTypes["plan"][], all: readonly ResourcePlan[]): Promise<Diagnostic[]> {
    return (await import("./check")).checkObjects(this.connection, plans, all);
  }

  private commentOf(
    { record, fields }: Pick<SettingsWrite<unknown>, "record" | "fields">,
    live?: ObservedSettings,
  ): string {
    const managed = record.managed.filter((field) => !/^(?:rule|address)\./.test(field));
    return printStamped(fields.comment ?? "", { ...record, managed }, live?.record);
  }

  private async complete(row: Values): Promise<ObservedSettings> {
    const head = headOf(row);
    const fields = { ...head.fields, ...(await this.contentsOf(head.id, row)) };
    const record = head.record && {
      ...head.record,
      managed: [...head.record.managed, ...this.stamped(fields)],
    };
    return { ...head, record, fields, version: JSON.stringify([row.comment, fields]) };
  }
}

function headOf({ group = "", name = group, comment = "" }: Values): ObservedSettings {
  const { text, record, damage } = parseStamped(comment);
  return {
    id: name.toLowerCase(),
    name,
    record,
    damage,
    fields: text ? { comment: text } : {},
    version: comment,
  };
}

import pLimit from "p-limit";
import * as z from "zod";
import { PlatformError } from "../../engine/faults";
import type { ResourcePlan } from "../../engine/plan";
import type { Values } from "../../kinds/guest/record";
import type { SettingsStore, SettingsWrite } from "../../kinds/settings/driver";
import type { ObservedSettings, SettingsStep } from "../../kinds/settings/model";
import { parseStamped, printStamped } from "../../kinds/settings/stamp";
import { isObject } from "../../spec/declaration";
import { digestOf } from "../../spec/digest";
import type { Params, ProxmoxClient } from "../client";
import { freshest } from "../../spec/memo";

const sectionsReply = z.array(z.record(z.string(), z.unknown()));

export interface SectionFormat {
  readonly path: string;
  readonly idField: string;
  /** The one that ends in the record. */
  readonly commentField: string;
  /** What a listing adds that is no part of the section, and may change by itself. */
  readonly derived?: readonly string[];
}

export interface Section extends ObservedSettings {
  /** Of the whole file, where it has one. */
  readonly digest?: string;
}

/** The items of a list each get a line, and the options of a property string are sorted. */
function textOf(value: unknown): string {
  if (Array.isArray(value)) return value.map(textOf).join("\n");
  if (!isObject(value)) return String(value);
  const options = Object.entries(value).map(([key, option]) => `${key}=${textOf(option)}`);
  return options.toSorted().join();
}

/** One file of the cluster whose sections are settings objects. A single request reads them all. */
export class SectionFile {
  /** Those who ask at the same time share one request. */
  readonly list = freshest(async () =>
    (await this.client.get(this.format.path, sectionsReply)).map((row) => this.decode(row)),
  );
  /** Each write changes the digest of all sections, so ours take turns. */
  private readonly inTurn = pLimit(1);

  constructor(
    private readonly client: ProxmoxClient,
    private readonly format: SectionFormat,
  ) {}

  async read(id: string): Promise<Section | undefined> {
    return (await this.list()).find((section) => section.id === id);
  }

  /** `more` is sent in place of the fields of the same names. */
  async create(write: SettingsWrite<unknown>, more: Params = {}): Promise<void> {
    const { path, idField } = this.format;
    const params = { ...write.fields, ...more, ...this.commentOf(write), [idField]: write.record.id };
    await this.inTurn(() => this.client.write("POST", path, params));
  }

  /** Sends only what changes, and `more`. */
  update(live: ObservedSettings, write: SettingsWrite<unknown>, more: Params = {}): Promise<void> {
    const changes = write.changes.filter(({ key }) => key !== this.format.commentField);
    const deleted = changes.flatMap(({ key, after }) => (after === undefined ? key : []));
    return this.edit(live, {
      ...Object.fromEntries(changes.map(({ key, after }) => [key, after])),
      ...more,
      ...this.commentOf(write, live),
      delete: deleted.join() || undefined,
    });
  }

  /** Fails with a conflict if the section is no longer as in `live`. */
  edit(live: ObservedSettings, params: Params): Promise<void> {
    return this.inTurn(async () => {
      const now = await this.read(live.id);
      if (now?.version !== live.version) {
        const summary = `"${live.id}" in ${this.format.path} has changed since it was read.`;
        throw new PlatformError("conflict", { code: "proxmox-conflict", summary });
      }
      await this.client.write("PUT", this.pathOf(live), { ...params, digest: now.digest });
    });
  }

  readonly remove: SettingsStore<unknown>["remove"] = (live, permit) =>
    this.inTurn(async () => {
      await this.client.erase(await permit(), "DELETE", this.pathOf(live));
    });

  private pathOf({ id }: ObservedSettings): string {
    return `${this.format.path}/${encodeURIComponent(id)}`;
  }

  private commentOf({ fields, record }: SettingsWrite<unknown>, live?: ObservedSettings): Params {
    const { commentField } = this.format;
    return { [commentField]: printStamped(fields[commentField] ?? "", record, live?.record) };
  }

  private decode(row: Readonly<Record<string, unknown>>): Section {
    const { idField, commentField, derived = [] } = this.format;
    const stored = Object.entries(row)
      .filter(([key, value]) => value !== null && ![idField, "digest", ...derived].includes(key))
      .map(([key, value]) => [key, textOf(value)] as const)
      .toSorted(([a], [b]) => (a < b ? -1 : 1));
    const { [commentField]: comment = "", ...rest }: Values = Object.fromEntries(stored);
    const { text, record, damage } = parseStamped(comment);
    const id = textOf(row[idField]);
    const fields = text === "" ? rest : { ...rest, [commentField]: text };
    const digest = typeof row.digest === "string" ? row.digest : undefined;
    return { id, name: id, record, damage, fields, digest, version: digestOf(stored, 16) };
  }
}

/** How a plan changes one field of a settings object, if it does. */
export function fieldChange(
  { steps }: ResourcePlan,
  field: string,
): Extract<SettingsStep, { type: "set" }> | undefined {
  // The plans of every settings kind have these steps.
  return (steps as readonly SettingsStep[])
    .filter((step) => step.type === "set")
    .find(({ key }) => key === field);
}

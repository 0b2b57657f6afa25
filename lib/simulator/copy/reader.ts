import { z } from "zod";
import { type Diagnostic, warning } from "../../spec/diagnostic";
import { groupBy } from "../../spec/group";
import type { Config } from "../model/state";
import { omit } from "../records";

/** The cluster to copy. It offers no way to write. */
export interface Source {
  get<Reply>(path: string, schema: z.ZodType<Reply>, params?: Config): Promise<Reply>;
  /** The server's answer, if that is what `get` failed with. */
  refusalIn(cause: unknown): { readonly status: number; readonly reason: string } | undefined;
}

/** As Proxmox's files spell a value. A list has one item on each line. */
function spell(value: unknown): string {
  if (Array.isArray(value)) return value.map(spell).join("\n");
  if (typeof value === "boolean") return String(Number(value));
  if (typeof value !== "object" || value === null) return String(value);
  return Object.entries(value)
    .map(([key, inner]) => `${key}=${spell(inner)}`)
    .join(",");
}

/** Any object of a reply, with each value as text. */
export const row = z
  .record(z.string(), z.unknown())
  .transform((fields): Config =>
    Object.fromEntries(
      Object.entries(fields).flatMap(([key, value]) => (value === null ? [] : [[key, spell(value)]])),
    ),
  );

export const rows = z.array(row);

export const linesOf = (list: string | undefined): string[] => (list ? list.split("\n") : []);

export const without = (fields: Config, ...keys: string[]): Config =>
  omit(fields, (key) => key === "digest" || keys.includes(key));

export const only = (fields: Config, ...keys: string[]): Config => omit(fields, (key) => !keys.includes(key));

export const pathOf = (...parts: (string | number)[]): string =>
  parts.map((part) => `/${encodeURIComponent(part)}`).join("");

const UNKNOWN_PARAMETER = 400;
const FORBIDDEN = 403;
const UNAUTHORIZED = 401;
const NOT_IN_THIS_VERSION = 501;
const NOT_FORWARDED = 595;
const MOST_NAMED = 5;

const permissions = z.record(z.string(), z.record(z.string(), z.unknown()));

/** Reads the source, and keeps track of what the copy lacks. */
export class Reader {
  /** Those that the cluster still counts as members, and that do not answer. */
  readonly lostNodes = new Set<string>();
  private readonly gaps: { readonly what: string; readonly why: string }[] = [];

  constructor(readonly source: Source) {}

  /** Nothing where the login may not read it, or one node cannot give it. Any other failure ends the copy. */
  async read<Reply>(
    what: string,
    path: string,
    schema: z.ZodType<Reply>,
    params?: Config,
  ): Promise<Reply | undefined> {
    try {
      return await this.source.get(path, schema, params);
    } catch (cause) {
      const { status = UNAUTHORIZED, reason = "" } = this.source.refusalIn(cause) ?? {};
      const node = /^\/nodes\/([^/]+)\//.exec(path)?.[1];
      if (status === NOT_IN_THIS_VERSION) return undefined;
      // An early version 8 lacks some parameters, and one that is being upgraded has no HA rules yet.
      const isLocal = node !== undefined || status === UNKNOWN_PARAMETER || reason.includes("migrated");
      if (status === UNAUTHORIZED || (status !== FORBIDDEN && !isLocal)) throw cause;
      if (status === NOT_FORWARDED && node) this.lostNodes.add(node);
      this.lacks(what, status === FORBIDDEN ? "this login may not read that" : reason);
      return undefined;
    }
  }

  async list(what: string, path: string, params?: Config): Promise<Config[]> {
    return (await this.read(what, path, rows, params)) ?? [];
  }

  /** Most lists silently leave out what the login may not see, so only its privileges tell. */
  async may(path: string, ...anyOf: string[]): Promise<boolean> {
    const held = await this.read("the login's privileges", "/access/permissions", permissions, { path });
    return anyOf.some((privilege) => held?.[path]?.[privilege] !== undefined);
  }

  lacks(what: string, why: string): void {
    this.gaps.push({ what, why });
  }

  /** One for each reason, however many things it applies to. */
  warnings(): Diagnostic[] {
    const sorted = this.gaps.toSorted((a, b) => a.what.localeCompare(b.what, "en", { numeric: true }));
    return [...groupBy(sorted, ({ why }) => why)].map(([why, gaps]) => {
      const names = [...new Set(gaps.map(({ what }) => what))];
      const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "";
      return warning({
        code: "copy-incomplete",
        summary: `The copy lacks ${names.slice(0, MOST_NAMED).join(", ")}${more}: ${why.replace(/\.$/, "")}.`,
        fix: "A simulated plan that touches this may differ from the real one.",
      });
    });
  }
}

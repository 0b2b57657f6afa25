import { parseBoolean } from "../../proxmox/codec/property-string";
import type { RawOptions, RawValue } from "../../spec/props/values";
import { isToken } from "../../spec/token";
import type { Body, Entry } from "../native/json";
import type { ProviderDiagnostics } from "../native/diagnostics";

/** What one of the provider's attributes takes. */
export interface ValueType {
  /** It goes on from "needs". */
  readonly words: string;
  /** Undefined if the provider would refuse the value, or read it back as another. */
  convert(text: string): RawValue | undefined;
}

export const TEXT: ValueType = { words: "text", convert: (text) => text };
export const FLAG: ValueType = { words: "a flag", convert: parseBoolean };

export const matching = (words: string, pattern: RegExp): ValueType => ({
  words,
  convert: (text) => (pattern.test(text) ? text : undefined),
});

export const numberThat = (words: string, fits: (value: number) => boolean): ValueType => ({
  words,
  convert: (text) => (/^\d+(?:\.\d+)?$/.test(text) && fits(Number(text)) ? Number(text) : undefined),
});

export const wholeUpTo = (most: number): ValueType =>
  numberThat(`a whole number up to ${most}`, (value) => Number.isInteger(value) && value <= most);

/** The provider's attribute for each raw Proxmox key that it has one for. */
export type ExtraKeys = Readonly<Record<string, readonly [attribute: string, type: ValueType]>>;

/** Reports a value that is not of this type. A token passes. */
export function checked(
  report: ProviderDiagnostics,
  prop: string,
  raw: RawValue | undefined,
  type: ValueType,
): RawValue | undefined {
  if (raw === undefined || isToken(raw)) return raw;
  const value = type.convert(String(typeof raw === "boolean" ? Number(raw) : raw));
  if (value === undefined)
    report.unsupported(
      prop,
      `needs ${type.words} here, and not "${raw}"`,
      'Change it, or use terraform: "bridge".',
    );
  return value;
}

/** `prop` is that of the `extra` itself. */
export function translateExtra(
  extra: RawOptions,
  known: ExtraKeys,
  prop: string,
  report: ProviderDiagnostics,
): Body {
  const entries = Object.entries(extra).flatMap(([key, raw]): Entry[] => {
    const row = Object.hasOwn(known, key) ? known[key] : undefined;
    if (row) return [[row[0], checked(report, `${prop}.${key}`, raw, row[1])]];
    const keys = Object.keys(known).join(", ");
    report.unsupported(`${prop}.${key}`, `has no such key${keys && `, only ${keys}`}`);
    return [];
  });
  return Object.fromEntries(entries);
}

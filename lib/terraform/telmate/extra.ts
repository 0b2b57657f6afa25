import { parseBoolean } from "../../proxmox/codec/property-string";
import type { RawOptions, RawValue } from "../../spec/props/values";
import { isToken } from "../../spec/token";
import type { Body, Entry } from "../native/json";
import type { ProviderDiagnostics } from "../native/diagnostics";

/** The provider's attribute for each raw Proxmox key that it has one for. */
export type ExtraKeys = Readonly<
  Record<string, readonly [attribute: string, type: "text" | "number" | "flag"]>
>;

/** `prop` is that of the `extra` itself. */
export function translateExtra(
  extra: RawOptions,
  known: ExtraKeys,
  prop: string,
  report: ProviderDiagnostics,
): Body {
  const entries = Object.entries(extra).flatMap(([key, raw]): Entry[] => {
    const [attribute, type] = (Object.hasOwn(known, key) ? known[key] : undefined) ?? [];
    const value = type && (isToken(raw) ? raw : convert(raw, type));
    if (attribute && value !== undefined) return [[attribute, value]];
    const keys = Object.keys(known).join(", ");
    if (type) report.unsupported(`${prop}.${key}`, `needs a ${type} here, and not "${raw}"`, "Correct it.");
    else report.unsupported(`${prop}.${key}`, `has no such key${keys && `, only ${keys}`}`);
    return [];
  });
  return Object.fromEntries(entries);
}

function convert(raw: RawValue, type: ExtraKeys[string][1]): RawValue | undefined {
  const text = String(typeof raw === "boolean" ? Number(raw) : raw);
  if (type === "text") return text;
  if (type === "flag") return parseBoolean(text);
  return /^\d+(?:\.\d+)?$/.test(text) ? Number(text) : undefined;
}

import type { Statement } from "../../../kinds/guest/prop-table";
import type { Values } from "../../../kinds/guest/record";
import type { DeviceKind } from "../../../slots/bus";
import type { RawValue } from "../../../spec/props/values";
import { textOf } from "../props/row";
import { satisfies } from "./compare";
import { SCHEMA_DEFAULTS } from "./value-types";

/** Nothing for a prop that is unstated. The empty string asks for the key to be unset. */
export function state(key: string, prop: string, value: RawValue | undefined): Statement[] {
  return value === undefined ? [] : [[key, { prop, value: textOf(value) || undefined }]];
}

/**
 * An unset key means its default. Writing that to a VM that exists would change nothing and yet may ask for a
 * restart, so there such a key is wanted unset.
 */
export function sparingDefaults(
  statements: readonly Statement[],
  actual: Values,
  implied: Readonly<Record<string, string | undefined>>,
  kind?: DeviceKind,
): Statement[] {
  return statements.map(([key, wanted]) => {
    if (actual[key] !== undefined || wanted.value === undefined) return [key, wanted];
    const defaults = Object.hasOwn(implied, key) ? implied : SCHEMA_DEFAULTS[kind ?? "setting"];
    const isDefault = Object.hasOwn(defaults, key) && satisfies(key, wanted.value, defaults[key], kind);
    return [key, isDefault ? { ...wanted, value: undefined } : wanted];
  });
}

import type { Statement } from "../../../kinds/guest/prop-table";
import type { Values } from "../../../kinds/guest/record";
import type { RawValue } from "../../../spec/props/values";
import { textOf } from "../props/row";

/** Nothing for a prop that is unstated. The empty string asks for the key to be unset. */
export function state(key: string, prop: string, value: RawValue | undefined): Statement[] {
  return value === undefined ? [] : [[key, { prop, value: textOf(value) || undefined }]];
}

/**
 * An adopted VM often leaves unset what its stack spells out. Writing Proxmox's own default would change
 * nothing and yet ask for a restart, so there such a key is wanted unset.
 */
export function sparingDefaults(
  statements: readonly Statement[],
  actual: Values,
  implied: Values,
): Statement[] {
  return statements.map(([key, wanted]) =>
    actual[key] === undefined && wanted.value === implied[key]
      ? [key, { ...wanted, value: undefined }]
      : [key, wanted],
  );
}

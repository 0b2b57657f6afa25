import type { Values } from "../../../kinds/guest/record";
import { parseBoolean } from "../../codec/property-string";

/* Proxmox's texts as the values of props. Each is undefined for a key that is unset, or set to its default. */

export const ifOn = (text: string | undefined): true | undefined => parseBoolean(text) || undefined;

export const ifOff = (text: string | undefined): false | undefined =>
  parseBoolean(text) === false ? false : undefined;

export const unless = <Value>(implied: Value, value: Value | undefined): Value | undefined =>
  value === implied ? undefined : value;

export const toNumber = (text: string | undefined): number | undefined =>
  text === undefined ? undefined : Number(text);

export const toList = (text: string | undefined): string[] => text?.split(/[;,\s]+/).filter(Boolean) ?? [];

export const hasAny = (values: Values, keys: readonly string[]): boolean => keys.some((key) => key in values);

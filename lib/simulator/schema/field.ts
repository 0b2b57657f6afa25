import { complaintOf } from "../errors";

/** The major version of Proxmox VE. */
export type Release = 8 | 9;

export interface Place {
  /** The parameter's name, as error texts spell it: `scsi0`, `scsi0.file`. */
  readonly path: string;
  readonly release: Release;
}

/** What one parameter, or one sub-key of a property string, may hold. */
export interface Field {
  readonly type: "string" | "integer" | "number" | "boolean";
  readonly required?: boolean;
  readonly min?: number;
  readonly max?: number;
  readonly minLength?: number;
  readonly maxLength?: number;
  readonly values?: readonly string[];
  readonly pattern?: RegExp;
  /** Calls `fail` on a bad value. */
  readonly format?: (value: string, place: Place) => void;
  /** A list may also be sent as an array. */
  readonly isList?: boolean;
  /** Sent as an array or as a repeated key. Each item has to fit this field. */
  readonly items?: Field;
  /** Another field that must be present with this one. */
  readonly requires?: string;
  /** The one release that knows this field. */
  readonly only?: Release;
  /** In a property string: the key of an item that has none. */
  readonly isDefaultKey?: boolean;
  /** In a property string: the key that this one is another spelling of. */
  readonly aliasOf?: string;
  /** In a property string: the key that takes this one's name as its value, as in `virtio=<MAC>`. */
  readonly nameGoesTo?: string;
}

export type Shape = Readonly<Record<string, Field>>;

export const text: Field = { type: "string" };
export const flag: Field = { type: "boolean" };
export const integer = (min?: number, max?: number): Field => ({ type: "integer", min, max });
export const decimal = (min?: number, max?: number): Field => ({ type: "number", min, max });
export const textUpTo = (maxLength: number): Field => ({ type: "string", maxLength });
export const matching = (pattern: RegExp): Field => ({ type: "string", pattern });
export const formatted = (format: Field["format"]): Field => ({ type: "string", format });
export const required = (field: Field): Field => ({ ...field, required: true });
export const defaultKey = (field: Field): Field => ({ ...field, isDefaultKey: true });
export const aliasOf = (key: string): Field => ({ type: "string", aliasOf: key });
export const onlyIn = (release: Release, field: Field): Field => ({ ...field, only: release });

export const words = (spaced: string): string[] => spaced.trim().split(/\s+/);

/** An enumeration, from words separated by spaces. */
export const oneOf = (spaced: string): Field => ({ type: "string", values: words(spaced) });

export const splitList = (list: string): string[] => list.split(/[,;\s]+/).filter(Boolean);

export const listOf = (item: Field): Field => ({
  type: "string",
  isList: true,
  format: (list, place) => splitList(list).forEach((value) => item.format?.(value, place)),
});

export const arrayOf = (items: Field): Field => ({ type: "string", isList: true, items });

export const numbered = (prefix: string, count: number): string[] =>
  Array.from({ length: count }, (_, index) => `${prefix}${index}`);

export function fieldOf(shape: Shape, name: string): Field | undefined {
  return Object.hasOwn(shape, name) ? shape[name] : undefined;
}

const TYPE_PATTERNS = {
  string: /^/,
  boolean: /^[01]$/,
  integer: /^[+-]?\d+$/,
  number: /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i,
};

/** Proxmox's complaint about a value, or nothing if it is good. */
export function checkValue(field: Field, value: string, place: Place): string | undefined {
  if (!TYPE_PATTERNS[field.type].test(value)) return `type check ('${field.type}') failed - got '${value}'`;

  const badFormat = complaintOf(() => field.format?.(value, place));
  if (badFormat !== undefined) return `invalid format - ${badFormat}\n`;

  if (field.pattern?.test(value) === false) return "value does not match the regex pattern";
  if (field.maxLength !== undefined && Array.from(value).length > field.maxLength) {
    return `value may only be ${field.maxLength} characters long`;
  }
  if (field.minLength !== undefined && value.length < field.minLength) {
    return `value must be at least ${field.minLength} characters long`;
  }
  if (field.max !== undefined && Number(value) > field.max) {
    return `value must have a maximum value of ${field.max}`;
  }
  if (field.min !== undefined && Number(value) < field.min) {
    return `value must have a minimum value of ${field.min}`;
  }
  if (field.values?.includes(value) === false) {
    return `value '${value}' does not have a value in the enumeration '${field.values.join(", ")}'`;
  }
  return undefined;
}

/** A VM has some 500 options, and listing the VMs reads a drive of each. */
export function cachedByShape<Result>(compute: (shape: Shape) => Result[]): (shape: Shape) => Result[] {
  const results = new WeakMap<Shape, Result[]>();
  return (shape) => {
    const result = results.get(shape) ?? compute(shape);
    results.set(shape, result);
    return result;
  };
}

const requiredIn = cachedByShape((shape) => Object.keys(shape).filter((name) => shape[name]?.required));

/** Every complaint about a set of values, by name. `prefix` is the enclosing parameter and a dot, if any. */
export function checkValues(
  shape: Shape,
  values: ReadonlyMap<string, string>,
  release: Release,
  prefix = "",
): Map<string, string> {
  const complaints = new Map<string, string>();
  for (const name of requiredIn(shape)) {
    if (!values.has(name)) complaints.set(prefix + name, "property is missing and it is not optional");
  }
  for (const [name, value] of values) {
    const path = prefix + name;
    const field = fieldOf(shape, name);
    if (!field || (field.only ?? release) !== release) {
      complaints.set(
        path,
        "property is not defined in schema and the schema does not allow additional properties",
      );
      continue;
    }
    const complaint = checkValue(field, value, { path, release });
    if (complaint) complaints.set(path, complaint);
    if (field.requires && !values.has(field.requires)) {
      complaints.set(prefix + field.requires, `missing property required by '${path}'`);
    }
  }
  return complaints;
}

import { fail, ParameterError } from "../errors";
import { checkValue, checkValues, fieldOf, splitList, type Release, type Shape } from "./field";

/** Parameters as sent: text, or any JSON value. A repeated form key is an array. */
export type RawParams = ReadonlyMap<string, unknown>;

/** A parameter as text, the way Perl would see it. */
export function textOf(value: unknown): string {
  if (typeof value === "string") return value;
  if (typeof value === "boolean") return value ? "1" : "0";
  return Array.isArray(value) ? value.map(textOf).join(",") : JSON.stringify(value);
}

/** The parameters of one call, checked against its shape. */
export class Params {
  private readonly values = new Map<string, string>();
  private readonly arrays = new Map<string, string[]>();

  constructor(shape: Shape, raw: RawParams, release: Release) {
    const wrongTypes = new Map<string, string>();
    for (const [name, value] of raw) {
      if (value === null) fail(`unable to parse value of '${name}' - got undefined value`);
      const field = fieldOf(shape, name);
      if (field && typeof value === "object" && !(field.isList && Array.isArray(value))) {
        const kind = Array.isArray(value) ? "ARRAY" : "HASH";
        wrongTypes.set(name, `type check ('${field.type}') failed - got ${kind}`);
      }
      this.values.set(name, textOf(value));
      if (!field?.items) continue;
      this.arrays.set(name, [value].flat().map(textOf));
      for (const [index, item] of this.items(name).entries()) {
        const path = `${name}[${index}]`;
        const complaint = checkValue(field.items, item, { path, release });
        if (complaint) wrongTypes.set(path, complaint);
      }
    }
    const complaints = [...checkValues(shape, this.values, release), ...wrongTypes];
    if (complaints.length > 0) throw new ParameterError(Object.fromEntries(complaints));
  }

  get(name: string): string | undefined {
    return this.values.get(name);
  }

  /** Empty where it was not sent. */
  text(name: string): string {
    return this.get(name) ?? "";
  }

  flag(name: string): boolean {
    return this.get(name) === "1";
  }

  number(name: string): number | undefined {
    return this.values.has(name) ? Number(this.get(name)) : undefined;
  }

  list(name: string): string[] {
    return splitList(this.text(name));
  }

  /** Of an array, whose items may hold commas. */
  items(name: string): string[] {
    return this.arrays.get(name) ?? [];
  }

  /** For a filter: whether it was left out, or names `value`. */
  selects(name: string, value: unknown): boolean {
    return (this.get(name) ?? value) === value;
  }

  /** Those that `shape` names. */
  pick(shape: Shape): Record<string, string> {
    return Object.fromEntries([...this.values].filter(([name]) => fieldOf(shape, name)));
  }
}

import * as z from "zod";
import type { Finding } from "../diagnostic";
import { isNumberToken, isTextToken, isToken } from "../token";
import { describeValue, listChoices, suggest } from "../wording";

/* The few building blocks from which every prop's schema is made. */

export type Schema<Output> = z.ZodType<Output>;

/** What a reader returns in place of a value. */
export class Mistake {
  constructor(readonly finding: Finding) {}
}

/** What our schemas put on a zod issue: a finding, or for an unknown key the way to a suggestion. */
export interface IssueParams {
  readonly finding?: Mistake["finding"];
  readonly suggestFor?: (key: string) => string;
}

export type Reader<Output> = (value: unknown) => Output | Mistake;

export function notA(expected: string, value: unknown, fix?: string): Mistake {
  if (value === undefined) {
    return new Mistake({ code: "prop-missing", summary: `This is required: ${expected}.`, fix });
  }
  if (!isToken(value)) {
    return new Mistake({ code: "prop-invalid", summary: `${describeValue(value)} is not ${expected}.`, fix });
  }
  return new Mistake({
    code: "token-too-early",
    summary: `This must be known at synth, as ${expected}, but it is a Terraform token.`,
    fix: "State it in TypeScript.",
  });
}

/** What a `Secret` turns into in a template string. */
export const SECRET_IN_TEXT = "[slotwise-secret]";

const SECRET_AS_TEXT = new Mistake({
  code: "secret-invalid",
  summary: "A Secret cannot be part of a text, since nothing would fill in its value.",
  fix: "Pass it by itself, to a prop that takes one, such as cloudInit.password. For user-data or Ignition, write Secret.template`…`.",
});

/** Reads on from what `schema` has read. */
export function refined<Input, Output>(
  schema: Schema<Input>,
  read: (value: Input) => Output | Mistake,
): Schema<Output> {
  return schema.transform((input, context) => {
    const result = read(input);
    if (!(result instanceof Mistake)) return result;
    context.issues.push({ code: "custom", input, params: { finding: result.finding } });
    return z.NEVER;
  });
}

/** A value that shapes the stack, so it cannot be a token. */
export const fixed = <Output>(read: Reader<Output>): Schema<Output> =>
  refined(z.unknown(), (input) =>
    typeof input === "string" && input.includes(SECRET_IN_TEXT) ? SECRET_AS_TEXT : read(input),
  );

/** A token is left out. Its key stays, which tells "stated, but not known yet" from "not stated". */
export const deferrable = <Output>(read: Reader<Output>): Schema<Output | undefined> =>
  fixed((value) => (isToken(value) ? undefined : read(value)));

/** A string token passes through unchecked. */
export const textual = (read: Reader<string>): Schema<string | undefined> =>
  fixed((value) => (isTextToken(value) ? value : isToken(value) ? undefined : read(value)));

/** A number token passes through unchecked. */
export const numeric = (read: Reader<number>): Schema<number | undefined> =>
  fixed((value) => (isNumberToken(value) ? value : isToken(value) ? undefined : read(value)));

export function matching(pattern: RegExp, expected: string, fix?: string): Reader<string> {
  return (value) =>
    typeof value === "string" && pattern.test(value) && !isToken(value) ? value : notA(expected, value, fix);
}

export function integer(min: number, max: number): Reader<number> {
  return (value) =>
    typeof value === "number" && Number.isInteger(value) && value >= min && value <= max
      ? value
      : notA(`a whole number from ${min} to ${max}`, value);
}

export const trueOrFalse: Reader<boolean> = (value) =>
  typeof value === "boolean" ? value : notA("true or false", value);

export function oneOf<const Choice extends string>(...choices: Choice[]): Reader<Choice> {
  return (value) => choices.find((choice) => choice === value) ?? notA(listChoices(choices), value);
}

/** Picks a schema by looking at the value, which gives plainer errors than a union does. */
export function choose<Output>(pick: (value: unknown) => Schema<Output>): Schema<Output> {
  return z.unknown().transform((input, context) => {
    const result = pick(input).safeParse(input);
    if (result.success) return result.data;
    for (const issue of result.error.issues) context.addIssue({ ...issue });
    return z.NEVER;
  });
}

const LEFT_OUT = fixed(() => undefined);

/** A list, or a single value that stands for a list of one. A token for the whole list is left out. */
export function oneOrMore<Item>(item: Schema<Item | undefined>): Schema<Item[] | undefined> {
  const known = (items: (Item | undefined)[]): Item[] => items.filter((each) => each !== undefined);
  const many = z.array(item).transform(known);
  const one = item.transform((only) => known([only]));
  return choose<Item[] | undefined>((value) => {
    if (Array.isArray(value)) return many;
    return typeof value === "object" && isToken(value) ? LEFT_OUT : one;
  });
}

/** Words that other tools use for one of our props. */
const SYNONYMS: ReadonlyMap<string, string> = new Map([
  ["cpu", "cores"],
  ["cpus", "cores"],
  ["ram", "memory"],
  ["bridge", "network"],
  ["networks", "nics"],
  ["disks", "mounts"],
  ["bootDisk", "rootDisk"],
  ["datastore", "storage"],
  ["targetNode", "node"],
  ["onboot", "startOnBoot"],
  ["bios", "firmware"],
  ["address", "ipv4"],
  ["gw", "gateway4"],
]);

export type Props<Fields extends z.ZodRawShape> = z.output<z.ZodObject<Fields>>;

/** A way to read each of these props. */
export type Shape<Values> = { readonly [Prop in keyof Values]-?: Schema<Values[Prop] | undefined> };

interface Surroundings {
  /** Props that a platform adds. */
  readonly more?: z.ZodRawShape;
  /** Props that are often put at the wrong level. */
  readonly elsewhere?: readonly string[];
}

/** An object that refuses unknown keys. */
export function props<Fields extends z.ZodRawShape>(
  own: Fields,
  { more = {}, elsewhere = [] }: Surroundings = {},
): Schema<Props<Fields>> {
  const shape = { ...own, ...optional(more) };
  const known = Object.keys(shape);
  const suggestFor = (key: string): string => {
    const synonym = SYNONYMS.get(key) ?? key;
    return suggest([...known, ...elsewhere].includes(synonym) ? synonym : key, known, elsewhere);
  };
  const unknownProp = z.custom((value) => value === undefined, { params: { suggestFor } });
  // The catch-all adds an index signature to the type, though it lets nothing through.
  const object: z.ZodType = z.object(shape, { error: () => describeShape(shape) }).catchall(unknownProp);
  return object as Schema<Props<Fields>>;
}

const KEYS_SHOWN = 8;

function describeShape(shape: z.ZodRawShape): string {
  const keys = Object.keys(shape);
  return `Write it as { ${keys.slice(0, KEYS_SHOWN).join(", ")}${keys.length > KEYS_SHOWN ? ", …" : ""} }.`;
}

/** The same shape, with every key optional. */
export function optional<Fields extends z.ZodRawShape>(
  shape: Fields,
): { [Key in keyof Fields]: z.ZodOptional<Fields[Key]> } {
  return z.object(shape).partial().shape;
}

import { PropTable, type Row } from "../../../kinds/guest/prop-table";
import {
  deferrable,
  fixed,
  integer,
  Mistake,
  notA,
  numeric,
  oneOf,
  type Reader,
  textual,
} from "../../../spec/props/schema";
import { flag, line, type RawValue } from "../../../spec/props/values";
import { isNumberToken, isTextToken, isToken } from "../../../spec/token";
import { listChoices } from "../../../spec/wording";
import { parseBoolean, toList } from "../../codec/property-string";

/** Where a prop goes in Telmate's resource. A dot in the attribute leads into a block. */
type Telmate<Prop> =
  | string
  | {
      readonly attribute: string;
      /** Undefined: the provider cannot take this value. */
      write?(value: Prop): Json | undefined;
      /** The provider has defaults of its own, so this is written for a new VM, and then left alone. */
      readonly unstated?: Json;
    }
  /** It goes on from "The Telmate provider". */
  | { readonly lacks: string }
  | typeof BY_EMITTER;

type Json = RawValue | readonly Json[] | { readonly [key: string]: Json | undefined };

/** It is written, or refused, together with other props, by code in the emitter. */
export const BY_EMITTER = false;

export interface OptionRow<Prop = unknown> extends Row<Prop> {
  readonly telmate: Telmate<Prop>;
}

export interface SettingRow<Prop = unknown> extends OptionRow<Prop> {
  /** Any one of these, on the VM. Empty where it takes none, or more than that. */
  readonly privileges: readonly string[];
  readonly rows?: Readonly<Record<string, SettingRow>>;
}

/** A row for each of these props, so that none can be left out. */
export type OptionRows<Values> = { readonly [Prop in keyof Values]-?: OptionRow<NonNullable<Values[Prop]>> };
export type SettingRows<Values> = {
  readonly [Prop in keyof Values]-?: SettingRow<NonNullable<Values[Prop]>>;
};

/* The commonest forms. Each gives the columns that follow from the prop's type. */

type Form<Prop> = Pick<Row<Prop>, "key" | "imported" | "implied" | "shown"> &
  Required<Pick<Row<Prop>, "read">>;

export function flagAt(key: string, implied: "0" | "1" = "0"): Form<boolean> {
  const imported = (text: string): boolean | undefined =>
    parseBoolean(text) === parseBoolean(implied) ? undefined : parseBoolean(text);
  return { key, implied, read: flag, imported, shown: (text) => String(parseBoolean(text) ?? false) };
}

export function textAt(key: string, implied?: string): Form<string> {
  return { key, implied, read: line, imported: (text) => (text === implied ? undefined : text) };
}

export function numberAt(key: string, [min, max] = [0, 1_000_000], implied?: string): Form<number> {
  const imported = (text: string): number | undefined => (text === implied ? undefined : Number(text));
  return { key, implied, read: numeric(integer(min, max)), imported };
}

export function choiceAt<const Choice extends string>(
  key: string,
  ...choices: [implied: Choice, ...Choice[]]
): Form<Choice> {
  return { ...textAt(key, choices[0]), read: deferrable(oneOf(...choices)) };
}

/** A later Proxmox may know more values than we do. The first is the implied one. */
export function knownAt(key: string, words: string): Form<string> {
  const choices = words.split(" ");
  const fix = `Use one of them, or give options or a newer value as \`extra: { ${key} }\`.`;
  const read = textual(
    (value) => choices.find((choice) => choice === value) ?? notA(listChoices(choices), value, fix),
  );
  return { ...textAt(key, choices[0]), read };
}

/** A list, or one text that holds it, whose order means nothing. */
export function setAt(
  key: string,
  separator: string,
  item: Reader<string>,
): Form<Items> & Required<Pick<Row<Items>, "write" | "isSame">> {
  const read = fixed((value) => {
    if (isToken(value)) return isTextToken(value) ? value : undefined;
    const given: unknown[] = Array.isArray(value) ? value : [value];
    const items = given.flatMap((each) =>
      typeof each === "string" && !isToken(each) ? toList(each) : [each],
    );
    const checked = items.map((each) =>
      isTextToken(each) || isNumberToken(each) ? String(each) : item(each),
    );
    const texts = new Set(checked.filter((each) => typeof each === "string"));
    return checked.find((each) => each instanceof Mistake) ?? [...texts];
  });
  const write = (items: Items): string => [items].flat().join(separator);
  const sorted = (text: string): string => [...new Set(toList(text))].toSorted().join();
  return {
    key,
    read,
    write,
    imported: toList,
    isSame: (a, b) => sorted(a) === sorted(b),
  };
}

type Items = string | readonly string[];

/** A key that is either there, with this value, or unset. */
export function presenceAt(key: string, value: string): Form<boolean> & Pick<Row<boolean>, "write"> {
  return {
    key,
    read: flag,
    write: (isOn) => (isOn ? value : null),
    imported: (text) => text === value || undefined,
  };
}

export const textOf = (value: RawValue): string =>
  typeof value === "boolean" ? String(Number(value)) : String(value);

/** The empty string asks for a key to be unset. */
export const tableOf = <AnyRow extends Row>(rows: Readonly<Record<string, AnyRow>>): PropTable<AnyRow> =>
  new PropTable(rows, (value) => textOf(value) || undefined);

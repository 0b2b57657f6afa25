import type { ShownProp } from "../../kinds/guest/platform";
import type { DeclaredIntent, ObservedSettings, WantedField } from "../../kinds/settings/model";
import { type Diagnostic, error } from "../../spec/diagnostic";
import { fixed, matching, Mistake, notA, textual } from "../../spec/props/schema";
import { oneLine } from "../../spec/props/values";
import { parseBoolean } from "../codec/property-string";

/* Backup jobs, mappings and HA rules are each a section of one file of the cluster, with a name and a comment. */

const NEW_NAME = /^[a-z][\w-]+$/i;
const LONGEST_NAME = 50;

/** Older releases of Proxmox made up names that they would not take today, and those can still be adopted. */
export const sectionName = fixed(
  matching(/^[\w:-]{1,50}$/, "a name", `Use up to ${LONGEST_NAME} letters, digits, "_" and "-".`),
);

/** `prefix` goes before a key that would be no name by itself. */
export function nameOfKey(key: string, prefix: string): string {
  const name = key.replace(/[^\w-]+/g, "-");
  return (NEW_NAME.test(name) ? name : `${prefix}-${name}`).slice(0, LONGEST_NAME);
}

export function newNameProblems({ spec }: DeclaredIntent<unknown>, live?: ObservedSettings): Diagnostic[] {
  if (live || NEW_NAME.test(spec.defaultName)) return [];
  const summary = `Proxmox does not take "${spec.defaultName}" for a name.`;
  const fix = 'Start it with a letter, and go on with at least one letter, digit, "_" or "-".';
  return [error({ code: "name-invalid", prop: "name", summary, fix })];
}

/** It shares its line with the record, and Proxmox trims it. */
export const description = textual((value) => {
  const text = oneLine(value);
  if (text instanceof Mistake) return text;
  return text.includes("slotwise:{") || /[\u2028\u2029]/.test(text)
    ? notA("a description", value, 'Leave out line breaks, and "slotwise:{", which starts the record.')
    : text.trim();
});

export const nodeName = textual(matching(/^[a-z\d](?:[a-z\d.-]*[a-z\d])?$/i, "the name of a node"));

type Stated = string | number | boolean | undefined;

/** The field for each of these props that is stated. */
export function statedFields(
  rows: readonly (readonly [field: string, prop: string, value: Stated])[],
): [string, WantedField][] {
  return rows.flatMap(([field, prop, value]): [string, WantedField][] =>
    value === undefined
      ? []
      : [[field, { prop, value: String(typeof value === "boolean" ? Number(value) : value) }]],
  );
}

/** For plans: a field's prop, and how its text reads there. */
export const shownAsProp = (prop: string, show = (text: string): string => text): ShownProp => ({
  prop,
  show,
});

export const shownAsFlag = (prop: string): ShownProp =>
  shownAsProp(prop, (text) => String(parseBoolean(text) ?? text));

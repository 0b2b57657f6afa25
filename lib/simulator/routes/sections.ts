import { fail } from "../errors";
import type { Config } from "../model/state";
import { mapValues, omit } from "../records";
import { fieldOf, type Shape } from "../schema/field";

// Mappings, backup jobs and HA's groups are each a section of `key value` lines in a file, with the same habits.

export function assertSingleLines(values: readonly string[]): void {
  if (values.some((value) => /[\n\r]/.test(value))) fail("property contains a line feed");
}

/** What is read back: values are trimmed, and an empty one is not written. */
export function asWritten(options: Config): Config {
  const trimmed = mapValues(options, (value) => value.trim());
  return omit(trimmed, (key) => trimmed[key] === "");
}

/** With numbers for flags and integers. */
export function typedOptions(shape: Shape, options: Config): Record<string, string | number> {
  return mapValues(options, (value, key) => (fieldOf(shape, key)?.type === "string" ? value : Number(value)));
}

export function checkDeletions(
  deleted: readonly string[],
  { needed, optional, sent }: Readonly<Record<"needed" | "optional" | "sent", readonly string[]>>,
): void {
  for (const key of deleted) {
    if (needed.includes(key)) fail(`unable to delete required option '${key}'`);
    if (!optional.includes(key)) fail(`no such option '${key}'`);
    if (sent.includes(key)) fail(`cannot set and delete property '${key}' at the same time!`);
  }
}

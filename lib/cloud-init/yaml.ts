import { createRequire } from "node:module";
import type * as Yaml from "yaml";

/** It takes a twentieth of a small plan's time to load, and most stacks have no user-data. */
export const loadYaml = (): typeof Yaml => createRequire(__filename)("yaml") as typeof Yaml;

/** Characters that JSON leaves bare, but that PyYAML refuses or reads as a line break. */
const UNSAFE_CHARACTERS = /[\u007F-\u009F\u2028\u2029\uFEFF\uFFFE\uFFFF]/g;

/** cloud-init reads YAML 1.1, where a bare `no` is false and a MAC of digits is a number in base 60. */
export function toYaml(value: object): string {
  const text = loadYaml().stringify(value, {
    version: "1.1",
    defaultStringType: "QUOTE_DOUBLE",
    defaultKeyType: "PLAIN",
    doubleQuotedAsJSON: true,
    aliasDuplicateObjects: false,
    lineWidth: 0,
  });
  return escapeUnsafe(text);
}

/** JSON that is also safe to read as YAML. */
export const toJson = (value: unknown): string => escapeUnsafe(JSON.stringify(value));

const escapeUnsafe = (text: string): string =>
  text.replace(UNSAFE_CHARACTERS, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);

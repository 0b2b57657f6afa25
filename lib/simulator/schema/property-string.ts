import { fail } from "../errors";
import {
  cachedByShape,
  checkValues,
  fieldOf,
  formatted,
  type Field,
  type Release,
  type Shape,
} from "./field";

/** The sub-keys of a value such as `local:8,ssd=1`. */
export type Properties = Record<string, string>;

function normalizeBoolean(value: string): string {
  if (/^(on|yes|true)$/i.test(value)) return "1";
  return /^(off|no|false)$/i.test(value) ? "0" : value;
}

const defaultKeysIn = cachedByShape((shape) =>
  Object.entries(shape).filter(([, field]) => field.isDefaultKey),
);

function splitItems(shape: Shape, value: string, release: Release): Map<string, string> {
  const found = new Map<string, string>();
  const add = (key: string, item: string): void => {
    if (found.has(key)) fail(`duplicate key in comma-separated list property: ${key}`);
    found.set(key, item);
  };

  for (const part of value.split(",").filter((item) => item.trim() !== "")) {
    if (!part.includes("=")) {
      const [key, field] =
        defaultKeysIn(shape)[0] ?? fail("value without key, but schema does not define a default key");
      add(key, field.type === "boolean" && release === 9 ? normalizeBoolean(part) : part);
      continue;
    }
    const [, name = "", item = ""] =
      /^([^=]+)=(.+)$/.exec(part) ?? fail("missing key in comma-separated list property");
    const field = fieldOf(shape, name);
    if (field?.nameGoesTo) add(field.nameGoesTo, name);
    add(field?.aliasOf ?? name, field?.type === "boolean" ? normalizeBoolean(item) : item);
  }
  return found;
}

/** Reads a value that has already passed its checks. */
export function readProperties(shape: Shape, value = ""): Properties {
  return Object.fromEntries(splitItems(shape, value, 9));
}

/** Prints `first`, then the other sub-keys in ASCII order. */
export function printProperties(first: string, others: Properties): string {
  const items = Object.keys(others)
    .toSorted()
    .map((key) => `${key}=${others[key]}`);
  return [first, ...items].join(",");
}

/** A field that holds a property string. `checkWhole` sees it once every sub-key has passed. */
export function propertyString(shape: Shape, checkWhole?: (properties: Properties) => void): Field {
  return formatted((value, { path, release }) => {
    const items = splitItems(shape, value, release);
    const complaints = [...checkValues(shape, items, release, `${path}.`)];
    if (complaints.length > 0) {
      fail(["format error", ...complaints.map(([name, complaint]) => `${name}: ${complaint}`)].join("\n"));
    }
    checkWhole?.(Object.fromEntries(items));
  });
}

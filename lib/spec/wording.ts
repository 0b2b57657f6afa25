import { closest, distance } from "fastest-levenshtein";
import { isObject } from "./declaration";
import { isToken } from "./token";
import { isUrl, shownUrl } from "./url";

const LONGEST_QUOTE = 60;

/** A value as the subject of a sentence. Lists and objects are not quoted: they may hold anything. */
export function describeValue(value: unknown): string {
  if (isToken(value)) return "A Terraform token";
  if (typeof value === "string") {
    const text = isUrl(value) ? shownUrl(value) : value;
    return JSON.stringify(text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}…` : text);
  }
  if (Array.isArray(value)) return "A list";
  if (!isObject(value)) return String(value);
  if ("$secret" in value) return "A Secret";
  if ("$vm" in value) return "A Vm";
  if (isObject(value.$resource))
    return `The ${String(value.$resource.kind).replaceAll("-", " ")} "${String(value.$resource.key)}"`;
  if ("$image" in value) return "A CloudImage";
  return typeof value.$other === "string" ? value.$other : "An object";
}

/** `"a", "b" or "c"`. */
export function listChoices(choices: readonly string[]): string {
  const quoted = choices.map((choice) => `"${choice}"`);
  return [quoted.slice(0, -1).join(", "), quoted.at(-1)].filter(Boolean).join(" or ");
}

/** Points to the nearest known word, or else lists them. Those `elsewhere` are pointed to, but not listed. */
export function suggest(given: string, listed: readonly string[], elsewhere: readonly string[] = []): string {
  const known = [...listed, ...elsewhere];
  if (known.length === 0) return "There are none.";
  const match = nearest(given, known);
  return match === undefined ? `Use ${listChoices(listed)}.` : `Did you mean "${match}"?`;
}

/** The known word that was most likely meant, if any. */
export function nearest(given: string, known: readonly string[]): string | undefined {
  const simplify = (word: string): string => word.toLowerCase().replace(/^\w+\.|[_-]/g, "");
  const wanted = simplify(given.slice(0, LONGEST_QUOTE));
  const simplified = known.map(simplify);
  const best = closest(wanted, simplified);
  const isNear = distance(wanted, best) <= Math.max(2, wanted.length / 3);
  const match = isNear ? best : simplified.find((word) => word.includes(wanted) || wanted.includes(word));
  return known[simplified.indexOf(match ?? "")];
}

/** As one would type it. */
export const showCommand = (command: readonly string[]): string =>
  command.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : JSON.stringify(word))).join(" ");

import { isObject } from "../../spec/declaration";
import { TOKEN_IN_TEXT } from "../../spec/token";
import { digestOf } from "../digest";

/* Terraform reads every JSON string as a template. Here a string is always text, and only an `Expression` is code. */

export type Body = Readonly<Record<string, unknown>>;

export type Entry = readonly [key: string, value: unknown];

export class Expression {
  constructor(readonly source: string) {}
}

export const expression = (source: string): Expression => new Expression(source);

/** For a list or block that must be left out, and not written empty. */
export const unlessEmpty = <Blocks extends object>(blocks: Blocks): Blocks | undefined =>
  Object.keys(blocks).length > 0 ? blocks : undefined;

/** Escapes all text and leaves out what is undefined. Tokens stay, for the constructs to resolve. */
export function toJson(body: Body): Body {
  const stated = Object.entries(body).filter(([, value]) => value !== undefined);
  return Object.fromEntries(stated.map(([key, value]) => [escapeText(key), valueToJson(value)]));
}

function valueToJson(value: unknown): unknown {
  if (value instanceof Expression) return `\${${value.source}}`;
  if (typeof value === "string") return escapeText(value);
  if (Array.isArray(value)) return value.map(valueToJson);
  return isObject(value) ? toJson(value) : value;
}

function escapeText(text: string): string {
  // Splitting on a pattern with one group puts the tokens at the odd places.
  const parts = text.split(TOKEN_IN_TEXT);
  const escaped = parts.map((part, index) => {
    if (index % 2 === 1) return part;
    const literal = part.replace(/([$%])\{/g, "$1$1{");
    // A "$" just before a token would turn that into text.
    return index === parts.length - 1 ? literal : literal.replace(/\$+$/, (signs) => `\${"${signs}"}`);
  });
  return escaped.join("");
}

/** One line of text, as a string within an expression. */
export const quote = (text: string): string => `"${escapeText(text.replace(/["\\]/g, "\\$&"))}"`;

/** A block's name, which no other list of parts gives. It has a hash only where it cannot spell them out. */
export function blockName(...parts: readonly string[]): string {
  const [first = "", ...rest] = parts;
  const words = [first, ...rest.flatMap((part) => part.split("/"))];
  const name = words.join("_");
  if (/^[A-Za-z]/.test(name) && words.every((word) => /^[A-Za-z0-9-]+$/.test(word))) return name;
  return `_${name.replace(/[^A-Za-z0-9-]+/g, "_").slice(0, 60)}_${digestOf(parts)}`;
}

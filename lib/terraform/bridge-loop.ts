import { isObject } from "../spec/declaration";

/** Anything that one block can say to refer to another. */
const ADDRESS = /(?<![\w.-])(?:data\.)?[A-Za-z_][\w-]*\.[A-Za-z_][\w-]*/g;

/** The addresses on a way from `start` back to itself, if the synthesized stack has one. */
export function findLoop(config: unknown, start: string): string[] | undefined {
  const blocks = blocksOf(config);
  const ways = new Map([[start, [start]]]);
  for (const [address, way] of ways) {
    for (const next of referencesIn(blocks.get(address))) {
      if (next === start) return [...way, start];
      if (blocks.has(next) && !ways.has(next)) ways.set(next, [...way, next]);
    }
  }
  return undefined;
}

const entriesOf = (value: unknown): [string, unknown][] => (isObject(value) ? Object.entries(value) : []);

function blocksOf(config: unknown): Map<string, unknown> {
  const { resource, data, locals, module } = isObject(config) ? config : {};
  const named = (prefix: string, blocks: unknown): [string, unknown][] =>
    entriesOf(blocks).map(([name, body]) => [`${prefix}.${name}`, body]);
  return new Map([
    ...entriesOf(resource).flatMap(([type, blocks]) => named(type, blocks)),
    ...entriesOf(data).flatMap(([type, blocks]) => named(`data.${type}`, blocks)),
    ...named("local", locals),
    ...named("module", module),
  ]);
}

/** Only `depends_on` and strings with an interpolation can refer to anything. */
function referencesIn(value: unknown, isExpression = false): string[] {
  if (typeof value === "string")
    return isExpression || value.includes("${") ? (value.match(ADDRESS) ?? []) : [];
  if (Array.isArray(value)) return value.flatMap((item) => referencesIn(item, isExpression));
  return entriesOf(value).flatMap(([key, item]) => referencesIn(item, key === "depends_on"));
}

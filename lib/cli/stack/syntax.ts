import { parse, type Program } from "acorn";

/** The tree of a bundle. Nothing if it has syntax that Node knows and the parser does not yet. */
export function parseBundle(code: string): Program | undefined {
  try {
    return parse(code, { ecmaVersion: "latest", sourceType: "module", locations: true });
  } catch (problem) {
    if (problem instanceof SyntaxError) return undefined;
    throw problem;
  }
}

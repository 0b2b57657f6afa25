import type { AnyNode, CallExpression, Program } from "acorn";
import { ancestor, simple } from "acorn-walk";
import { type Bundle, parseBundle, placeFinder } from "./bundle";

export interface SynthCall {
  /** `file:line`. */
  readonly place: string;
  /** It is written inside a `catch` or a `finally`. */
  readonly mayFollowError: boolean;
  /** It is in no `try`, callback or async function, so it runs whatever becomes of the work that the file has started. */
  readonly isTopLevel: boolean;
  /** Calls that are statements of one block share this. They run one after the other, unless the program stops. */
  readonly block: AnyNode;
  /** As written, such as `app.synth`. */
  readonly callee: string;
}

export interface SynthSearch {
  readonly calls: readonly SynthCall[];
  /** The program imports something by a path that it works out as it runs. */
  readonly hasHiddenImports: boolean;
}

export const isInPackage = (path: string): boolean => /(?:^|[\\/])node_modules[\\/]/.test(path);

/** Looks for `app.synth()`, under any name, in the user's own files. Nothing if they cannot be parsed. */
export function findSynthCalls(bundle: Bundle): SynthSearch | undefined {
  const tree = parseBundle(bundle.code);
  if (!tree) return undefined;
  const placeAt = placeFinder(bundle);
  const ownPlace = ({ loc }: AnyNode): string | undefined => {
    const place = loc ? placeAt(loc.start.line - 1, loc.start.column) : undefined;
    return place === undefined || isInPackage(place) ? undefined : place;
  };

  const aliases = findAliases(tree);
  const calls: SynthCall[] = [];
  let hasHiddenImports = false;
  const noteImport = (node: AnyNode, path: AnyNode | undefined): void => {
    if (path?.type !== "Literal" && ownPlace(node)) hasHiddenImports = true;
  };
  ancestor(tree, {
    ImportExpression: (node) => noteImport(node, node.source),
    CallExpression(node, _state, ancestors): void {
      const { callee } = node;
      if (callee.type === "Identifier" && /^(?:__)?require\d*$/.test(callee.name)) {
        noteImport(node, node.arguments[0]);
      }
      const place = callsSynth(node, aliases) ? ownPlace(node) : undefined;
      if (!place) return;
      const [outer, statement] = ancestors.slice(-3);
      const isInBlock =
        statement?.type === "ExpressionStatement" && /^(?:BlockStatement|Program)$/.test(outer?.type ?? "");
      calls.push({
        place,
        mayFollowError: ancestors.some(isErrorPath),
        isTopLevel: !ancestors.some(isEnclosure),
        block: (isInBlock && outer) || node,
        callee: bundle.code.slice(callee.start, callee.end),
      });
    },
  });
  return { calls, hasHiddenImports };
}

/** The name in `x.name` or `x["name"]`. */
function propertyOf(node: AnyNode): unknown {
  if (node.type === "ChainExpression") return propertyOf(node.expression);
  return node.type === "MemberExpression" ? keyOf(node.property, node.computed) : undefined;
}

function keyOf(key: AnyNode, computed: boolean): unknown {
  if (key.type === "Literal") return key.value;
  return key.type === "Identifier" && !computed ? key.name : undefined;
}

/** The variables of `const run = app.synth` and `const { synth: run } = app`. */
function findAliases(tree: Program): Set<string> {
  const aliases = new Set<string>();
  simple(tree, {
    VariableDeclarator({ id, init }): void {
      if (id.type === "Identifier" && init && propertyOf(init) === "synth") aliases.add(id.name);
      for (const each of id.type === "ObjectPattern" ? id.properties : []) {
        const isSynth = each.type === "Property" && keyOf(each.key, each.computed) === "synth";
        if (isSynth && each.value.type === "Identifier") aliases.add(each.value.name);
      }
    },
  });
  return aliases;
}

/** An App's synth takes no argument, which tells it from `Testing.synth(stack)`. */
function callsSynth({ callee, arguments: args }: CallExpression, aliases: ReadonlySet<string>): boolean {
  const isSynth = (node: AnyNode): boolean =>
    node.type === "Identifier" ? aliases.has(node.name) : propertyOf(node) === "synth";
  if (isSynth(callee)) return args.length === 0;
  if (callee.type !== "MemberExpression") return false;
  const method = String(propertyOf(callee));
  if (["call", "apply", "bind"].includes(method)) return isSynth(callee.object);
  return ["then", "catch", "finally"].includes(method) && args.some(isSynth);
}

function isEnclosure(node: AnyNode, index: number, ancestors: readonly AnyNode[]): boolean {
  const { type } = node;
  if (type === "FunctionDeclaration") return node.async;
  // The bundler wraps some files as `__commonJS({ "main.js"() { … } })`.
  const call = ancestors[index - 3];
  const name = call?.type === "CallExpression" && call.callee.type === "Identifier" ? call.callee.name : "";
  return type === "TryStatement" || (type.includes("Function") && !/^__(?:commonJS|esm)/.test(name));
}

/** Whether the next of the ancestors, or else this very call, runs when there was an error. */
function isErrorPath(node: AnyNode, index: number, ancestors: readonly AnyNode[]): boolean {
  const child = ancestors[index + 1];
  if (node.type === "TryStatement") return child !== node.block;
  if (node.type !== "CallExpression" || child === node.callee) return false;
  const method = String(propertyOf(node.callee));
  return ["catch", "finally"].includes(method) || (method === "then" && child === node.arguments[1]);
}

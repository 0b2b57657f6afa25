// Finds the small changes that can be made to one TypeScript file.
import { parseAst } from "vitest/node";

/** Properties, variables and functions that only word a message. */
const WORDING = new Set(
  "summary fix changed prevented notBack refusal inUse describeEvidence Error".split(" "),
);

const OPERATORS = {
  "===": ["!=="],
  "!==": ["==="],
  "<": ["<=", ">="],
  "<=": ["<", ">"],
  ">": [">=", "<="],
  ">=": [">", "<"],
  "+": ["-"],
  "-": ["+"],
  "*": ["/"],
  "&&": ["||"],
  "||": ["&&"],
};
const COMPARISONS = new Set(["===", "!==", "<", "<=", ">", ">=", "in"]);
const OPPOSITE_METHODS = { some: "every", every: "some", startsWith: "endsWith", endsWith: "startsWith" };
const REMOVABLE_METHODS = new Set(["filter", "slice", "toSorted"]);
const QUESTION_METHODS = new Set(["some", "every", "includes", "has"]);

/** Each mutant has its `line`, the changed `source`, and a `name` that outlives edits elsewhere in the file. */
export function mutantsOf(source) {
  const text = (node) => source.slice(node.start, node.end);
  const mutants = [];
  const seen = new Map();

  function visit(node, parent, scope) {
    if (isDeclarative(node) || isWording(node, parent)) return;
    for (const replacement of new Set(replacementsOf(node, parent, text))) {
      if (replacement === text(node)) continue;
      const name = `${scope}: ${brief(text(node))} -> ${brief(replacement) || "(removed)"}`;
      seen.set(name, (seen.get(name) ?? 0) + 1);
      mutants.push({
        name: seen.get(name) > 1 ? `${name} (${seen.get(name)})` : name,
        line: source.slice(0, node.start).split("\n").length,
        source: spliced(source, node, replacement),
      });
    }
    for (const child of childrenOf(node)) visit(child, node, scope ?? node.id?.name);
  }

  visit(parseAst(source, { lang: "ts" }));
  return mutants;
}

function spliced(source, { type, start, end }, replacement) {
  const [before, after] = [source.slice(0, start), source.slice(end)];
  if (type.endsWith("Statement")) return `${before};${after}`;
  return replacement === "" ? before + after.replace(/^\s*,/, "") : `${before}(${replacement})${after}`;
}

function* replacementsOf(node, parent, text) {
  if (isCondition(node, parent)) yield* ["true", "false"];
  if (parent?.type === "ArrayExpression" || parent?.type === "ObjectExpression") yield "";
  switch (node.type) {
    case "BinaryExpression":
    case "LogicalExpression":
      if (node.operator === "??") yield* [text(node.left), text(node.right)];
      for (const operator of OPERATORS[node.operator] ?? [])
        yield `(${text(node.left)}) ${operator} (${text(node.right)})`;
      break;
    case "UnaryExpression":
      yield text(node.argument);
      break;
    case "Literal":
      if (typeof node.value === "boolean") yield String(!node.value);
      if (typeof node.value === "string" && !node.value.includes(" ")) yield '"mutant"';
      break;
    case "CallExpression": {
      const { object, property, optional } = node.callee;
      const method = property?.name;
      if (REMOVABLE_METHODS.has(method)) yield text(object);
      if (QUESTION_METHODS.has(method)) yield* ["true", "false"];
      if (Object.hasOwn(OPPOSITE_METHODS, method)) {
        const dot = optional ? "?." : ".";
        yield `${text(object)}${dot}${OPPOSITE_METHODS[method]}(${node.arguments.map(text).join(", ")})`;
      }
      break;
    }
    case "ExpressionStatement":
    case "ContinueStatement":
      yield "";
      break;
  }
  if (parent?.type === "TemplateLiteral" && node.type !== "TemplateElement") yield '""';
  if (
    parent?.type === "ReturnStatement" ||
    (parent?.type === "ArrowFunctionExpression" && parent.expression && parent.body === node)
  )
    yield node.type === "ArrayExpression" ? "[]" : "undefined";
}

function isCondition(node, parent) {
  const isLogic = (each) => each?.type === "LogicalExpression" && each.operator !== "??";
  return (
    (parent?.test === node && parent.type !== "SwitchCase") ||
    isLogic(node) ||
    isLogic(parent) ||
    (node.type === "BinaryExpression" && COMPARISONS.has(node.operator))
  );
}

function childrenOf(node) {
  // A shorthand property's key and value are one piece of text.
  if (node.type === "Property" && node.shorthand) return [];
  return Object.values(node)
    .flat()
    .filter((each) => typeof each?.type === "string");
}

/** A type, an import or a re-export. */
const isDeclarative = ({ type, source }) => Boolean(source) || /^TS(?!As|NonNull|Satisfies)/.test(type);

const isWording = (node, parent) =>
  [node.key, node.id, parent?.callee].some((each) => WORDING.has(each?.name));

function brief(code) {
  const line = code.replace(/\s+/g, " ");
  return line.length > 70 ? `${line.slice(0, 44)} … ${line.slice(-23)}` : line;
}

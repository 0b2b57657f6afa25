import type * as z from "zod";
import { isObject, propName, type PropPath, valueAt } from "../declaration";
import { type Diagnostic, error, type Finding } from "../diagnostic";
import { type IssueParams, notA, type Schema } from "./schema";

export interface ParsedProps<Output> {
  /** Without whatever is wrong, so that the rest can still be checked. Undefined if nothing is left. */
  readonly value: Output | undefined;
  readonly diagnostics: readonly Diagnostic[];
}

/** `path` is the construct's. */
export function parseProps<Output>(
  schema: Schema<Output>,
  props: unknown,
  path: string,
): ParsedProps<Output> {
  let result = schema.safeParse(props);
  if (result.success) return { value: result.data, diagnostics: [] };

  const diagnostics = result.error.issues.map((issue) => error({ path, ...explain(issue, props) }));
  for (let rest = props; !result.success && rest !== undefined; result = schema.safeParse(rest)) {
    rest = without(
      rest,
      result.error.issues.map((issue) => issue.path),
    );
  }
  return { value: result.data, diagnostics };
}

function explain(issue: z.core.$ZodIssue, props: unknown): Finding {
  const key = String(issue.path.at(-1));
  const params: IssueParams | undefined = issue.code === "custom" ? issue.params : undefined;
  const at = (path: PropPath, finding: Finding): Finding => ({
    ...finding,
    prop: propName(props, finding.prop === undefined ? path : [...path, finding.prop]) || undefined,
  });
  const notAt = (path: PropPath, expected: string, fix?: string): Finding =>
    at(path, notA(expected, valueAt(props, path), fix).finding);

  if (key.startsWith("$")) return notAt(issue.path.slice(0, -1), "a plain object");
  if (params?.finding) return at(issue.path, params.finding);
  if (params?.suggestFor) {
    const summary = `There is no prop "${key}" here.`;
    return at(issue.path, { code: "prop-unknown", summary, fix: params.suggestFor(key) });
  }
  const expected = issue.code === "invalid_type" ? issue.expected : undefined;
  if (expected === "array") return notAt(issue.path, "a list");
  // `props` describes its shape in the message.
  return notAt(issue.path, "an object", expected === "object" ? issue.message : undefined);
}

/** Blanks the values at `paths`. An object that is wrong for lack of a value goes as a whole. */
function without(value: unknown, paths: readonly PropPath[]): unknown {
  if (paths.length === 0) return value;
  if (paths.some((path) => path.length === 0 || valueAt(value, path.slice(0, 1)) === undefined)) {
    return undefined;
  }
  const below = (step: PropertyKey): PropPath[] =>
    paths.filter((path) => path[0] === step).map((path) => path.slice(1));
  if (Array.isArray(value)) {
    return value.map((item, index) => without(item, below(index))).filter((item) => item !== undefined);
  }
  const entries = isObject(value) ? Object.entries(value) : [];
  return Object.fromEntries(entries.map(([key, item]) => [key, without(item, below(key))]));
}

import type { TokenProp } from "../../lib/kinds/guest/parse/token-props";
import type { ResourceSpec } from "../../lib/spec/cluster";
import { type Diagnostic, error } from "../../lib/spec/diagnostic";
import { groupBy } from "../../lib/spec/group";
import { type KindParser, overlaps, type Parsed, validated } from "../../lib/spec/parse-cluster";

/** Gives the props of a resource that are tokens, its own and those among the cluster's defaults. */
export function unknownPropsLookup(
  tokens: readonly TokenProp[],
  clusterPath: string,
): (resourcePath: string) => string[] {
  const byPath = groupBy(tokens, ({ path }) => path);
  const shared =
    byPath.get(clusterPath)?.flatMap(({ prop }) => /^defaults\.(.+)/.exec(prop)?.[1] ?? []) ?? [];
  return (resourcePath) => [...shared, ...(byPath.get(resourcePath) ?? []).map(({ prop }) => prop)];
}

/**
 * A platform would judge a token by its placeholder. The bridge checks such a resource once Terraform has filled
 * it in. A native provider has no later chance, so there the verdicts on the other props count.
 */
export function validatedDespite(
  unknownProps: readonly string[],
  parsed: Parsed<ResourceSpec>,
  kind: KindParser,
  isNative: boolean,
): readonly Diagnostic[] {
  if (unknownProps.length > 0 && !isNative) return parsed.diagnostics;
  const isUnknown = ({ prop = "" }: Diagnostic): boolean => unknownProps.some((each) => overlaps(each, prop));
  return validated(parsed, kind).filter((each) => parsed.diagnostics.includes(each) || !isUnknown(each));
}

/** The bridge takes any token, a native provider those that reach the spec, and the direct route none. */
export function findTokenMistakes(tokens: readonly TokenProp[], route: string): Diagnostic[] {
  if (route === "bridge") return [];
  if (route === "direct") {
    const summary = "This is a token, whose value only Terraform can fill in.";
    const fix = "State a plain value, or deploy with `cdktf deploy`.";
    return tokens.map(({ path, prop }) => error({ code: "token-on-direct-route", path, prop, summary, fix }));
  }
  const summary = `This is a token, but the "${route}" route needs its value at synth.`;
  const fix = 'State a plain value, or use terraform: "bridge".';
  return tokens
    .filter(({ isWithheld }) => isWithheld)
    .map(({ path, prop }) => error({ code: "token-too-early", path, prop, summary, fix }));
}

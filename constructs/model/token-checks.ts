import type { Platform } from "../../lib/kinds/guest/rules";
import type { TerraformRoute } from "../../lib/spec/cluster";
import { type Diagnostic, error } from "../../lib/spec/diagnostic";
import { overlaps, withPlatformMistakes } from "../../lib/spec/parse-cluster";
import type { ParsedVm } from "../../lib/kinds/guest/parse/vm";
import type { TokenProp } from "../../lib/kinds/guest/parse/token-props";

/** Gives the props of a VM that are tokens, its own and those among the cluster's defaults. */
export function unknownPropsLookup(
  tokens: readonly TokenProp[],
  clusterPath: string,
): (vmPath: string) => string[] {
  const byPath = new Map<string, string[]>();
  for (const { path, prop } of tokens) byPath.set(path, [...(byPath.get(path) ?? []), prop]);
  const shared = byPath.get(clusterPath)?.flatMap((prop) => /^defaults\.(.+)/.exec(prop)?.[1] ?? []) ?? [];
  return (vmPath) => [...shared, ...(byPath.get(vmPath) ?? [])];
}

/**
 * A platform would judge a token by its placeholder. The bridge checks such a VM once Terraform has filled
 * it in. A native provider has no later chance, so there the verdicts on the other props count.
 */
export function withPlatformMistakesDespite(
  unknownProps: readonly string[],
  vm: ParsedVm,
  platform: Platform,
  isNative: boolean,
): readonly Diagnostic[] {
  if (unknownProps.length > 0 && !isNative) return vm.diagnostics;
  return withPlatformMistakes(vm, platform).filter(
    (each) => vm.diagnostics.includes(each) || !unknownProps.some((prop) => overlaps(prop, each.prop ?? "")),
  );
}

/** The bridge takes any token, a native provider those that reach the spec, and the direct route none. */
export function findTokenMistakes(
  tokens: readonly TokenProp[],
  route: TerraformRoute | "direct",
): Diagnostic[] {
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

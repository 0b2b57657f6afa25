import type { Platform } from "../../lib/plan/platform";
import type { ClusterSpec } from "../../lib/spec/cluster";
import { type ClusterDeclaration, propName, type VmDeclaration } from "../../lib/spec/declaration";
import { type Diagnostic, error } from "../../lib/spec/diagnostic";
import { overlaps, withPlatformMistakes } from "../../lib/spec/parse-cluster";
import type { ParsedVm } from "../../lib/spec/parse-vm";
import { findTokens } from "../../lib/spec/token";
import type { Audience } from "./analysis";

type WithProps = Pick<VmDeclaration, "path" | "props" | "added">;

export interface TokenInProp {
  readonly path: string;
  readonly prop: string;
  readonly value: unknown;
}

export function tokensIn({ path, props, added }: WithProps): TokenInProp[] {
  return [props, added].flatMap((root) =>
    findTokens(root).map((token) => ({ path, prop: propName(root, token.path), value: token.value })),
  );
}

export const everythingIn = (cluster: ClusterDeclaration): WithProps[] => [
  cluster,
  ...cluster.images,
  ...cluster.fleets,
  ...cluster.vms,
];

/**
 * A platform would judge a token by its placeholder. The bridge checks such a VM once Terraform has filled
 * it in. A native provider has no later chance, so there the verdicts on the other props count.
 */
export function platformMistakesDespiteTokens(
  vm: ParsedVm,
  [cluster, declared]: readonly [ClusterDeclaration, VmDeclaration],
  platform: Platform,
  isNative: boolean,
): readonly Diagnostic[] {
  const shared = tokensIn(cluster).flatMap(({ prop }) => /^defaults\.(.+)/.exec(prop)?.[1] ?? []);
  const unknown = [...shared, ...tokensIn(declared).map(({ prop }) => prop)];
  if (unknown.length > 0 && !isNative) return vm.diagnostics;
  return withPlatformMistakes(vm, platform).filter(
    (each) => vm.diagnostics.includes(each) || !unknown.some((prop) => overlaps(prop, each.prop ?? "")),
  );
}

/** The direct route takes no token, and a native provider only those that reach the spec. */
export function findTokenMistakes(
  declaration: ClusterDeclaration,
  spec: ClusterSpec,
  audience: Audience,
): Diagnostic[] {
  if (audience === "terraform" && spec.route === "bridge") return [];
  const tokens = everythingIn(declaration).flatMap(tokensIn);
  if (audience === "direct") {
    return tokens.map(({ path, prop }) =>
      error({
        code: "token-on-direct-route",
        path,
        prop,
        summary: "This is a token, whose value only Terraform can fill in.",
        fix: "State a plain value, or deploy with `cdktf deploy`.",
      }),
    );
  }
  const passed = new Set(findTokens(spec).map(({ value }) => String(value)));
  return tokens
    .filter(({ value }) => !passed.has(String(value)))
    .map(({ path, prop }) =>
      error({
        code: "token-too-early",
        path,
        prop,
        summary: `This is a token, but the "${spec.route}" route needs its value at synth.`,
        fix: 'State a plain value, or use terraform: "bridge".',
      }),
    );
}

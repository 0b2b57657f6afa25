import type { ResourceSpec } from "./cluster";
import type { Code } from "./codes";
import { type Diagnostic, error, warning } from "./diagnostic";
import { dependenciesFirst } from "./order";
import { isToken } from "./token";

/** Something that only one resource can have. Equal words mean the same thing. */
export interface Claim {
  readonly code: Code;
  readonly words: string;
  readonly prop?: string;
  /** Things that exist may share it already, and adopting them is no mistake. */
  readonly mayExist?: boolean;
}

export function findClashes<Spec extends ResourceSpec>(
  specs: readonly Spec[],
  claimsOf: (spec: Spec) => Claim[],
): Diagnostic[] {
  const holders = new Map<string, Spec>();
  return specs.flatMap((spec) =>
    claimsOf(spec).flatMap(({ code, words, prop, mayExist }) => {
      const holder = holders.get(words);
      if (!holder) holders.set(words, spec);
      if (!holder || isToken(words)) return [];
      const summary = `${words} is also used by ${holder === spec ? "another of its own devices" : holder.path}.`;
      const report = mayExist && spec.adopt && holder.adopt ? warning : error;
      return report({ code, path: spec.path, prop, summary, fix: "Change one of them." });
    }),
  );
}

/** The mistakes in how the resources of one cluster name, rename and wait for each other. */
export function checkKeys(specs: readonly ResourceSpec[]): Diagnostic[] {
  const byKey = new Map(specs.map((spec) => [spec.key, spec]));
  const diagnostics = findClashes(specs, ({ key, formerly }) => [
    { code: "key-clash", words: `The key "${key}"` },
    ...(formerly === undefined
      ? []
      : [{ code: "formerly-invalid", words: `The former key "${formerly}"`, prop: "formerly" } as const]),
  ]);
  for (const { formerly, path } of specs) {
    if (formerly === undefined || !byKey.has(formerly)) continue;
    const summary = `"${formerly}" is still declared, so this one cannot take its place.`;
    const fix = "Remove `formerly`, or the other declaration.";
    diagnostics.push(error({ code: "formerly-invalid", path, prop: "formerly", summary, fix }));
  }
  dependenciesFirst(
    byKey.values(),
    ({ after }) => after.flatMap((key) => byKey.get(key) ?? []),
    ({ path }, cycle) => {
      const summary = `These wait for each other: ${[...cycle, ...cycle.slice(0, 1)].map(({ key }) => key).join(" → ")}.`;
      const fix = "Remove one of the dependencies.";
      diagnostics.push(error({ code: "dependency-cycle", path, prop: "dependsOn", summary, fix }));
    },
  );
  return diagnostics;
}

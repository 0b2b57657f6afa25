import type { ClusterIdentity } from "../../engine/approval";
import { type ClusterPlan, hasChanges, isChanged } from "../../engine/plan";
import { kindsOf } from "../../platforms";
import type { ClusterSpec } from "../../spec/cluster";
import { type Diagnostic, formatDiagnostic, isError, isSlotwiseError, warning } from "../../spec/diagnostic";
import { groupBy } from "../../spec/group";
import { type BridgeFile, inputsIn } from "../../terraform/bridge-file";
import { declaredIn, inputsByKey, inputsOfCluster } from "../../terraform/bridge-inputs";
import { throwIfErrors } from "../errors";
import { parseWithInputs, planOf, withRun } from "./cluster";
import type { KnownInputs } from "./inbox";

/* Plans all that can be planned before the approval, while Terraform has yet to make what the rest needs. */

export interface KnownPlan {
  /** Unset if nothing can be planned yet. It lacks what is deferred. */
  readonly plan?: ClusterPlan;
  readonly cluster?: ClusterIdentity;
  /** Why each key is left to the late plan. */
  readonly deferred: ReadonlyMap<string, string>;
}

const UNKNOWN = "One of its props is not known until the apply.";
const FOLLOWS = "It goes with another of these.";

/** The props that are not known yet are missing from it, and so is a resource that cannot do without them. */
export function knownSpec(file: BridgeFile, { values, unknown }: KnownInputs): ClusterSpec {
  const { declaration } = file;
  const { spec, diagnostics } = parseWithInputs(file, values);
  const lacking = lackingKeys(file, unknown);
  const incomplete = new Set([
    ...declaredIn(declaration).flatMap(({ key, path }) => (lacking.has(key) ? path : [])),
    ...[declaration, ...declaration.fleets, ...declaration.images].flatMap(({ path, props }) =>
      inputsIn(props).some((name) => unknown.has(name)) ? path : [],
    ),
  ]);
  throwIfErrors(diagnostics.filter((each) => isError(each) && !incomplete.has(each.path ?? "")));
  return spec;
}

function lackingKeys({ declaration }: BridgeFile, unknown: ReadonlySet<string>): Set<string> {
  if (unknown.size === 0) return new Set();
  return new Set(
    [...inputsByKey(declaration)].flatMap(([key, names]) =>
      names.some((name) => unknown.has(name)) ? key : [],
    ),
  );
}

/** `only` is for a targeted run. */
export async function planKnown(
  file: BridgeFile,
  spec: ClusterSpec,
  { unknown }: KnownInputs,
  only: readonly string[] | undefined,
): Promise<KnownPlan> {
  const { declaration, late } = file;
  const deferAll = (why: string): KnownPlan => ({
    deferred: new Map([...declaredIn(declaration), ...spec.resources].map(({ key }) => [key, why])),
  });
  if (inputsOfCluster(declaration).some((name) => unknown.has(name)))
    return deferAll("A prop of the cluster is not known until the apply.");

  const deferred = new Map([...lackingKeys(file, unknown)].map((key) => [key, UNKNOWN]));
  // A known value may still name what Terraform has yet to make, such as a template.
  const mayWait = withDependents(spec, [
    ...(late?.dependents ?? []),
    ...lackingKeys(file, new Set(late?.groups.flat())),
  ]);
  const keyAt = new Map(spec.resources.toReversed().map(({ path, key }) => [path, key]));
  try {
    for (;;) {
      const held = new Map(
        [...deferred].map(([key, summary]) => [key, warning({ code: "not-reviewed", summary })]),
      );
      const { plan, cluster } = await withRun(file, { ...spec, held }, async (run) => {
        const planned = await planOf(run, "apply", only);
        return { plan: planned, cluster: hasChanges(planned) ? await run.identify() : undefined };
      });
      const errors = plan.diagnostics.filter(isError);
      if (errors.length === 0) return { ...withoutDeferred(plan, spec, deferred, mayWait), cluster };
      const byKey = groupBy(errors, ({ path = "" }) => keyAt.get(path) ?? "");
      if ([...byKey.keys()].some((key) => !mayWait.has(key) || deferred.has(key)))
        throwIfErrors(plan.diagnostics);
      for (const [key, [first]] of byKey) deferred.set(key, notYet(first));
    }
  } catch (problem) {
    // The cluster itself may be what Terraform has yet to make. If nothing is pending, the late plan fails at once.
    const errors = late && isSlotwiseError(problem) ? problem.diagnostics.filter(isError) : [];
    const [first] = errors;
    if (first && !errors.some(({ path }) => path?.startsWith(`${spec.path}/`)))
      return deferAll(notYet(first));
    throw problem;
  }
}

const notYet = (error: Diagnostic): string =>
  `It cannot be planned yet: ${formatDiagnostic({ ...error, path: undefined, fix: undefined })}`;

function withDependents({ resources }: ClusterSpec, keys: readonly string[]): Set<string> {
  const all = new Set(keys);
  const edges = resources.flatMap(({ key, after }) => after.map((first) => ({ key, first })));
  const dependents = groupBy(edges, ({ first }) => first);
  for (const key of all) for (const dependent of dependents.get(key) ?? []) all.add(dependent.key);
  return all;
}

/** Also defers those whose plans rest on the others': what waits for one, its implied rules, and a new guest's files. */
function withoutDeferred(
  plan: ClusterPlan,
  spec: ClusterSpec,
  held: ReadonlyMap<string, string>,
  mayWait: ReadonlySet<string>,
): KnownPlan {
  if (held.size === 0) return { plan, deferred: held };
  const kinds = kindsOf(plan.platform);
  const specs = spec.resources.filter(({ key }) => held.has(key));
  const scopes = new Set(specs.flatMap(({ key, fleet, formerly }) => [key, fleet, formerly]));
  const unmade = new Set(plan.resources.flatMap(({ key, id }) => (id === undefined ? key : [])));
  const ofNew = new Set(specs.flatMap(({ key, references = [] }) => (unmade.has(key) ? references : [])));
  const followers = plan.resources.filter((resource) => {
    const { key, kind, blocked } = resource;
    if (blocked) return mayWait.has(key);
    if (kinds(kind).isImplied) return isChanged(resource) && scopes.has(key.replace(/\/[^/]*$/, ""));
    return kinds(kind).holds === "no-data" && ofNew.has(key);
  });
  const deferred = new Map([...followers.map(({ key }) => [key, FOLLOWS] as const), ...held]);
  return { plan: { ...plan, resources: plan.resources.filter(({ key }) => !deferred.has(key)) }, deferred };
}

import { type ClusterPlan, hasChanges, hasHazard, isChanged, type ResourcePlan } from "../../engine/plan";
import type { ClusterSpec } from "../../spec/cluster";
import { valueAt } from "../../spec/declaration";
import { error } from "../../spec/diagnostic";
import { groupBy } from "../../spec/group";
import { BridgeNames, type PlanResult } from "../../terraform/bridge";
import type { BridgeFile } from "../../terraform/bridge-file";
import { declaredIn } from "../../terraform/bridge-inputs";
import { newRevisionId, readRevision } from "../../terraform/bridge-revision";
import { throwIfErrors } from "../errors";
import { planLines } from "../render/plan";
import { abridge, indent, line, paragraphs, print } from "../render/text";
import { Changes, hazardsOf, isRemoval, lastChanges } from "./changes";
import { lockOf, readBridgeFile } from "./cluster";
import { fingerprintBeside, fingerprintOf, pack, type PlanHandoff, triggerOf, writeHandoff } from "./handoff";
import { emptyInbox, type KnownInputs, type Query } from "./inbox";
import { type KnownPlan, knownSpec, planKnown } from "./known";
import { SENSITIVE, shownProps, whenRemoved } from "./props";
import { findTargeting, selectionOf, type Targeting, targetingProblem } from "./targets";
import { asMessage, failure } from "./text";
import { foreseeValues } from "./values";

const NOTHING = { foreseen: "", resources: "[]", removals: "{}", roster: "", deferred: "", targeted: "" };

/** Only reads. Mistakes are part of the result, for a precondition to fail on. */
export async function plan(path: string, query: Query): Promise<PlanResult> {
  const targeting = findTargeting();
  const file = readBridgeFile(path);
  try {
    return await planResult(file, emptyInbox(query, file.late?.groups), targeting);
  } catch (problem) {
    return { ...NOTHING, ...failure(file, problem) };
  }
}

async function planResult(file: BridgeFile, inputs: KnownInputs, targeting: Targeting): Promise<PlanResult> {
  const spec = knownSpec(file, inputs);
  const only = targetedKeys(file, spec, targeting);
  const known = await planKnown(file, spec, inputs, only);
  const { plan: planned, deferred, cluster } = known;
  if (planned && only) refuseUntargeted(planned, only);

  const isPartial = deferred.size > 0 || !planned;
  const head: PlanHandoff = {
    inputs: inputs.values,
    sensitive: inputs.sensitive,
    revision: newRevisionId(),
    fingerprint:
      planned && (isPartial ? fingerprintBeside(new Set(deferred.keys()), planned) : fingerprintOf(planned)),
    cluster,
    only,
    deferred: isPartial ? [...deferred.keys()] : undefined,
  };
  const changes = planned && new Changes(file, planned, head);
  const handoff = changes?.withRevisions() ?? head;
  const removals = planned?.resources.filter(takesAway).map((each) => [each.key, changes?.of(each)]) ?? [];
  const resources = attributesOf(file, spec, inputs, known, handoff);
  const groups = groupBy(resources, ([, input]) => JSON.stringify(input));
  const message = describe(spec, known);
  const values = planned ? await foreseeValues(file, spec, planned) : {};
  return {
    ...values,
    status: message === "" ? "quiet" : "reported",
    message,
    foreseen: Object.keys(values).join(),
    revision: planned ? triggerOf(planned, head.revision) : "",
    ticket: writeHandoff(handoff),
    resources: JSON.stringify(
      [...groups.values()].map((all) => ({ keys: all.map(([key]) => key), input: all[0][1] })),
    ),
    removals: JSON.stringify(Object.fromEntries(removals)),
    roster: pack([...resources.keys()].toSorted()),
    deferred: isPartial ? "true" : "",
    targeted: only ? "true" : "",
  };
}

const takesAway = (resource: ResourcePlan): boolean =>
  isRemoval(resource) || hazardsOf(resource).includes("data-loss");

function targetedKeys(file: BridgeFile, spec: ClusterSpec, targeting: Targeting): string[] | undefined {
  const names = new BridgeNames(spec.owner);
  const declared = [...declaredIn(file.declaration), ...spec.resources].map(({ key }) => key);
  const keys = new Set([...declared, ...(lockOf(file).read(spec.owner)?.resources.keys() ?? [])]);
  const problem = targetingProblem(targeting, names, [...keys]);
  if (problem) throwIfErrors([error({ ...problem, path: spec.path })]);
  const isSelected = selectionOf(targeting, names);
  // No key is empty, while an empty list would mean all.
  return isSelected && ["", ...[...keys].filter(isSelected)];
}

/** The engine takes a key for all that is below it too, which Terraform's plan would not show. */
function refuseUntargeted({ resources, owner, path }: ClusterPlan, only: readonly string[]): void {
  const targeted = new Set(only);
  const others = resources.filter((each) => isChanged(each) && !targeted.has(each.key));
  if (others.length === 0) return;
  const summary = `What this run targets would change ${abridge(others.map(({ key }) => `"${key}"`))} too.`;
  const fix = `Also target ${abridge(others.map(({ key }) => new BridgeNames(owner).addressOf(key)))}.`;
  throwIfErrors([error({ code: "target-partial", path, summary, fix })]);
}

/** The late plan fills these in. */
const UNKNOWN_CHANGE = { revision: null, action: null, hazards: null, changes: null };

/** By key, for all that is to be in the stack afterwards. */
function attributesOf(
  { declaration, late }: BridgeFile,
  spec: ClusterSpec,
  { values, sensitive }: KnownInputs,
  { plan: planned, deferred }: KnownPlan,
  handoff: PlanHandoff,
): Map<string, object> {
  // The same words whether or not such a value is known yet, so that its becoming known is no change.
  const standIns = new Map([
    ...sensitive.map((name) => [name, SENSITIVE] as const),
    ...(late?.groups.flat() ?? []).map((name) => [name, "(from Terraform)"] as const),
  ]);
  const changes = planned && lastChanges(planned, handoff);
  const declared = new Map(declaredIn(declaration).map((each) => [each.key, each]));
  const specs = new Map(spec.resources.map((each) => [each.key, each]));
  const blocked = planned?.resources.filter((each) => each.blocked) ?? [];
  const all = [...blocked, ...spec.resources, ...declared.values()].map(({ key, kind }) => {
    const input = {
      kind,
      props: shownProps(declared.get(key) ?? { props: {} }, values, standIns),
      when_removed: whenRemoved(kind, valueAt(specs.get(key), ["whenRemoved"])),
      ...(deferred.has(key) ? UNKNOWN_CHANGE : (changes?.get(key) ?? readRevision())),
    };
    return [key, input] as const;
  });
  return new Map(all);
}

/** Unlike on the command line, a destroy is no consent in itself: Terraform may not have meant one. */
export const lacksConsent = (planned: ClusterPlan): boolean =>
  hasHazard(planned, "data-loss") && !planned.options.allow.includes("data-loss");

const DEFERRED =
  "Planned only during the apply, which will not restart, detach, move or erase anything of these:";

/** Terraform shows this before the approval, and once more after the apply. */
function describe({ path }: ClusterSpec, { plan: planned, deferred }: KnownPlan): string {
  const isWorthShowing =
    planned !== undefined &&
    (hasChanges(planned) ||
      planned.strays.length > 0 ||
      planned.resources.some(({ blocked, waiting }) => blocked !== undefined || waiting.length > 0) ||
      planned.diagnostics.some(({ severity }) => severity === "warning"));
  const reasons = [...groupBy(deferred, ([, why]) => why)].map(([why, all]) =>
    line(`${abridge(all.map(([key]) => key))}: ${why}`),
  );
  const lines = paragraphs([
    reasons.length > 0 ? [line(DEFERRED), ...indent(reasons)] : [],
    isWorthShowing ? planLines([planned]) : [],
    planned && lacksConsent(planned)
      ? [line("This erases data, so it deploys only with SLOTWISE_ALLOW=data-loss.")]
      : [],
  ]);
  const heading = `Not an error. This is slotwise's plan for ${path}, as of the start of this run:`;
  return lines.length > 0 ? asMessage(heading, print(lines)) : "";
}

import { type ClusterPlan, isChanged } from "../../engine/plan";
import { kindsOf } from "../../platforms";
import type { ClusterSpec } from "../../spec/cluster";
import { error, SlotwiseError } from "../../spec/diagnostic";
import type { LateResult } from "../../terraform/bridge";
import type { BridgeFile } from "../../terraform/bridge-file";
import { readRevision } from "../../terraform/bridge-revision";
import { Changes, hazardsOf, isRemoval, lastChanges } from "./changes";
import { checkedPlan, checkedSpec, readBridgeFile, withRun } from "./cluster";
import {
  fingerprintBeside,
  fingerprintOf,
  type PlanHandoff,
  readHandoff,
  triggerOf,
  writeHandoff,
} from "./handoff";
import { inputsAmong, type Query } from "./inbox";
import { failure } from "./text";

/* Plans what was deferred, once Terraform knows its inputs. No one reviews that, so only harmless work may follow. */

export async function planLate(path: string, { values, sensitive }: Query): Promise<Partial<LateResult>> {
  const reviewed = values.ticket ? readHandoff(values.ticket) : undefined;
  if (!reviewed?.deferred) return {};
  const file = readBridgeFile(path);
  try {
    return await complete(file, {
      ...reviewed,
      inputs: { ...reviewed.inputs, ...inputsAmong(values) },
      sensitive: [...(reviewed.sensitive ?? []), ...sensitive],
    });
  } catch (problem) {
    return failure(file, problem);
  }
}

async function complete(file: BridgeFile, reviewed: PlanHandoff): Promise<LateResult> {
  const spec = checkedSpec(file, reviewed.inputs);
  const deferred = new Set(reviewed.deferred);
  const planWith = (held: PlanHandoff["held"]): Promise<ClusterPlan> =>
    withRun(file, holding(spec, held), (run) => checkedPlan(run, "apply", reviewed.only));

  const draft = await planWith([]);
  const isWhollyUnseen = reviewed.fingerprint === undefined;
  if (!isWhollyUnseen && fingerprintBeside(deferred, draft) !== reviewed.fingerprint) {
    const summary = "The plan is no longer the one that was reviewed. Nothing was changed on the cluster.";
    throw new SlotwiseError({
      code: "plan-stale",
      path: spec.path,
      summary,
      fix: "Run `cdktf deploy` again.",
    });
  }
  const held = draft.resources
    .filter((each) => isChanged(each) && (isWhollyUnseen || deferred.has(each.key)))
    .flatMap((each) => {
      const isOwnRemoval = isRemoval(each) && !kindsOf(draft.platform)(each.kind).isImplied;
      const hazards = [...(isOwnRemoval ? [each.action] : []), ...hazardsOf(each)];
      return hazards.length > 0 ? [[each.key, hazards.join(", ")] as const] : [];
    });
  const plan = held.length > 0 ? await planWith(held) : draft;

  const head = { ...reviewed, deferred: undefined, held, fingerprint: fingerprintOf(plan) };
  const handoff = new Changes(file, plan, head).withRevisions();
  const changes = lastChanges(plan, handoff);
  return {
    status: "quiet",
    message: "",
    revision: triggerOf(plan, reviewed.revision),
    ticket: writeHandoff(handoff),
    changes: JSON.stringify(
      Object.fromEntries([...deferred].map((key) => [key, changes.get(key) ?? readRevision()])),
    ),
  };
}

/** The run then does the rest, and fails for these. */
export function holding(spec: ClusterSpec, held: PlanHandoff["held"] = []): ClusterSpec {
  const fix =
    "Deploy again: its inputs are known now, so the plan will show it. " +
    "If one of them is unknown at every plan, as timestamp() is, give it a value that is not.";
  const reasons = held.map(([key, hazards]) => {
    const summary = `It is left as it is, since no plan has shown what it now needs: ${hazards}.`;
    return [key, error({ code: "not-reviewed", summary, fix })] as const;
  });
  return { ...spec, held: new Map(reasons) };
}

import { clusterDifference } from "../../engine/approval";
import type { ApplyOptions } from "../../engine/execute";
import { type ClusterPlan, hasChanges } from "../../engine/plan";
import type { ClusterRun } from "../../engine/run";
import { type Finding, SlotwiseError } from "../../spec/diagnostic";
import type { BridgeFile, InputValues } from "../../terraform/bridge-file";
import { problemsOf } from "../errors";
import { interruptible } from "../interrupt";
import { plainProgress } from "../progress/plain";
import { planLines } from "../render/plan";
import { resultLines } from "../render/result";
import { type Line, line, print } from "../render/text";
import { findOccasion } from "./caller";
import { checkedPlan, checkedSpec, lenientSpec, withRun } from "./cluster";
import { fingerprintOf, type PlanHandoff } from "./handoff";
import { NEEDS_CONSENT } from "./occasion";
import { lacksConsent } from "./plan";

const show = (lines: readonly Line[]): void => void process.stdout.write(print(lines));
const say = (text: string): void => show([line(text)]);

/** Plans again, and goes on only if that is the plan that was reviewed. */
export function apply(file: BridgeFile, handoff: PlanHandoff): Promise<void> {
  return withRun(file, checkedSpec(file, handoff.inputs), async (run) => {
    const plan = await checkedPlan(run, "apply");
    if (lacksConsent(plan)) {
      const fix = "To go ahead, deploy with SLOTWISE_ALLOW=data-loss.";
      refuse(plan, { code: "consent-missing", summary: "This plan erases data.", fix });
    }
    if (hasChanges(plan)) {
      const elsewhere = handoff.cluster && clusterDifference(handoff.cluster, await run.identify());
      if (elsewhere !== undefined || fingerprintOf(plan) !== handoff.fingerprint) {
        const summary = `The plan is no longer the one that was reviewed.${elsewhere ? ` ${elsewhere}` : ""}`;
        refuse(plan, { code: "plan-stale", summary, fix: "Run `cdktf deploy` again." });
      }
    }
    await execute(run, plan, { revision: handoff.revision });
  });
}

export async function destroy(file: BridgeFile, inputs: InputValues): Promise<void> {
  const occasion = findOccasion(process.env);
  if (occasion === "replacement")
    return say("Terraform is only replacing this resource, so nothing is removed from the cluster.");
  await withRun(file, lenientSpec(file, inputs), async (run) => {
    const plan = await checkedPlan(run, "destroy");
    // Removing a firewall group or a token erases no data, but Terraform may not have meant that either.
    if (occasion !== "destroy" && hasChanges(plan) && !plan.options.allow.includes("data-loss"))
      refuse(plan, { code: "consent-missing", ...NEEDS_CONSENT[occasion] });
    show(planLines([plan]));
    await execute(run, plan, {});
  });
}

function refuse(plan: ClusterPlan, finding: Finding): never {
  show(planLines([plan]));
  const summary = `${finding.summary} Nothing was changed.`;
  throw new SlotwiseError({ ...finding, path: plan.path, summary });
}

async function execute(run: ClusterRun, plan: ClusterPlan, options: ApplyOptions): Promise<void> {
  const progress = plainProgress(say);
  const { ok, resources } = await interruptible(
    (signal) => run.apply(plan, { ...options, signal, onEvent: (event) => progress.onEvent(event) }),
    () => say("Left at once. The next deploy picks up any task that is still running."),
  );
  if (!ok || hasChanges(plan)) show(resultLines(resources, ok));
  if (!ok) throw new SlotwiseError(problemsOf(resources));
}

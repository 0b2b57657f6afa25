import { clusterDifference } from "../../engine/approval";
import type { ApplyOptions } from "../../engine/execute";
import { type ClusterPlan, hasChanges } from "../../engine/plan";
import type { ClusterRun } from "../../engine/run";
import { type Finding, SlotwiseError } from "../../spec/diagnostic";
import { problemsOf } from "../errors";
import { interruptible } from "../interrupt";
import { plainProgress } from "../progress/plain";
import { planLines } from "../render/plan";
import { resultLines } from "../render/result";
import { type Line, line, print } from "../render/text";
import { checkedPlan, checkedSpec, readBridgeFile, withRun } from "./cluster";
import { fingerprintOf, readHandoff } from "./handoff";
import { holding } from "./late";
import { lacksConsent } from "./plan";

export const show = (lines: readonly Line[]): void => void process.stdout.write(print(lines));
export const say = (text: string): void => show([line(text)]);

/** Plans again, and goes on only if that is the plan that was reviewed. Of the two blocks that call it, one does the work. */
export async function apply(path: string, ticket: string | undefined, isForTargets: boolean): Promise<void> {
  const handoff = readHandoff(ticket);
  if ((handoff.only !== undefined) !== isForTargets) return;
  const file = readBridgeFile(path);
  await withRun(file, holding(checkedSpec(file, handoff.inputs), handoff.held), async (run) => {
    const plan = await checkedPlan(run, "apply", handoff.only);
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
    await execute(run, plan, { revision: handoff.revision, revisions: new Map(handoff.revisions) });
  });
}

export function refuse(plan: ClusterPlan, finding: Finding): never {
  show(planLines([plan]));
  const summary = `${finding.summary} Nothing was changed.`;
  throw new SlotwiseError({ ...finding, path: plan.path, summary });
}

export async function execute(run: ClusterRun, plan: ClusterPlan, options: ApplyOptions): Promise<void> {
  const progress = plainProgress(say);
  const { ok, resources } = await interruptible(
    (signal) => run.apply(plan, { ...options, signal, onEvent: (event) => progress.onEvent(event) }),
    () => say("Left at once. The next deploy picks up any task that is still running."),
  );
  if (!ok || hasChanges(plan)) show(resultLines(resources, ok));
  if (!ok) throw new SlotwiseError(problemsOf(resources));
}

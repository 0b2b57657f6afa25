import { clusterDifference } from "../../engine/approval";
import type { ApplyOptions } from "../../engine/execute";
import { type ClusterPlan, hasChanges } from "../../engine/plan";
import type { ClusterRun } from "../../engine/run";
import type { Code } from "../../spec/codes";
import { SlotwiseError } from "../../spec/diagnostic";
import type { BridgeFile, InputValues } from "../../terraform/bridge-file";
import { readAllowances } from "../choices";
import { problemsOf, throwIfErrors } from "../errors";
import { interruptible } from "../interrupt";
import { plainProgress } from "../progress/plain";
import { renderPlan } from "../render/plan";
import { renderResult } from "../render/result";
import { printable } from "../render/text";
import { findOccasion } from "./caller";
import { checkedSpec, lenientSpec, withRun } from "./cluster";
import { DOUBTS } from "./doubts";
import { fingerprintOf, type PlanHandoff } from "./handoff";
import { lacksConsent } from "./plan";
import { PLAIN } from "./text";

const show = (text: string): void => void process.stdout.write(text);

/** Plans again, and goes on only if that is the plan that was reviewed. */
export function apply(file: BridgeFile, handoff: PlanHandoff): Promise<void> {
  return withRun(file, checkedSpec(file, handoff.inputs), async (run) => {
    const plan = await run.plan({ allow: readAllowances([], process.env) });
    throwIfErrors(plan.diagnostics);
    if (lacksConsent(plan)) {
      refuse(
        plan,
        "consent-missing",
        "This plan erases data.",
        "To go ahead, deploy with SLOTWISE_ALLOW=data-loss.",
      );
    }
    if (hasChanges(plan)) {
      const elsewhere = handoff.cluster && clusterDifference(handoff.cluster, await run.identify());
      if (elsewhere !== undefined || fingerprintOf(plan) !== handoff.fingerprint) {
        const summary = ["The plan is no longer the one that was reviewed.", elsewhere]
          .filter(Boolean)
          .join(" ");
        refuse(plan, "plan-stale", summary, "Run `cdktf deploy` again.");
      }
    }
    await execute(run, plan, { revision: handoff.revision });
  });
}

export async function destroy(file: BridgeFile, inputs: InputValues): Promise<void> {
  const occasion = findOccasion(process.env);
  if (occasion === "replacement")
    return show("Terraform is only replacing this resource, so the VMs stay.\n");
  const allow = readAllowances([], process.env);
  await withRun(file, lenientSpec(file, inputs), async (run) => {
    const plan = await run.plan({ mode: "destroy", allow });
    throwIfErrors(plan.diagnostics);
    if (occasion !== "destroy" && lacksConsent(plan)) {
      refuse(plan, "consent-missing", DOUBTS[occasion].summary, DOUBTS[occasion].fix);
    }
    show(renderPlan([plan], PLAIN));
    await execute(run, plan, {});
  });
}

function refuse(plan: ClusterPlan, code: Code, summary: string, fix: string): never {
  show(renderPlan([plan], PLAIN));
  throw new SlotwiseError({ code, path: plan.path, summary: `${summary} Nothing was changed.`, fix });
}

async function execute(run: ClusterRun, plan: ClusterPlan, options: ApplyOptions): Promise<void> {
  const progress = plainProgress((text) => show(`${printable(text)}\n`));
  const { ok, resources } = await interruptible(
    (signal) => run.apply(plan, { ...options, signal, onEvent: (event) => progress.onEvent(event) }),
    () => show("Left at once. The next deploy picks up any task that is still running.\n"),
  );
  if (!ok || hasChanges(plan)) show(renderResult(resources, ok, PLAIN));
  if (!ok) throw new SlotwiseError(problemsOf(resources));
}

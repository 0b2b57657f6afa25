import { type ClusterPlan, hasChanges, hasHazard } from "../../engine/plan";
import { isSlotwiseError } from "../../spec/diagnostic";
import type { PlanResult } from "../../terraform/bridge";
import type { BridgeFile, InputValues } from "../../terraform/bridge-file";
import { planLines } from "../render/plan";
import { print } from "../render/text";
import { checkedPlan, checkedSpec, withRun } from "./cluster";
import { fingerprintOf, newRevision, triggerOf, writeHandoff } from "./handoff";
import { asMessage, explain } from "./text";
import { foreseeValues } from "./values";

/** Only reads. Mistakes are part of the result, for a precondition to fail on. */
export async function plan(file: BridgeFile, inputs: InputValues): Promise<PlanResult> {
  try {
    const spec = checkedSpec(file, inputs);
    return await withRun(file, spec, async (run) => {
      const planned = await checkedPlan(run, "apply");
      const revision = newRevision();
      const cluster = hasChanges(planned) ? await run.identify() : undefined;
      const message = describe(planned);
      const values = await foreseeValues(file, spec, planned);
      return {
        ...values,
        status: message === "" ? "quiet" : "reported",
        message,
        foreseen: Object.keys(values).join(),
        revision: triggerOf(planned, revision),
        ticket: writeHandoff({ inputs, revision, fingerprint: fingerprintOf(planned), cluster }),
      };
    });
  } catch (problem) {
    if (!isSlotwiseError(problem)) throw problem;
    const message = asMessage(`slotwise cannot plan ${file.declaration.path}:`, explain(problem));
    return { status: "failed", message, foreseen: "", revision: "", ticket: "" };
  }
}

/** Unlike on the command line, a destroy is no consent in itself: Terraform may not have meant one. */
export const lacksConsent = (planned: ClusterPlan): boolean =>
  hasHazard(planned, "data-loss") && !planned.options.allow.includes("data-loss");

/** Terraform shows this before the approval, and once more after the apply. */
function describe(planned: ClusterPlan): string {
  const hasRemarks =
    planned.strays.length > 0 ||
    planned.resources.some(({ blocked, waiting }) => blocked !== undefined || waiting.length > 0) ||
    planned.diagnostics.some(({ severity }) => severity === "warning");
  if (!hasChanges(planned) && !hasRemarks) return "";
  const advice = lacksConsent(planned)
    ? "\nThis erases data, so it deploys only with SLOTWISE_ALLOW=data-loss."
    : "";
  const heading = `Not an error. This is slotwise's plan for ${planned.path}, as of the start of this run:`;
  return asMessage(heading, print(planLines([planned])) + advice);
}

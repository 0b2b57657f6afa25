import type { Finding } from "../../spec/diagnostic";
import { changed, type Erasure, type GateRequest } from "./erasure";

export function unfinishedProgram(step: string): Finding {
  const summary = `The program ended before its app.synth(), so it may remove nothing, and this plan would ${step}.`;
  return { code: "program-unfinished", summary, fix: "Mend whatever stopped it." };
}

/** The program ran to its end, the reviewed plan listed this very thing, and consent was given. */
export function unintended(erasure: Erasure, { kind, intent, live, approval }: GateRequest): Finding[] {
  if (intent.isUnfinished && erasure.isRemoval) return [unfinishedProgram(kind.describe(erasure.steps[0]))];
  if (!approval) return [];

  const isThisOne = approval.plan.action === "create" || approval.plan.id === live.id;
  const unlisted = erasure.steps.find((step) => !isThisOne || !approval.covers(step, live));
  if (unlisted) {
    const summary = `The ${kind.noun} has changed since the plan, which did not list "${kind.describe(unlisted)}".`;
    return [changed(intent, summary)];
  }
  if (approval.hasConsent || !erasure.needsConsent) return [];
  const summary = "This erases data, which needs consent by name.";
  return [{ code: "consent-missing", summary, fix: "To go ahead, add --allow data-loss." }];
}

import { carriesConsent, type ClusterPlan, hasChanges, hasHazard } from "../engine/plan";
import { SlotwiseError } from "../spec/diagnostic";
import { planLines } from "./render/plan";
import type { Report } from "./report";

export const lacksConsentToErase = (plan: ClusterPlan): boolean =>
  hasHazard(plan, "data-loss") && !carriesConsent(plan);

/** Returns only if these plans may be applied: by the flags given, or by an answer at the terminal. */
export async function obtainConsent(
  plans: readonly ClusterPlan[],
  hasYes: boolean,
  report: Report,
): Promise<void> {
  const isComplete = !plans.some(lacksConsentToErase);
  if (!plans.some(hasChanges) || (hasYes && isComplete)) return;

  // `--yes` promises that nobody is asked, so it cannot fall back on the prompt.
  if (hasYes || !process.stdin.isTTY || !process.stderr.isTTY) {
    const missing = [...(hasYes ? [] : ["--yes"]), ...(isComplete ? [] : ["--allow data-loss"])];
    const reason = isComplete
      ? "There is no terminal to ask at."
      : "This plan erases data, which needs consent by name.";
    const fix = `To go ahead, add ${missing.join(" ")}.`;
    throw new SlotwiseError({ code: "consent-missing", summary: `${reason} Nothing was changed.`, fix });
  }
  report.ensureSeen(planLines(plans));
  if (!(await ask(plans.some((plan) => hasHazard(plan, "data-loss"))))) {
    throw new SlotwiseError({ code: "cancelled", summary: "Cancelled. Nothing was changed." });
  }
}

async function ask(erases: boolean): Promise<boolean> {
  const { confirm, text } = await import("@clack/prompts");
  const output = process.stderr;
  if (!erases) return (await confirm({ message: "Apply this plan?", initialValue: false, output })) === true;
  const answer = await text({ message: 'This erases data for good. Type "yes" to go ahead.', output });
  return typeof answer === "string" && answer.trim().toLowerCase() === "yes";
}

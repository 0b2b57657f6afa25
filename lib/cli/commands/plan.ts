import { hasChanges } from "../../engine/plan";
import { failIfBlocked, planClusters, readRequest, withClusters } from "../clusters";
import { failOn } from "../fail-on";
import type { Flags } from "../flags";
import { planLines } from "../render/plan";
import type { Report } from "../report";

export async function plan(entry: string | undefined, flags: Flags, report: Report): Promise<void> {
  const request = readRequest("apply", entry, flags);
  const markdown = flags.format === "markdown" ? await import("../render/markdown") : undefined;
  if (markdown) report.writeFailuresAs(markdown.failureMarkdown);
  return withClusters(request, report, async (connected) => {
    const planned = await planClusters(connected, request.options, report);
    const plans = planned.map((cluster) => cluster.plan);
    if (markdown) report.write(markdown.planMarkdown(plans));
    else report.show(planLines(plans));
    if (flags.out !== undefined) {
      await (await import("../saved-plan")).savePlan(flags.out, request, planned);
      const command = `slotwise apply --plan ${flags.out}${request.simulate ? " --simulate" : ""}`;
      report.tell(`Saved. To apply exactly this: ${command}`);
    }
    if (flags.detailedExitcode && plans.some(hasChanges)) report.exitCode = 2;
    failOn(flags.failOn ?? [], plans, report);
    failIfBlocked(plans, report);
  });
}

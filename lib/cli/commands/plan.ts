import { hasChanges } from "../../engine/plan";
import type { Flags } from "../flags";
import { planLines } from "../render/plan";
import type { Report } from "../report";
import { failIfBlocked, planClusters, readRequest, withClusters } from "../clusters";

export function plan(entry: string | undefined, flags: Flags, report: Report): Promise<void> {
  const request = readRequest("apply", entry, flags);
  return withClusters(request, report, async (connected) => {
    const planned = await planClusters(connected, request.options, report);
    const plans = planned.map((cluster) => cluster.plan);
    report.show(planLines(plans));
    if (flags.out !== undefined) {
      await (await import("../saved-plan")).savePlan(flags.out, request, planned);
      const command = `slotwise apply --plan ${flags.out}${request.simulate ? " --simulate" : ""}`;
      report.tell(`Saved. To apply exactly this: ${command}`);
    }
    if (flags.detailedExitcode && plans.some(hasChanges)) report.exitCode = 2;
    failIfBlocked(plans, report);
  });
}

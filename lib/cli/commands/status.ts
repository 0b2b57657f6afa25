import { isError } from "../../spec/diagnostic";
import { failIfBlocked, readRequest, withClusters } from "../clusters";
import { failOn } from "../fail-on";
import type { Flags } from "../flags";
import { showOrphans } from "../orphans";
import { statusLines } from "../render/status";
import type { Report } from "../report";

export function status(entry: string | undefined, flags: Flags, report: Report): Promise<void> {
  const request = { ...readRequest("apply", entry, flags), frozen: false };
  // What is, not what SLOTWISE_ALLOW would let an apply do about it.
  const options = { ...request.options, allow: [] };
  return withClusters(request, report, async (connected) => {
    const plans = await Promise.all(connected.clusters.map(({ run }) => run.plan(options)));
    report.add(({ plansJson }) => plansJson(plans));
    // An error may have kept a cluster's resources from being planned, which is not the same as having none.
    const known = plans.filter((plan) => plan.resources.length > 0 || !plan.diagnostics.some(isError));
    // What stops an apply must not hide them, so errors come after the table.
    const shown = known.map((plan) => ({
      ...plan,
      diagnostics: plan.diagnostics.filter((each) => !isError(each)),
    }));
    report.show(statusLines(shown));
    if (flags.orphans) await showOrphans(connected.clusters, report);
    failOn(flags.failOn ?? [], plans, report);
    const errors = plans.flatMap((plan) => plan.diagnostics).filter(isError);
    if (errors.length > 0) report.fail(errors);
    failIfBlocked(plans, report);
  });
}

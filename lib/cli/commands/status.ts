import type { Flags } from "../flags";
import { renderStatus } from "../render/status";
import type { Report } from "../report";
import { failIfBlocked, planClusters, readRequest, withSession } from "../session";

export function status(entry: string | undefined, flags: Flags, report: Report): Promise<void> {
  const request = { ...readRequest("apply", entry, flags), frozen: false };
  // What is, not what SLOTWISE_ALLOW would let an apply do about it.
  const options = { ...request.options, allow: [] };
  return withSession(request, report, async (session) => {
    const plans = (await planClusters(session, options, report)).map(({ plan }) => plan);
    report.show((style) => renderStatus(plans, style));
    failIfBlocked(plans, report);
  });
}

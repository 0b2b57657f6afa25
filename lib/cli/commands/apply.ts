import { hasChanges } from "../../engine/plan";
import { planClusters, readRequest, type Request, withClusters } from "../clusters";
import { obtainConsent } from "../consent";
import { problemsOf } from "../errors";
import { execute } from "../execute";
import type { Flags } from "../flags";
import { planLines } from "../render/plan";
import { resultLines } from "../render/result";
import { BLANK } from "../render/text";
import type { Report } from "../report";
import { readSavedPlan, refuseIfStale, requestOf, type SavedPlan } from "../saved-plan";

export function apply(entry: string | undefined, flags: Flags, report: Report): Promise<void> {
  const request = readRequest("apply", entry, flags);
  if (flags.plan === undefined) return planAndApply(request, flags, report);
  const saved = readSavedPlan(flags.plan);
  return planAndApply(requestOf(saved, request), flags, report, saved);
}

export function destroy(entry: string | undefined, flags: Flags, report: Report): Promise<void> {
  return planAndApply(readRequest("destroy", entry, flags), flags, report);
}

export function prune(entry: string | undefined, flags: Flags, report: Report): Promise<void> {
  return planAndApply(readRequest("prune", entry, flags), flags, report);
}

export function release(entry: string | undefined, flags: Flags, report: Report): Promise<void> {
  return planAndApply(readRequest("release", entry, flags), flags, report);
}

export function rollback(entry: string | undefined, flags: Flags, report: Report): Promise<void> {
  const request = readRequest("apply", entry, flags);
  return planAndApply({ ...request, options: { ...request.options, rollback: true } }, flags, report);
}

function planAndApply(request: Request, flags: Flags, report: Report, saved?: SavedPlan): Promise<void> {
  return withClusters(request, report, async (connected) => {
    const planned = await planClusters(
      connected,
      request.options,
      report,
      saved?.clusters.map(({ plan }) => plan),
    );
    if (saved) await refuseIfStale(saved, planned);
    const plans = planned.map(({ plan }) => plan);
    report.show(planLines(plans));
    await obtainConsent(plans, flags.yes === true, report);

    const results = await execute(planned, report);
    report.add(({ resultsJson }) => resultsJson(results));
    const resources = results.flatMap((result) => result.resources);
    const ok = results.every((result) => result.ok);
    if (!ok) report.fail(problemsOf(resources));
    if (!ok || plans.some(hasChanges)) report.show([BLANK, ...resultLines(resources, ok)]);
  });
}

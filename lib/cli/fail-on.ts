import { type ClusterPlan, hasDrifted } from "../engine/plan";
import { isVmPlan } from "../kinds/guest/vm-plan";
import type { Condition } from "./flags";
import { listKeys } from "./render/text";
import type { Report } from "./report";

const FINDS: Readonly<Record<Condition, (plan: ClusterPlan) => readonly { readonly key: string }[]>> = {
  drift: ({ resources }) => resources.filter(hasDrifted),
  strays: ({ strays, resources }) => [
    ...strays,
    ...resources.filter((each) => isVmPlan(each) && each.slots.some(({ status }) => status === "stray")),
  ],
  waiting: ({ resources }) =>
    resources.filter(
      ({ waiting, steps, unfinished }) =>
        unfinished === true ||
        waiting.length > 0 ||
        (steps.some(({ effect }) => effect === "staged") &&
          !steps.some(({ hazard }) => hazard === "downtime")),
    ),
  outdated: ({ resources }) => resources.filter(({ outdated }) => outdated),
};

/** `--fail-on`. An error still comes first, with its 1. */
export function failOn(
  conditions: readonly Condition[],
  plans: readonly ClusterPlan[],
  report: Report,
): void {
  for (const condition of new Set(conditions)) {
    const found = plans.flatMap(FINDS[condition]);
    if (found.length === 0) continue;
    report.tell(`--fail-on ${condition}: ${listKeys(found)}`, "yellow");
    report.exitCode ||= 2;
  }
}

import pLimit from "p-limit";
import type { PlannedCluster } from "./planner";
import type { VmPlan } from "./plan";
import { isSlotwiseError } from "../spec/diagnostic";
import { converge } from "./converge";
import type { Driver } from "../kinds/guest/driver";
import type { VmOutcome } from "./execute";

const VMS_AT_ONCE = 8;

const ignore = (): void => undefined;

/** Closes the marks that `--rebuild` has left. */
export async function conclude(
  driver: Driver,
  { rebuilt, tasks }: PlannedCluster,
  outcomes: ReadonlyMap<string, VmOutcome>,
): Promise<void> {
  await pLimit(VMS_AT_ONCE).map(rebuilt, async (key) => {
    const [intent, id] = [tasks.get(key)?.intent, outcomes.get(key)?.result.id];
    if (!intent || id === undefined) return;
    const reviewed: VmPlan = { key, id, action: "none", steps: [], slots: [], waiting: [] };
    const quiet = { hasConsent: false, leaving: new Set<string>(), emit: ignore, seen: ignore };
    try {
      await converge({ driver, task: { goal: "conclude", intent }, reviewed, ...quiet });
    } catch (cause) {
      // The work is done. A mark that stays open makes the next `--rebuild` pass the VM over once, and say so.
      if (!isSlotwiseError(cause)) throw cause;
    }
  });
}

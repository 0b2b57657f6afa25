import { isBootDiskProtected } from "../gate/unprotected";
import type { ObservedVm } from "../observed";
import { hasRebuildToFinish, type VmRecord } from "../record";
import type { Step } from "../step";
import type { PlanVmInput } from "./input";

/**
 * Whether the guest owes an answer once these steps are done. That goes into the record ahead of the shutdown, so that
 * however a run ends, the next one takes no other member down before this one is back.
 */
export function owesAnswer(
  { spec, answers, passed }: PlanVmInput,
  live: ObservedVm,
  record: VmRecord,
  steps: readonly Step[],
): boolean {
  const has = (type: Step["type"]): boolean => steps.some((step) => step.type === type);
  if (has("shutdown")) return has("start") && (record.answerDue === true || answers === "yes");
  if (!record.answerDue) return false;
  if (has("start")) return true;
  // Protecting the old boot disk is a way to stop waiting for a rebuilt guest.
  const isGivenUp = hasRebuildToFinish(record) && isBootDiskProtected(spec, record);
  return live.running && !live.isMute && !isGivenUp && !passed?.has("return");
}

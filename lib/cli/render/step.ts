import type { PlanStep, ResourcePlan } from "../../engine/plan";
import { type Line, line } from "./text";

export function stepLine(step: PlanStep, words: string, { steps, drift }: ResourcePlan): Line {
  const marks = [
    drift?.includes(steps.indexOf(step)) && "changed outside slotwise",
    step.effect === "staged" && "at the next restart",
    step.effect === "offline" && "needs a restart",
    step.hazard === "downtime" && "downtime",
    step.hazard === "data-loss" && "data loss",
  ].filter(Boolean);
  if (marks.length === 0) return line(words);
  return line(`${words}  [${marks.join(", ")}]`, step.hazard === "data-loss" ? "red" : "yellow");
}

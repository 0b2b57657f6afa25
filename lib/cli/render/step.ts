import type { PlanStep } from "../../engine/plan";
import { type Line, line } from "./text";

export function stepLine(step: PlanStep, words: string): Line {
  const marks = [
    step.effect === "staged" && "at the next restart",
    step.effect === "offline" && "needs a restart",
    step.hazard === "downtime" && "downtime",
    step.hazard === "data-loss" && "data loss",
  ].filter(Boolean);
  const tone = step.hazard === "data-loss" ? "red" : marks.length > 0 ? "yellow" : undefined;
  return line(words + (marks.length > 0 ? `  [${marks.join(", ")}]` : ""), tone);
}

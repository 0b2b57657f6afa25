import type { PlanStep } from "../../engine/plan";
import { type Line, line } from "./text";

export function stepLine(step: PlanStep, words: string): Line {
  const marks = [
    step.effect === "staged" && "at the next restart",
    step.effect === "offline" && "needs a restart",
    step.hazard === "downtime" && "downtime",
    step.hazard === "data-loss" && "data loss",
  ].filter(Boolean);
  if (marks.length === 0) return line(words);
  return line(`${words}  [${marks.join(", ")}]`, step.hazard === "data-loss" ? "red" : "yellow");
}

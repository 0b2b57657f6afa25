import type { StepRules } from "./approval";
import { isBookkeeping, type PlanStep } from "./plan";

/** A step as plans and progress show it. Empty for one that they leave out. */
export const shownAs = (rules: StepRules, step: PlanStep, isNew: boolean): string =>
  isBookkeeping(step) ? "" : (rules.show?.(step, isNew) ?? rules.describe(step));

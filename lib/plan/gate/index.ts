export {
  aGuest,
  aSlot,
  isBare,
  objections,
  type Permit,
  permitFor,
  permitForScrap,
  type Scrap,
  scrapTargets,
  targetsOf,
} from "./gate";
export { unfinishedProgram } from "./intended";
export { needsAnswer, notBack } from "./last";
export { erasesOldBootDisk, type Intent, type Review, type Usage, type Use } from "./question";
export { protectedDisks } from "./unprotected";
export { usesOf } from "./unused";

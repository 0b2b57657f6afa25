export {
  aGuest,
  aMigration,
  aSlot,
  isBare,
  objections,
  type Permit,
  permitFor,
  permitForScrap,
  type Scrap,
  scrapTargets,
  targetsOf,
} from "../../../engine/gate/gate";
export { unfinishedProgram } from "../../../engine/gate/intended";
export { needsAnswer, notBack } from "./last";
export { erasesOldBootDisk, type Intent, type Review, type Usage, type Use } from "./question";
export { isBootDiskProtected, protectedDisks } from "./unprotected";
export { usesOf } from "../../../engine/gate/unused";

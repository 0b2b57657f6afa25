import type { ClusterPlan, ResourcePlan } from "../../engine/plan";
import { kindsOf } from "../../platforms";

/** It has a name and fields, and no node, power or disks to show. */
export const isSettings = (
  { platform }: Pick<ClusterPlan, "platform">,
  { kind }: Pick<ResourcePlan, "kind">,
): boolean => kindsOf(platform)(kind).isSettings === true;

/** A new object has no old values worth showing. */
export const withoutOldValue = (words: string): string => words.replace(/^([^:]+): unset → /, "$1: ");

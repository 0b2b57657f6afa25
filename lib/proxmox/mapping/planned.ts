import type { ResourcePlan } from "../../engine/plan";
import { fieldChange } from "../sections/file";
import { linesOf } from "./entries";

interface Listed {
  readonly id: string;
  readonly map: string[];
}

/** The mappings of one bus, as these plans leave them. */
export function mappingsAfter(
  listed: readonly Listed[],
  bus: string,
  plans: readonly ResourcePlan[],
): Listed[] {
  const all = new Map(listed.map((mapping) => [mapping.id, mapping]));
  for (const plan of plans.filter(({ kind }) => kind === `${bus}-mapping`)) {
    const { id = "", action } = plan;
    const change = fieldChange(plan, "map");
    if (action === "destroy") all.delete(id);
    else if (change) all.set(id, { id, map: linesOf(change.after) });
  }
  return [...all.values()];
}

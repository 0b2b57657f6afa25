import type { ResourcePlan } from "../../engine/plan";
import { applyChanges } from "../../kinds/guest/diff";
import type { Values } from "../../kinds/guest/record";
import type { SettingsStep } from "../../kinds/settings/model";
import { entryId } from "./fields";
import { REPLACES } from "./rules/grant";

const KINDS = ["role", "user", "api-token", "grant"] as const;
export type AccessKind = (typeof KINDS)[number];

/** The fields of everything, by kind and id. */
export type AccessState = Readonly<Record<AccessKind, ReadonlyMap<string, Values>>>;

export type AccessPlan = ResourcePlan<SettingsStep> & { readonly kind: AccessKind; readonly id: string };

export const isAccessPlan = (plan: ResourcePlan): plan is AccessPlan =>
  KINDS.some((kind) => kind === plan.kind) && plan.id !== undefined && plan.steps.length > 0;

/** One write. Without `fields` it removes the object. */
export interface Edit {
  readonly plan: AccessPlan;
  readonly id: string;
  readonly fields?: Values;
}

/** In the order in which they are made. */
export function editsOf(plan: AccessPlan, state: AccessState): Edit[] {
  const { kind, id, steps } = plan;
  const changes = steps.filter((step) => step.type === "set");
  const replaced = changes.flatMap(({ key, before }) =>
    key === REPLACES && before ? { plan, id: before } : [],
  );
  if (plan.action === "destroy") return [...replaced, { plan, id }];
  const fields = applyChanges(state[kind].get(id) ?? {}, changes);
  return [{ plan, id: kind === "grant" ? entryId(fields) : id, fields }, ...replaced];
}

export function stateAfter(state: AccessState, edits: readonly Edit[]): AccessState {
  const next = {
    role: new Map(state.role),
    user: new Map(state.user),
    "api-token": new Map(state["api-token"]),
    grant: new Map(state.grant),
  };
  for (const { plan, id, fields } of edits) {
    if (fields) next[plan.kind].set(id, fields);
    else next[plan.kind].delete(id);
  }
  return next;
}

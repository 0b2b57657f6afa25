import type { Kind } from "../../engine/kind";
import { isBookkeeping } from "../../engine/plan";
import type { LockedCluster, LockedResource } from "../../slots/lock";
import { applyChanges } from "../guest/diff";
import type { Values } from "../guest/record";
import type { SettingsRecord, SettingsTypes } from "./model";

/*
 * For a settings object with no field for a stamp. Its entry in the lock, which is stored before the first write,
 * stands in for its record.
 */

/** `claimOf` tells one that a killed run has made from one that someone else has made since under that name. */
export function withoutStamp<Props>(
  kind: Kind<SettingsTypes<Props>>,
  claimOf: (fields: Values) => string,
): Kind<SettingsTypes<Props>> {
  return {
    ...kind,
    plan: (task, live, mayErase) => {
      const { plan, locked, diagnostics } = kind.plan(task, live, mayErase);
      const steps = plan.steps.filter((step) => !isBookkeeping(step));
      const changes = steps.filter((step) => step.type === "set");
      const claim = (live && locked?.claim) ?? claimOf(applyChanges(live?.fields ?? {}, changes));
      return {
        plan: { ...plan, steps, revision: undefined, drift: undefined },
        diagnostics,
        locked: locked && { ...locked, claim },
      };
    },
  };
}

/** The records that the lock stands in for, and those that this run has added, by id. */
export class Claims extends Map<string, SettingsRecord> {
  /** `idOf` gives what one entry stands for, if that exists. */
  learn(
    owner: string,
    { project }: LockedCluster,
    entries: ReadonlyMap<string, LockedResource>,
    idOf: (entry: LockedResource) => string | undefined,
  ): void {
    this.clear();
    for (const [key, entry] of entries) {
      const record = { project, owner, key, managed: [], preventDestroy: entry.protected };
      const id = entry.claim === undefined ? undefined : idOf(entry);
      if (id !== undefined) this.set(id, { ...record, id });
    }
  }
}

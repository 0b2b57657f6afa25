import type { Referent } from "../../engine/gate/erasure";
import type { ObservedVm } from "../../kinds/guest/observed";
import { isGuestSpec, type VmSpec } from "../../kinds/guest/spec";
import { finalNode as finalNodeOf, type VmPlan } from "../../kinds/guest/vm-plan";
import type { WantedField } from "../../kinds/settings/model";
import type { KindName } from "../../spec/codes";

/* Guests, as the objects that name them see them. VMs and containers share one model. */

export interface NamedGuest extends Referent {
  readonly spec: VmSpec;
  readonly live?: ObservedVm;
  readonly plan?: VmPlan;
}

export const isGuest = (referent: Referent): referent is NamedGuest => isGuestSpec(referent.spec);

/** The node that it is on once the run is over. */
export function finalNode({ live, plan }: Pick<NamedGuest, "live" | "plan">): string | undefined {
  return (plan && finalNodeOf(plan)) || live?.node;
}

/** A field that lists guests. One that is yet to be made may get another id than the plan foresees, so it goes by its key. */
export function guestList(
  guests: readonly (Referent | number)[],
  spell: (id: string, kind?: KindName) => string,
): Omit<WantedField, "prop"> {
  const entries = guests.map((guest): [string, string] => {
    if (typeof guest === "number") return [spell(String(guest)), String(guest)];
    const { spec, id = "", plan } = guest;
    return [spell(id, spec.kind), `${spec.key} (${plan?.action === "create" ? "new" : id})`];
  });
  const words = new Map(entries);
  return words.size > 0
    ? { value: [...words.keys()].join(), words: [...words.values()].join(", ") }
    : { value: undefined };
}

import { error } from "../../../spec/diagnostic";
import type { Parsed, ParsedFleet } from "../../../spec/parse-cluster";
import type { VmSpec } from "../spec";

type Guests = Parsed<readonly Parsed<VmSpec>[]>;

/** Marks the members of the fleets that state `spread`. */
export function withSpread(guests: Guests, fleets: ReadonlyMap<string, ParsedFleet>): Guests {
  const mark = (parsed: Parsed<VmSpec>): Parsed<VmSpec> => {
    const { spec, diagnostics } = parsed;
    const fleet = fleets.get(spec.fleet ?? "");
    if (!fleet?.spread) return parsed;
    // A member has the fleet's very list, unless it states its own.
    if (spec.nodes === fleet.nodes) return { spec: { ...spec, spread: true }, diagnostics };
    const summary = "Its fleet states `spread`, so slotwise chooses its node.";
    const fix = "Remove one of the two.";
    return {
      spec,
      diagnostics: [
        ...diagnostics,
        error({ code: "prop-invalid", path: spec.path, prop: "node", summary, fix }),
      ],
    };
  };
  return { ...guests, spec: guests.spec.map(mark) };
}

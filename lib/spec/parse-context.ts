import type { PlatformName } from "./cluster";
import { type Diagnostic, error, type Finding } from "./diagnostic";
import type { VmSpec } from "../kinds/guest/spec";

interface SlotList {
  readonly name: string;
  readonly slots: readonly string[];
}

/** The part of a `Platform` that parsing needs. */
export interface PlatformRules {
  readonly name: PlatformName;
  readonly diskBuses: readonly SlotList[];
  readonly nicBus: SlotList;
  readonly cdromBus: SlotList;
  ownDevices(
    spec: VmSpec,
  ): readonly { readonly prop: string; readonly pin?: string; readonly bus: SlotList }[];
  validate(spec: VmSpec): Diagnostic[];
}

/** Notes a mistake in a prop of the construct at hand. */
export type Report = (prop: string | undefined, finding: Pick<Finding, "code" | "summary" | "fix">) => void;

export function reportTo(diagnostics: Diagnostic[], path: string): Report {
  return (prop, finding) => void diagnostics.push(error({ ...finding, path, prop }));
}

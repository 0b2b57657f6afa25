import { each } from "../records";
import { words } from "../schema/field";

export type Report = Record<string, unknown>;

/** No guest really runs, so every usage figure is zero. */
export const zeros = (names: string): Report => each(words(names), 0);

export const PRESSURE = zeros(
  "pressurecpufull pressurecpusome pressureiofull pressureiosome pressurememoryfull pressurememorysome",
);

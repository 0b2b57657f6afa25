import type { Transfer } from "../../apply/driver";
import type { ApplyEvent } from "../../apply/events";
import { describeStep } from "../../plan/describe";
import { isBookkeeping, type Step } from "../../plan/step";
import { approximateSize } from "../../spec/size";

export interface Progress {
  onEvent(event: ApplyEvent): void;
  /** A message about the whole run. */
  announce(message: string): void;
  /** Gives the terminal back. */
  close(): void;
}

export function describeSteps(steps: readonly Step[]): string[] {
  return steps.filter((step) => !isBookkeeping(step)).map(describeStep);
}

export function fractionOf({ doneBytes, totalBytes }: Transfer): number | undefined {
  return totalBytes ? Math.min(1, doneBytes / totalBytes) : undefined;
}

export function describeAmount({ doneBytes, totalBytes }: Transfer): string {
  return approximateSize(doneBytes) + (totalBytes ? ` of ${approximateSize(totalBytes)}` : "");
}

import type { Transfer } from "../../kinds/guest/driver";
import type { ApplyEvent } from "../../engine/events";
import { describeStep } from "../../kinds/guest/describe";
import { isBookkeeping, type Step } from "../../kinds/guest/step";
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

import type { ApplyEvent, Transfer } from "../../engine/events";
import { approximateSize } from "../../spec/size";

export interface Progress {
  onEvent(event: ApplyEvent): void;
  /** A message about the whole run. */
  announce(message: string): void;
  /** Gives the terminal back. */
  close(): void;
}

export function fractionOf({ doneBytes, totalBytes }: Transfer): number | undefined {
  return totalBytes ? Math.min(1, doneBytes / totalBytes) : undefined;
}

export function describeAmount({ doneBytes, totalBytes }: Transfer): string {
  return approximateSize(doneBytes) + (totalBytes ? ` of ${approximateSize(totalBytes)}` : "");
}

import type { ApplyEvent, Transfer } from "../../engine/events";
import { MiB } from "../../spec/size";
import { describeAmount, fractionOf, type Progress } from "./progress";

/** One line for each thing that happens, for logs. */
export function plainProgress(write: (text: string) => void): Progress {
  const milestones = new Map<string, number>();

  /** A line for each tenth, or for each 256M where the total is unknown. */
  const transferMessages = (transfer: Transfer): string[] => {
    const fraction = fractionOf(transfer);
    const milestone = Math.floor(fraction === undefined ? transfer.doneBytes / (256 * MiB) : fraction * 10);
    if (milestones.get(transfer.label) === milestone) return [];
    milestones.set(transfer.label, milestone);
    return [`${transfer.label}: ${describeAmount(transfer)}`];
  };

  const messagesOf = (event: ApplyEvent): readonly string[] => {
    switch (event.type) {
      case "started":
        return [];
      case "steps":
        return event.changes;
      case "transfer":
        return transferMessages(event.transfer);
      case "waiting":
        return [event.message];
      case "output":
        return [`| ${event.message}`];
      case "warning":
        return [`warning: ${event.message}`];
      case "finished":
        return [event.result.status];
    }
  };

  return {
    onEvent: (event) => messagesOf(event).forEach((message) => write(`${event.key}: ${message}`)),
    announce: write,
    close: () => undefined,
  };
}

import type { ApplyEvent, Transfer } from "../../engine/events";
import { table } from "../render/text";
import { describeAmount, fractionOf } from "./progress";

const BAR_WIDTH = 20;

/** Where an apply stands, in a few lines however many resources it has. */
export class Board {
  private readonly activities = new Map<string, string>();
  private done = 0;
  private failed = 0;

  constructor(private readonly expected: number) {}

  record(event: ApplyEvent): void {
    if (event.type === "finished") {
      this.activities.delete(event.key);
      if (event.result.status === "done") this.done += 1;
      if (event.result.status === "failed") this.failed += 1;
      return;
    }
    const activity = activityOf(event);
    if (activity) this.activities.set(event.key, activity);
  }

  get title(): string {
    // A resource with no changes may still be waited for.
    const total = Math.max(this.expected, this.done + this.failed + this.activities.size);
    const failures = this.failed > 0 ? `, ${this.failed} failed` : "";
    return `${bar(total > 0 ? (this.done + this.failed) / total : 0)} ${this.done} of ${total} done${failures}`;
  }

  lines(limit: number): string[] {
    const shown = [...this.activities].slice(0, limit);
    const hidden = this.activities.size - shown.length;
    const lines = table(shown.map((cells) => ({ cells }))).map(({ text }) => text);
    return hidden > 0 ? [...lines, `and ${hidden} more`] : lines;
  }
}

function activityOf(event: Exclude<ApplyEvent, { type: "finished" }>): string | undefined {
  if (event.type === "started") return "starting";
  if (event.type === "transfer") return describeTransfer(event.transfer);
  if (event.type !== "steps") return event.message;
  const [first, ...others] = event.changes;
  return others.length > 0 ? `${first} (and ${others.length} more)` : first;
}

function describeTransfer(transfer: Transfer): string {
  const fraction = fractionOf(transfer);
  return `${fraction === undefined ? "" : `${bar(fraction)} `}${describeAmount(transfer)}  ${transfer.label}`;
}

const bar = (fraction: number): string => "█".repeat(Math.round(fraction * BAR_WIDTH)).padEnd(BAR_WIDTH, "░");

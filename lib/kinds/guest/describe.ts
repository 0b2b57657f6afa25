import { labelOf } from "../../engine/observed";
import { showCommand } from "../../spec/wording";
import { deviceLabel } from "../../slots/bus";
import { formatSize } from "../../spec/size";
import { isRuleKey } from "../firewall/spec";
import { volumeInWords } from "../volume/unmade";
import { BOOT_DISK } from "./spec";
import type { Action, BootSource, Change } from "./step";
import { nounOf, type Sort } from "./words";

const LONGEST_VALUE = 60;

/** One line of plain words, for plans and progress. */
export function describeStep(step: Action, sort: Sort = {}): string {
  const noun = nounOf(sort);
  const name = "name" in step ? step.name : "";
  const disk = !sort.isContainer
    ? `disk "${name}"`
    : name === BOOT_DISK
      ? "the root disk"
      : `mount "${name}"`;
  switch (step.type) {
    case "create":
      return `${step.template ? `clone ${sourceName(step.template)} as` : "create"} ${noun} ${step.id} on ${step.node}${step.archive ? ` from ${step.archive.volume}` : ""}`;
    case "record":
      return step.reasons.join("; ") || "update the record";
    case "set":
      return describeChange(step);
    case "add-disk": {
      const size = step.sizeBytes ? `, ${formatSize(step.sizeBytes)}` : "";
      const what = step.source ? ` from ${sourceName(step.source)}` : size;
      return `add ${disk} at ${step.slot}${what}${step.storage ? ` on ${step.storage}` : ""}`;
    }
    case "attach-disk":
      return `attach ${disk} at ${step.slot} (${volumeInWords(step.volume)})`;
    case "detach-disk":
      return `detach ${disk} from ${step.slot}${step.hostDisk || step.to ? ` (${step.volume})` : `, keeping ${step.volume}`}`;
    case "grow-disk":
      return `grow ${disk} ${step.beforeBytes ? `${formatSize(step.beforeBytes)} →` : "to"} ${formatSize(step.afterBytes)}`;
    case "move-disk":
      return `move ${disk} ${step.before ? `${step.before} →` : "to"} ${step.after}`;
    case "erase-disk":
      return `erase ${step.volume} (${disk}${step.sizeBytes ? `, ${formatSize(step.sizeBytes)}` : ""})`;
    case "erase-file":
      return `delete ${labelOf(step)}, which it no longer needs`;
    case "add-device":
      return `add ${deviceLabel(step)} at ${step.slot}`;
    case "update-device":
      return `${step.kind === "disk" ? disk : deviceLabel(step)} ${step.changes.map(describeChange).join(", ")}`;
    case "remove-device":
      return `remove ${deviceLabel(step)} from ${step.slot}`;
    case "migrate":
      return `migrate ${step.before} → ${step.after}`;
    case "shutdown":
      return `shut down${step.mayStop ? ", by force if it does not respond" : ""}: ${step.reason}`;
    case "hook":
      return `run ${step.hook}: ${showCommand(step.command)}`;
    case "await-return":
      return "wait for the guest to come back";
    case "release":
      return `release the ${noun}: remove slotwise's record and tag, and nothing else`;
    case "start":
      return "start";
    case "tidy":
      return `delete ${step.files.join(", ")}`;
    case "destroy":
      return `destroy the ${noun}`;
  }
}

function describeChange({ key, before, after }: Change): string {
  return `${key}: ${brief(before, key)} → ${brief(after, key)}`;
}

export function brief(value = "unset", key = ""): string {
  const line = value.replaceAll("\n", " ⏎ ");
  if (isRuleKey(key)) return line;
  // Keys and paths differ most at their end.
  return line.length > LONGEST_VALUE ? `${line.slice(0, 20)}…${line.slice(21 - LONGEST_VALUE)}` : line;
}

function sourceName(source: BootSource): string {
  if (source.kind === "archive") return source.volume;
  return source.kind === "image" ? `image "${source.image.key}"` : `template ${source.name}`;
}

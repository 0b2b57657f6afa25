import type { DeviceKind } from "../../slots/bus";
import { isRuleKey } from "../firewall/spec";
import { brief, describeStep } from "./describe";
import type { VmPlatform } from "./platform";
import { BOOT_DISK } from "./spec";
import type { Action, Change } from "./step";
import { bootNounOf } from "./words";

/* Steps as people read them: in the stack's props, and without our own bookkeeping. */

/** The options by which a disk carries its id. */
const IDENTITY_OPTIONS = new Set(["serial", "wwn", "uuid"]);

const isOwn = ({ key, prop }: Change): boolean =>
  prop === "owner" || (IDENTITY_OPTIONS.has(key) && !prop?.includes("extra"));

/** Empty for a step that is only ours to care about. */
export function showStep(step: Action, platform: VmPlatform, isNew = false): string {
  const show = (changes: readonly Change[], kind?: DeviceKind, isAdded = isNew): string =>
    changes
      .flatMap((change) => (isOwn(change) ? [] : showChange(change, platform, kind, isAdded) || []))
      .join(", ");
  if (step.type === "set") return show([step]);
  if (step.type === "update-device") {
    const changes = show(step.changes, step.kind);
    return changes && `${describeStep({ ...step, changes: [] }, platform)}${changes}`;
  }
  const words = describeStep(step, platform);
  if (step.type === "erase-disk" && step.name === BOOT_DISK && "hazard" in step && step.hazard)
    return `${words}: the old ${bootNounOf(platform)}, so no rollback can follow`;
  if (step.type !== "add-disk" && step.type !== "add-device") return words;
  const stated = Object.entries(step.options).map(([key, after]) => ({ key, after }));
  const options = show(stated, step.type === "add-disk" ? "disk" : step.kind, true);
  return options ? `${words} (${options})` : words;
}

/** What is new has no old value worth showing. */
export function showChange(change: Change, platform: VmPlatform, kind?: DeviceKind, isNew = false): string {
  const { key, prop, before, after } = change;
  const own = platform.showChange?.(change);
  if (own !== undefined) return own;
  // A tag's key ends in the tag, unlike a raw key that only begins like one.
  if (key.startsWith("tags.") && key.toLowerCase().endsWith((after ?? before ?? "").toLowerCase()))
    return `tag "${after ?? before}"${isNew && after ? "" : after === undefined ? " removed" : " added"}`;
  const extra = /\bextra\./.exec(prop ?? "");
  const known = extra ? undefined : platform.inProps(key, kind);
  const name = known?.prop ?? nameOf(change, extra?.index, kind);
  const shown = (text?: string): string =>
    brief(text === undefined ? text : (known?.show(text) ?? text), key);
  const [from, to] =
    shown(before) === shown(after) ? [brief(before), brief(after)] : [shown(before), shown(after)];
  return isNew ? `${name}: ${shown(after)}` : `${name}: ${from} → ${to}`;
}

/** A prop that writes several keys cannot name one of them, so there the key stands. */
function nameOf({ key, prop }: Change, extraAt: number | undefined, kind?: DeviceKind): string {
  if (extraAt !== undefined) return `${kind ? "" : prop?.slice(0, extraAt)}extra.${key}`;
  return !kind && prop && /^[\w.]+\.\w+$/.test(prop) && !isRuleKey(key) ? prop : key;
}

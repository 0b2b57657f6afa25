import { isGuestKind } from "../../kinds/guest/words";
import { isObject, valueAt } from "../../spec/declaration";
import { withShownUrls } from "../../spec/url";
import { fillInputs, type InputValues } from "../../terraform/bridge-file";
import type { AnyDeclared } from "../../terraform/bridge-inputs";

/* What the stack states of a resource, as Terraform's plan and state show it. */

export const SENSITIVE = "(sensitive value)";
export const NOT_SHOWN = "(not shown)";

/** People put keys and join tokens into these as plain text. */
export const FIRST_BOOT_DATA = /^(?:userData|vendorData|metaData|ignition|guestinfo\..*)$/;
/** Terraform writes its whole state again after each resource. */
const LONGEST_TEXT = 120;
/** They tell how to find it, and dropping them changes nothing. */
const LEFT_OUT = new Set(["formerly", "adopt"]);
/** Their order changes nothing either. */
const UNORDERED = new Set(["disks", "nics", "mounts", "cdroms", "pci", "usb", "devices", "tags"]);

/** As JSON. `standIns` has the words for the inputs whose values are not to be shown, by name. */
export function shownProps(
  { props, added }: Pick<AnyDeclared, "props" | "added">,
  values: InputValues,
  standIns: ReadonlyMap<string, string>,
): string {
  const stated = isObject(props) ? props : {};
  const lists = Object.entries(added ?? {}).flatMap(([name, more]) =>
    more.length > 0 ? [[name, [stated[name] ?? [], more].flat()]] : [],
  );
  const hidden: unknown = JSON.parse(
    JSON.stringify({ ...stated, ...Object.fromEntries(lists) }),
    (_name, value: unknown) =>
      isObject(value) && typeof value.$input === "string" ? (standIns.get(value.$input) ?? value) : value,
  );
  return JSON.stringify(fillInputs(hidden, values), shown);
}

function shown(name: string, value: unknown): unknown {
  if (LEFT_OUT.has(name)) return undefined;
  if (FIRST_BOOT_DATA.test(name)) return NOT_SHOWN;
  if (typeof value === "string")
    return value.length > LONGEST_TEXT && name !== "url" ? NOT_SHOWN : withShownUrls(value);
  if (Array.isArray(value))
    return UNORDERED.has(name) ? value.toSorted((a, b) => compare(labelOf(a), labelOf(b))) : value;
  if (!isObject(value)) return value;
  if ("$secret" in value) return "(secret)";
  const key = value.$vm ?? value.$image ?? valueAt(value, ["$resource", "key"]);
  return key ?? Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => compare(a, b)));
}

const labelOf = (item: unknown): string => JSON.stringify(valueAt(item, ["name"]) ?? item);
const compare = (a: string, b: string): number => Number(a > b) - Number(a < b);

const UNLESS_DESTROYED = "; a destroy erases it (data-loss)";

/** A deleted resource can show nothing but what it had, so it says beforehand what its deletion means. */
export function whenRemoved(kind: string, stated: unknown): string {
  if (kind === "volume") return `keep until prune${UNLESS_DESTROYED}`;
  if (!isGuestKind(kind)) return "remove";
  return stated === "stop"
    ? `stop, and keep until prune${UNLESS_DESTROYED}`
    : stated === "release"
      ? "release"
      : "destroy (data-loss)";
}

import type { DeviceKind } from "../../../slots/bus";
import { bareUuid } from "../disk-uuid";
import { BALLOON_KEY, CONFIG_FIELDS, DISK_OPTIONS, PLACE_KEYS } from "../keys";

const NUMBERS = new Set(["numCPUs", "numCoresPerSocket", "memoryMB", BALLOON_KEY]);

export function satisfies(
  key: string,
  wanted: string,
  actual: string | undefined,
  kind?: DeviceKind,
): boolean {
  const whenUnset: typeof CONFIG_FIELDS =
    kind === undefined ? CONFIG_FIELDS : kind === "disk" ? DISK_OPTIONS : { connected: "true" };
  const current = actual ?? (Object.hasOwn(whenUnset, key) ? whenUnset[key] : undefined);
  if (current === undefined || current === wanted) return current === wanted;
  const differsInCase = current.toLowerCase() === wanted.toLowerCase();
  if (kind === "disk" && key === "uuid") return bareUuid(current) === bareUuid(wanted);
  if (kind) return key === "mac" && differsInCase;

  if (NUMBERS.has(key)) return Number.parseFloat(current) === Number(wanted);
  if (Object.hasOwn(CONFIG_FIELDS, key)) return CONFIG_FIELDS[key] === "false" && differsInCase;
  if (PLACE_KEYS.includes(key) || !/^(?:true|false)$/i.test(wanted)) return false;
  // An advanced setting has no type. A guest reads its own as text, but vSphere may put a boolean in capitals.
  const isInCapitals = [wanted, current].includes(wanted.toUpperCase());
  return differsInCase && (!key.startsWith("guestinfo.") || isInCapitals);
}

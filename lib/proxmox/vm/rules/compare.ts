import type { Row } from "../../../kinds/guest/prop-table";
import type { DeviceKind } from "../../../slots/bus";
import { OPTIONS } from "../props/devices";
import { SETTINGS } from "../props/settings";
import { isSameByType } from "./value-types";

export const rowOf = (key: string, kind?: DeviceKind): Row | undefined =>
  (kind ? OPTIONS[kind] : SETTINGS).rowAt(key);

export function satisfies(
  key: string,
  wanted: string,
  actual: string | undefined,
  kind?: DeviceKind,
): boolean {
  if (actual === undefined || wanted === actual) return wanted === actual;
  if (rowOf(key, kind)?.isSame?.(wanted, actual)) return true;
  // Proxmox generates an id for "1".
  if (key === "vmgenid" && wanted === "1") return actual !== "0";
  return isSameByType(key, wanted, actual, kind);
}

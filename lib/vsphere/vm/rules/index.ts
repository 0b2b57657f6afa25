import type { Platform } from "../../../kinds/guest/rules";
import type { DeviceKind } from "../../../slots/bus";
import { bareUuid, devicePathOf, diskUuid } from "../disk-uuid";
import { CONFIG_FIELDS, DISK_OPTIONS, isFirstBootKey, PLACE_KEYS } from "../keys";
import { effectOf } from "./effects";
import { review } from "./review";
import { validate } from "./validate";
import { defaultNic, wantedOptions, wantedSettings } from "./wanted";
import { CDROM_BUS, DISK_BUSES, NIC_BUS } from "../slots";

/** What a VM or a NIC cannot be without. */
const PERMANENT_SETTINGS = new Set([
  ...Object.keys(CONFIG_FIELDS).filter((key) => CONFIG_FIELDS[key] === undefined),
  ...PLACE_KEYS,
  "customize",
]);

function satisfies(key: string, wanted: string, actual: string | undefined, kind?: DeviceKind): boolean {
  const whenUnset = kind === "disk" ? DISK_OPTIONS : CONFIG_FIELDS;
  const current = actual ?? (Object.hasOwn(whenUnset, key) ? whenUnset[key] : undefined);
  if (current === undefined) return false;
  if (kind === "disk" && key === "uuid") return bareUuid(current) === bareUuid(wanted);
  const ignoresCase =
    key === "mac" || (key !== "annotation" && key !== "name" && /^(?:true|false)$/i.test(wanted));
  return ignoresCase ? current.toLowerCase() === wanted.toLowerCase() : current === wanted;
}

export const vspherePlatform: Platform = {
  name: "vsphere",
  diskBuses: DISK_BUSES,
  nicBus: NIC_BUS,
  cdromBus: CDROM_BUS,
  ownDevices: () => [],
  devicePath: (id, slot) => devicePathOf(diskUuid(id), slot),
  validate,
  settings: wantedSettings,
  options: wantedOptions,
  stamp: (id) => ({ uuid: diskUuid(id) }),
  defaultNic,
  satisfies,
  outlivesProp: (key, kind) => (kind === undefined ? PERMANENT_SETTINGS.has(key) : kind === "nic"),
  // These name devices, by slot or by MAC.
  phaseOf: ({ key }) => (key === "bootOrder" || isFirstBootKey(key) ? "after-devices" : "before-devices"),
  effectOf,
  guardingProp: () => undefined,
  outdatedFiles: () => [],
  review,
};

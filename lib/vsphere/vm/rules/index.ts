import type { VmPlatform } from "../../../kinds/guest/platform";
import { shapeOf } from "../../../kinds/guest/prop-table";
import type { DeviceKind } from "../../../slots/bus";
import { bareUuid, devicePathOf, diskUuid } from "../disk-uuid";
import { CONFIG_FIELDS, DISK_OPTIONS, isFirstBootKey } from "../keys";
import { NIC_OPTIONS, OWN_ROWS, SETTINGS } from "../props";
import { CDROM_BUS, DISK_BUSES, NIC_BUS } from "../slots";
import { effectOf } from "./effects";
import { review } from "./review";
import { validate } from "./validate";
import { defaultNic, wantedOptions, wantedSettings } from "./wanted";

function satisfies(key: string, wanted: string, actual: string | undefined, kind?: DeviceKind): boolean {
  const whenUnset = kind === "disk" ? DISK_OPTIONS : CONFIG_FIELDS;
  const current = actual ?? (Object.hasOwn(whenUnset, key) ? whenUnset[key] : undefined);
  if (current === undefined) return false;
  if (kind === "disk" && key === "uuid") return bareUuid(current) === bareUuid(wanted);
  const ignoresCase =
    key === "mac" || (key !== "annotation" && key !== "name" && /^(?:true|false)$/i.test(wanted));
  return ignoresCase ? current.toLowerCase() === wanted.toLowerCase() : current === wanted;
}

export const vsphereVms: VmPlatform = {
  name: "vsphere",
  ownProps: { vm: shapeOf(OWN_ROWS), disk: {}, nic: {} },
  names: { pattern: /^.{1,80}$/, words: "from 1 to 80 characters" },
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
  outlivesProp: (key, kind) =>
    (kind ? NIC_OPTIONS : SETTINGS).rowAt(key)?.isKept ??
    (key === "customize" || key === "numCoresPerSocket"),
  // These name devices, by slot or by MAC.
  phaseOf: ({ key }) => (key === "bootOrder" || isFirstBootKey(key) ? "after-devices" : "before-devices"),
  effectOf,
  guardingProp: () => undefined,
  outdatedFiles: () => [],
  review,
};

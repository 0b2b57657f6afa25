import type { VmPlatform } from "../../../kinds/guest/platform";
import { shapeOf } from "../../../kinds/guest/prop-table";
import { devicePathOf, diskUuid } from "../disk-uuid";
import { GUESTINFO_KEYS, isFirstBootKey } from "../keys";
import { DISK_PROPS, NIC_OPTIONS, OWN_ROWS, SETTINGS } from "../props";
import { CDROM_BUS, DISK_BUSES, NIC_BUS } from "../slots";
import { satisfies } from "./compare";
import { effectOf } from "./effects";
import { review } from "./review";
import { validate } from "./validate";
import { defaultNic, wantedOptions, wantedSettings } from "./wanted";

export const vsphereVms: VmPlatform = {
  name: "vsphere",
  ownProps: { vm: shapeOf(OWN_ROWS), disk: DISK_PROPS, nic: {} },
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
  inProps: (key, kind) => (kind === "nic" ? NIC_OPTIONS : SETTINGS).inProps(key),
  showChange: ({ key, prop, after }) =>
    Object.values(GUESTINFO_KEYS)
      .flat()
      .some((each) => each === key)
      ? `${prop ?? "cloudInit"}: ${after === undefined ? "removed" : "new data"}`
      : undefined,
  outdatedFiles: () => [],
  review,
};

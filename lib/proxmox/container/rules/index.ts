import type { OwnDevice, VmPlatform } from "../../../kinds/guest/platform";
import { shapeOf } from "../../../kinds/guest/prop-table";
import { numberedBus } from "../../../slots/bus";
import { inheritedNicOptions } from "../../firewall/guest";
import { ruleInProps } from "../../firewall/rule-fields";
import { guardingProp, proxmoxVms } from "../../vm/rules";
import { NIC_BUS } from "../../vm/rules/buses";
import { satisfies } from "../../vm/rules/compare";
import { phaseOf } from "../../vm/rules/effects";
import { ROOT_SLOT } from "../codec";
import { CONTAINER_OPTIONS, CONTAINER_ROWS, CONTAINER_SETTINGS, INTERFACE_ROWS, MOUNT_ROWS } from "../props";
import { effectOnContainer } from "./effects";
import { reviewContainer } from "./review";
import { validateContainer } from "./validate";
import { containerOptions, containerSettings, REQUIRED_KEYS } from "./wanted";

const DEVICE_BUS = numberedBus("dev", 256);

export const proxmoxContainers: VmPlatform = {
  name: "proxmox",
  isContainer: true,
  ownProps: { vm: shapeOf(CONTAINER_ROWS), disk: shapeOf(MOUNT_ROWS), nic: shapeOf(INTERFACE_ROWS) },
  names: proxmoxVms.names,
  // The last is kept for a rebuild.
  diskBuses: [numberedBus("mp", 255)],
  bootBus: { name: "root", slots: [ROOT_SLOT] },
  nicBus: NIC_BUS,
  cdromBus: { name: "CD drive", slots: [] },
  ownDevices: ({ container }) =>
    (container?.devices ?? []).map(({ name, pin, formerly }): OwnDevice => {
      return {
        kind: "device",
        name,
        pin,
        formerly,
        prop: `devices[${name}]`,
        list: "devices",
        bus: DEVICE_BUS,
      };
    }),
  devicePath: () => undefined,
  validate: (spec) => validateContainer(spec, proxmoxContainers),
  settings: containerSettings,
  options: containerOptions,
  inheritedNicOptions,
  stamp: () => ({}),
  defaultNic: ({ placement }) => ({ name: "eth0", bridge: placement.network ?? "vmbr0", ip: "dhcp" }),
  satisfies,
  outlivesProp: (key, kind) =>
    (kind ? CONTAINER_OPTIONS[kind] : CONTAINER_SETTINGS)?.rowAt(key)?.isKept ??
    (!kind && REQUIRED_KEYS.includes(key)),
  phaseOf,
  effectOf: effectOnContainer,
  parking: proxmoxVms.parking,
  guardingProp,
  inProps: (key, kind) =>
    (kind ? CONTAINER_OPTIONS[kind] : CONTAINER_SETTINGS)?.inProps(key) ?? ruleInProps(key),
  outdatedFiles: () => [],
  review: reviewContainer,
};

import type { VmPlatform } from "../../../kinds/guest/platform";
import { shapeOf } from "../../../kinds/guest/prop-table";
import type { VmSpec } from "../../../kinds/guest/spec";
import type { DeviceKind } from "../../../slots/bus";
import { parseBoolean } from "../../codec/property-string";
import { inheritedNicOptions } from "../../firewall/guest";
import { ruleInProps } from "../../firewall/rule-fields";
import { guestPath } from "../codec/devices";
import { configKeyOf, isStateVolumeKey } from "../codec/settings";
import { DISK_ROWS, OPTIONS, OWN_NIC_ROWS } from "../props/devices";
import { OWN_ROWS, SETTINGS } from "../props/settings";
import { isConversionKey } from "./base-volumes";
import { CDROM_BUS, cdromSlots, DISK_BUSES, NIC_BUS, ownDevices } from "./buses";
import { rowOf, satisfies } from "./compare";
import { effectOf, phaseOf } from "./effects";
import { defaultNic, stamp, wantedOptions } from "./options";
import { review } from "./review";
import { outdatedFiles } from "./seed";
import { wantedSettings } from "./settings";
import { validate } from "./validate";
import { showChange } from "./words";

const LABEL = "[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?";

export const proxmoxVms: VmPlatform = {
  name: "proxmox",
  ownProps: { vm: shapeOf(OWN_ROWS), disk: shapeOf(DISK_ROWS), nic: shapeOf(OWN_NIC_ROWS) },
  names: {
    pattern: new RegExp(`^(?=.{1,253}$)${LABEL}(?:\\.${LABEL})*$`, "i"),
    words: "a host name: letters, digits and inner hyphens, up to 63 between dots",
  },
  diskBuses: DISK_BUSES,
  nicBus: NIC_BUS,
  cdromBus: CDROM_BUS,
  cdromSlots,
  ownDevices,
  devicePath: (id, slot) => guestPath(slot, stamp(id, slot)),
  validate: (spec) => validate(spec, proxmoxVms),
  settings: wantedSettings,
  options: wantedOptions,
  inheritedNicOptions,
  stamp,
  defaultNic,
  satisfies,
  outlivesProp,
  renamesVolumes: isConversionKey,
  phaseOf,
  effectOf,
  parking: { onboot: "0" },
  guardingProp,
  inProps: (key, kind) => (kind ? OPTIONS[kind] : SETTINGS).inProps(key) ?? ruleInProps(key),
  showChange,
  outdatedFiles,
  review,
};

export function guardingProp({ proxmox }: VmSpec): string | undefined {
  if (proxmox?.protection) return "proxmox.protection";
  return parseBoolean(proxmox?.extra?.protection?.toString()) ? "proxmox.extra.protection" : undefined;
}

function outlivesProp(key: string, kind?: DeviceKind): boolean {
  // What is left of these without one of their parts is half defined.
  const isPart = kind === undefined && (isStateVolumeKey(configKeyOf(key)) || configKeyOf(key) === "boot");
  return isPart || rowOf(key, kind)?.isKept === true;
}

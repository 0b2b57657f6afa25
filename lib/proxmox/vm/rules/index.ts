import type { Platform } from "../../../kinds/guest/rules";
import type { DeviceKind } from "../../../slots/bus";
import type { VmSpec } from "../../../kinds/guest/spec";
import { guestPath } from "../codec/devices";
import { parseBoolean } from "../../codec/property-string";
import { configKeyOf } from "../codec/settings";
import { CDROM_BUS, DISK_BUSES, NIC_BUS, ownDevices } from "./buses";
import { effectOf, hotplugFlags, phaseOf } from "./effects";
import { defaultNic, stamp, wantedOptions } from "./options";
import { review } from "./review";
import { outdatedFiles } from "./seed";
import { wantedSettings } from "./settings";
import { validate } from "./validate";

/** Unsetting these would fall back to a default that few guests survive, or leave a VM or NIC half defined. */
const LASTING_SETTINGS = new Set("name cores sockets memory cpu scsihw bios boot template".split(" "));
const LASTING_GROUPS = new Set(["efidisk0", "tpmstate0", "boot"]);
const LASTING_NIC_OPTIONS = new Set(["bridge", "model", "macaddr"]);

export const proxmoxPlatform: Platform = {
  name: "proxmox",
  diskBuses: DISK_BUSES,
  nicBus: NIC_BUS,
  cdromBus: CDROM_BUS,
  ownDevices,
  devicePath: (id, slot) => guestPath(slot, stamp(id, slot)),
  validate: (spec) => validate(spec, proxmoxPlatform),
  settings: wantedSettings,
  options: wantedOptions,
  stamp,
  defaultNic,
  satisfies,
  outlivesProp,
  phaseOf,
  effectOf,
  guardingProp,
  outdatedFiles,
  review,
};

function guardingProp({ proxmox }: VmSpec): string | undefined {
  if (proxmox?.protection) return "proxmox.protection";
  return parseBoolean(proxmox?.extra?.protection?.toString()) ? "proxmox.extra.protection" : undefined;
}

function satisfies(key: string, wanted: string, actual: string | undefined): boolean {
  if (actual === undefined || wanted === actual) return wanted === actual;
  if (key === "macaddr" || key.startsWith("tags.")) return wanted.toLowerCase() === actual.toLowerCase();
  if (key === "hotplug")
    return hotplugFlags(wanted).toSorted().join() === hotplugFlags(actual).toSorted().join();
  // Proxmox generates an id for "1".
  if (key === "vmgenid" && wanted === "1") return actual !== "0";
  if (parseBoolean(wanted) !== undefined && parseBoolean(wanted) === parseBoolean(actual)) return true;
  return /^[\d.]+$/.test(wanted) && Number(wanted) === Number(actual);
}

function outlivesProp(key: string, kind?: DeviceKind): boolean {
  // Protection ends only when a stack states `false`.
  if (kind === undefined && key === "protection") return true;
  if (kind === undefined) return LASTING_SETTINGS.has(key) || LASTING_GROUPS.has(configKeyOf(key));
  return kind === "nic" && LASTING_NIC_OPTIONS.has(key);
}

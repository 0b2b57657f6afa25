import type { TypeName } from "../data";

/*
 * The keys by which plans and records name a VM's settings and its devices' options.
 * Any setting that is not listed here is an advanced setting, in `extraConfig`.
 */

/** Fields of the VM's config, and the value that each has when it is unset. */
export const CONFIG_FIELDS: Readonly<Record<string, string | undefined>> = {
  name: undefined,
  guestId: undefined,
  annotation: "",
  numCPUs: undefined,
  numCoresPerSocket: undefined,
  memoryMB: undefined,
  firmware: undefined,
  cpuHotAddEnabled: "false",
  memoryHotAddEnabled: "false",
  efiSecureBootEnabled: "false",
  diskUuidEnabled: "false",
  bootOrder: "",
  nestedHVEnabled: "false",
  "cpuAllocation.reservation": "0",
  "cpuAllocation.limit": "-1",
  "memoryAllocation.reservation": "0",
  "memoryAllocation.limit": "-1",
};

export const NO_LIMIT = -1;

/** A tag's key is this and its `spellingOf`. No advanced setting has a `#`, while one may well begin with "tags.". */
export const TAG_PREFIX = "tags.#";

/** For a tag that the stack states without a category, and that does not exist. */
export const OWN_CATEGORY = "slotwise";

export const isTagKey = (key: string): boolean => key.startsWith(TAG_PREFIX);

/** Before a `template`, it names an item of a content library. */
export const LIBRARY_PREFIX = "library:";

/** Before a `storage`, it names a datastore cluster. */
export const POD_PREFIX = "cluster:";

/** Where the VM is in the inventory. */
export const PLACE_KEYS: readonly string[] = ["folder", "cluster", "resourcePool"];

/** Each stands for data that cannot be read back, or that the guest may overwrite. Its value is a mark. */
export const FIRST_BOOT_KEYS = ["cloudInit", "ignition", "customize"] as const;
export type FirstBootKey = (typeof FIRST_BOOT_KEYS)[number];
export const isFirstBootKey = (key: string): key is FirstBootKey =>
  FIRST_BOOT_KEYS.some((each) => each === key);

export const GUESTINFO_KEYS = {
  cloudInit: ["guestinfo.metadata", "guestinfo.userdata", "guestinfo.vendordata"],
  ignition: ["guestinfo.ignition.config.data"],
  customize: [],
} as const satisfies Record<FirstBootKey, readonly string[]>;

/** The most memory, in MB, that the balloon may take from the guest. */
export const BALLOON_KEY = "sched.mem.maxmemctl";

/** Outside `guestinfo.*`, which the guest can overwrite. */
export const RECORD_KEY = "slotwise.record";

/** What a disk's `extra` may set, and the value that each has when it is unset. */
export const DISK_OPTIONS: Readonly<Record<string, string>> = {
  diskMode: "persistent",
  sharing: "sharingNone",
};

export const NIC_MODELS = {
  vmxnet3: "VirtualVmxnet3",
  e1000e: "VirtualE1000e",
  e1000: "VirtualE1000",
} as const satisfies Record<string, TypeName>;

export const DEFAULT_NIC_MODEL = "vmxnet3";

/** vSphere cannot say which CD drive to boot from, so a boot order has this in the place of its slot. */
export const ANY_CDROM = "cdrom";

/** The path of the datacenter's own VM folder. */
export const TOP_FOLDER = "/";

/** The name of every cluster's topmost resource pool. */
export const ROOT_POOL = "Resources";

/** Beside the record: the UUID of each volume that it names, by which a renamed file is recognized. */
export const UUIDS_KEY = "slotwise.uuids";

/** By slot, each ISO as the stack named it. vSAN reports it under another name. */
export const ISOS_KEY = "slotwise.isos";

/** Set until a run has seen a customization succeed: the VM's id, and the key of the last event before it. */
export const CUSTOMIZING_KEY = "slotwise.customizing";

/** The advanced settings that are slotwise's own. */
export const OWN_KEYS: readonly string[] = [RECORD_KEY, UUIDS_KEY, ISOS_KEY, CUSTOMIZING_KEY];

/** Where vSphere notes a customization that has yet to run. Clearing it calls that one off. */
export const PENDING_CUSTOMIZATION_KEY = "tools.deployPkg.fileName";

/** In the place of a host that the user may not see. vCenter then chooses. */
export const ANY_HOST = "any host";

export function guestinfoKeysOf(key: FirstBootKey): string[] {
  return GUESTINFO_KEYS[key].flatMap((name) => [name, `${name}.encoding`]);
}

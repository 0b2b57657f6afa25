/*
 * The values of vSphere's API as plain objects. Nothing here touches the network, so the pure parts use it too.
 */

/** A managed object. Ids are opaque: a datastore's may hold `/` and `@`. */
export interface Ref {
  readonly $ref: string;
  readonly id: string;
}

/** `$type` is the `xsi:type`. In what the server sent, a list of one looks like a single value. */
export interface DataObject {
  readonly $type?: string;
  readonly [field: string]: Value;
}

export type Value = string | number | boolean | undefined | Ref | DataObject | readonly Value[];

/** A string where the schema allows any type. Without its type, the server stores an empty one. */
export const anyString = (text: string): DataObject => ({ $type: "xsd:string", $text: text });

const DEVICE = [
  "key",
  "deviceInfo",
  "backing",
  "connectable",
  "slotInfo",
  "controllerKey",
  "unitNumber",
] as const;
const CONTROLLER = [...DEVICE, "busNumber", "device"] as const;
const SCSI_CONTROLLER = [...CONTROLLER, "hotAddRemove", "sharedBus", "scsiCtlrUnitNumber"] as const;
const NIC = [...DEVICE, "addressType", "macAddress", "wakeOnLanEnabled"] as const;

/**
 * The fields that we write, in the schema's order, which vCenter insists on. A type that we send back
 * as it was read lists every field up to the one after the last that we set.
 */
export const FIELDS = {
  PropertyFilterSpec: ["propSet", "objectSet"],
  PropertySpec: ["type", "pathSet"],
  ObjectSpec: ["obj", "skip", "selectSet"],
  TraversalSpec: ["type", "path", "skip"],
  RetrieveOptions: ["maxObjects"],
  EventFilterSpec: ["entity", "eventTypeId"],
  EventFilterSpecByEntity: ["entity", "recursion"],
  EnvironmentBrowserConfigOptionQuerySpec: ["guestId"],

  VirtualMachineConfigSpec: [
    "changeVersion",
    "name",
    "instanceUuid",
    "guestId",
    "annotation",
    "files",
    "flags",
    "numCPUs",
    "numCoresPerSocket",
    "memoryMB",
    "memoryHotAddEnabled",
    "cpuHotAddEnabled",
    "deviceChange",
    "cpuAllocation",
    "memoryAllocation",
    "extraConfig",
    "bootOptions",
    "vAppConfigRemoved",
    "firmware",
    "memoryReservationLockedToMax",
    "nestedHVEnabled",
  ],
  ResourceAllocationInfo: ["reservation", "limit"],
  VirtualMachineFileInfo: ["vmPathName"],
  VirtualMachineFlagInfo: ["diskUuidEnabled"],
  VirtualMachineBootOptions: ["efiSecureBootEnabled", "bootOrder"],
  VirtualMachineBootOptionsBootableDevice: [],
  VirtualMachineBootOptionsBootableCdromDevice: [],
  VirtualMachineBootOptionsBootableDiskDevice: ["deviceKey"],
  VirtualMachineBootOptionsBootableEthernetDevice: ["deviceKey"],
  OptionValue: ["key", "value"],
  VirtualMachineCloneSpec: ["location", "template", "config", "powerOn", "snapshot"],
  VirtualMachineRelocateSpec: ["folder", "datastore", "diskMoveType", "pool", "host", "disk"],
  VirtualMachineRelocateSpecDiskLocator: ["diskId", "datastore", "diskBackingInfo"],
  StoragePlacementSpec: ["type", "podSelectionSpec", "configSpec", "resourcePool", "host", "folder"],
  StorageDrsPodSelectionSpec: ["initialVmConfig", "storagePod"],
  VmPodConfigForPlacement: ["storagePod", "disk"],
  PodDiskLocator: ["diskId", "diskBackingInfo"],

  VirtualDeviceConfigSpec: ["operation", "fileOperation", "device"],
  VirtualDeviceConnectInfo: ["migrateConnect", "startConnected", "allowGuestControl", "connected"],
  ParaVirtualSCSIController: SCSI_CONTROLLER,
  VirtualLsiLogicController: SCSI_CONTROLLER,
  VirtualLsiLogicSASController: SCSI_CONTROLLER,
  VirtualBusLogicController: SCSI_CONTROLLER,
  VirtualAHCIController: CONTROLLER,
  VirtualNVMEController: CONTROLLER,
  VirtualIDEController: CONTROLLER,
  VirtualDisk: [...DEVICE, "capacityInKB", "capacityInBytes"],
  VirtualDiskFlatVer2BackingInfo: [
    "fileName",
    "datastore",
    "backingObjectId",
    "diskMode",
    "split",
    "writeThrough",
    "thinProvisioned",
    "eagerlyScrub",
    "uuid",
    "contentId",
    "changeId",
    "parent",
    "deltaDiskFormat",
    "digestEnabled",
    "deltaGrainSize",
    "deltaDiskFormatVariant",
    "sharing",
    "keyId",
  ],
  VirtualCdrom: DEVICE,
  VirtualCdromIsoBackingInfo: ["fileName"],
  VirtualCdromRemotePassthroughBackingInfo: ["deviceName", "exclusive"],
  VirtualVmxnet3: NIC,
  VirtualVmxnet2: NIC,
  VirtualE1000: NIC,
  VirtualE1000e: NIC,
  VirtualPCNet32: NIC,
  VirtualSriovEthernetCard: NIC,
  VirtualVmxnet3Vrdma: NIC,
  VirtualEthernetCardNetworkBackingInfo: ["deviceName", "network"],
  VirtualEthernetCardDistributedVirtualPortBackingInfo: ["port"],
  DistributedVirtualSwitchPortConnection: ["switchUuid", "portgroupKey"],

  CustomizationSpec: ["options", "identity", "globalIPSettings", "nicSettingMap"],
  CustomizationWinOptions: ["changeSID", "deleteAccounts"],
  CustomizationLinuxPrep: ["hostName", "domain", "timeZone"],
  CustomizationSysprep: ["guiUnattended", "userData", "identification"],
  CustomizationGuiUnattended: ["password", "timeZone", "autoLogon", "autoLogonCount"],
  CustomizationPassword: ["value", "plainText"],
  CustomizationUserData: ["fullName", "orgName", "computerName", "productId"],
  CustomizationIdentification: ["joinWorkgroup", "joinDomain", "domainAdmin", "domainAdminPassword"],
  CustomizationFixedName: ["name"],
  CustomizationGlobalIPSettings: ["dnsSuffixList", "dnsServerList"],
  CustomizationAdapterMapping: ["macAddress", "adapter"],
  CustomizationIPSettings: ["ip", "subnetMask", "gateway", "ipV6Spec", "dnsServerList"],
  CustomizationDhcpIpGenerator: [],
  CustomizationFixedIp: ["ipAddress"],
  CustomizationIPSettingsIpV6AddressSpec: ["ip", "gateway"],
  CustomizationDhcpIpV6Generator: [],
  CustomizationAutoIpV6Generator: [],
  CustomizationFixedIpV6: ["ipAddress", "subnetMask"],

  HostDatastoreBrowserSearchSpec: ["query", "details", "matchPattern"],
  FileQueryFlags: ["fileType", "fileSize", "modification", "fileOwner"],
  VmDiskFileQuery: ["details"],
  VmDiskFileQueryFlags: ["diskType", "capacityKb", "hardwareVersion"],
} as const satisfies Record<string, readonly string[]>;

export type TypeName = keyof typeof FIELDS;
export type Fields<Type extends TypeName> = { readonly [Field in (typeof FIELDS)[Type][number]]?: Value };

export function data<Type extends TypeName>(type: Type, fields: Fields<Type>): DataObject {
  return { $type: type, ...fields };
}

/** An object's fields as they must go on the wire. One that a newer server has added stays behind its neighbour. */
export function orderedFields(object: DataObject): [string, Value][] {
  const orders: Readonly<Record<string, readonly string[] | undefined>> = FIELDS;
  const order = orders[object.$type ?? ""] ?? [];
  let rank = -1;
  return Object.entries(object)
    .filter(([field]) => !field.startsWith("$"))
    .map((entry) => ({ entry, rank: (rank = order.includes(entry[0]) ? order.indexOf(entry[0]) : rank) }))
    .toSorted((a, b) => a.rank - b.rank)
    .map(({ entry }) => entry);
}

export function isRef(value: unknown): value is Ref {
  return typeof value === "object" && value !== null && "$ref" in value;
}

export function isList(value: Value): value is readonly Value[] {
  return Array.isArray(value);
}

/** vSphere keeps `%`, `/` and `\` in the names of VMs, folders and networks escaped. */
export function escapeName(name: string): string {
  return name.replace(/[%/\\]/g, (character) => `%${character.charCodeAt(0).toString(16)}`);
}

export function unescapeName(name: string): string {
  return name.replace(/%(?:25|2f|5c)/gi, decodeURIComponent);
}

/** XML 1.0 has no way to write these, escaped or not. */
export function unwritableCharacter(text: string): string | undefined {
  const [found] = /[^\t\n\r -\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]/u.exec(text) ?? [];
  return found && `U+${found.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
}

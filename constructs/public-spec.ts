import type { VmSpec as GuestSpec } from "../lib/kinds/guest/spec";
import type { Words } from "../lib/spec/codes";
import { valueAt } from "../lib/spec/declaration";
import { fixedText } from "../lib/spec/secret-text";
import type {
  ContainerDeviceProps,
  ContainerNicProps,
  ContainerSettingsProps,
  MountProps,
  ProxmoxContainerProps,
} from "./props/container";
import type { DiskProps, NicProps } from "./props/devices";
import type {
  HaProps,
  PciDeviceProps,
  ProxmoxDiskOptions,
  ProxmoxVmProps,
  StartupProps,
  UsbDeviceProps,
} from "./props/proxmox";
import type { DeviceProps, Extra } from "./props/values";
import type { CloudInitProps, HookProps, VmSettingsProps } from "./props/vm";
import type {
  LinuxCustomization,
  VsphereDiskOptions,
  VsphereVmProps,
  WindowsCustomization,
} from "./props/vsphere";
import { Secret } from "./secret";
import type { VmProps } from "./vm";

/* What `specOf` gives: a VM as declared, in canonical units. `undefined` always means "not stated". */

interface NamedDevice extends Omit<DeviceProps, "slot"> {
  /** The `slot` prop. */
  readonly pin?: string;
  /** The slot that the stack read from the device. It binds like a pin. */
  readonly readSlot?: string;
}

type WithExtra<Props> = NamedDevice & Omit<Props, keyof DeviceProps | "extra"> & { readonly extra: Extra };

interface SecretSource {
  readonly from: "env" | "file" | "command";
  readonly name: string;
  readonly version?: string;
}

type WithSecretSources<Props> = {
  readonly [Prop in keyof Props]: Secret extends Props[Prop] ? SecretSource : Props[Prop];
};

type DiskSpec = WithExtra<
  Omit<
    DiskProps,
    keyof ProxmoxDiskOptions | keyof VsphereDiskOptions | "bus" | "size" | "count" | "omit" | "volume"
  >
> & {
  readonly volume?: { readonly key: string };
  readonly bus?: string;
  readonly sizeBytes?: number;
  readonly options: ProxmoxDiskOptions & VsphereDiskOptions;
};

type HostDeviceSpec = WithExtra<Omit<PciDeviceProps & UsbDeviceProps, "mapping">> & {
  readonly mapping?: string;
};

export interface VmSpec
  extends
    Omit<VmSettingsProps, "memory" | "balloon" | "cloudInit" | "dns">,
    Pick<VmProps, "vmid" | "power" | "restart" | "whenRemoved" | "preventDestroy" | "formerly" | "adopt"> {
  /** The construct's path below its cluster, and its whole path. */
  readonly key: string;
  readonly path: string;
  /** The name at creation when none is stated. */
  readonly defaultName: string;
  /** The nodes that it may be on. */
  readonly nodes?: readonly string[];
  /** Where new things go when the VM does not say: the cluster's defaults. */
  readonly placement: {
    readonly nodes?: readonly string[];
    readonly storage?: string;
    readonly network?: string;
  };
  /** The key of its fleet, and those of the VMs that are finished first. */
  readonly fleet?: string;
  readonly after: readonly string[];
  readonly source:
    | { readonly kind: "blank" }
    | { readonly kind: "template"; readonly template: string; readonly linked: boolean }
    | { readonly kind: "vm"; readonly key: string; readonly linked: boolean }
    | { readonly kind: "image"; readonly key: string };
  readonly memoryBytes?: number;
  /** No device, a device, or the floor in bytes. */
  readonly balloon?: boolean | number;
  readonly bootDisk?: DiskSpec;
  /** Groups of disks, and ranges of foreign slots, are expanded. */
  readonly disks: readonly DiskSpec[];
  readonly foreignSlots: readonly string[];
  readonly nics?: readonly WithExtra<NicProps>[];
  /** `image` is an `IsoImage`. */
  readonly cdroms: readonly (NamedDevice & {
    readonly iso?: string;
    readonly image?: { readonly key: string };
  })[];
  readonly cloudInit?: WithSecretSources<Omit<CloudInitProps, "sshKeys" | "userData" | "vendorData">> & {
    /** Of a `Secret.template`, the fixed text with a placeholder for each Secret. */
    readonly userData?: string;
    readonly vendorData?: string;
    readonly sshKeys?: readonly string[];
  };
  readonly dns?: { readonly servers?: readonly string[]; readonly search?: readonly string[] };
  readonly waitFor?: { readonly nics?: readonly string[] | "all"; readonly timeoutSeconds: number };
  readonly hooks?: Omit<HookProps, "timeout"> & { readonly timeoutSeconds: number };
  readonly proxmox?: Omit<ProxmoxVmProps, "ha" | "startup" | "pci" | "usb"> & {
    /** The prop's `true` is `{}`. */
    readonly ha?: false | HaProps;
    readonly startup?: Omit<StartupProps, "up" | "down">;
    readonly pci?: readonly HostDeviceSpec[];
    readonly usb?: readonly HostDeviceSpec[];
  };
  readonly vsphere?: Omit<VsphereVmProps, "customize" | "ignition" | "memoryReservation" | "memoryLimit"> & {
    /** In bytes. */
    readonly memoryReservation?: number;
    readonly memoryLimit?: number | false;
    readonly customize?: LinuxCustomization | WithSecretSources<WindowsCustomization>;
    readonly ignition?: string;
  };
}

const FIELDS = [
  "key path name defaultName vmid nodes placement fleet after source cores memoryBytes balloon firmware",
  "secureBoot tpm agent startOnBoot bootDisk disks nics cdroms bootOrder foreignSlots cloudInit dns tags",
  "description power restart waitFor hooks whenRemoved preventDestroy formerly adopt proxmox vsphere",
] as const;
type Field = Words<(typeof FIELDS)[number]>;

function withFixedTexts({ cloudInit, vsphere, ...rest }: GuestSpec): Omit<VmSpec, "source"> {
  const { userData, vendorData, ...others } = cloudInit ?? {};
  const { ignition, ...settings } = vsphere ?? {};
  return {
    ...rest,
    cloudInit: cloudInit && {
      ...others,
      ...(userData !== undefined && { userData: fixedText(userData) }),
      ...(vendorData !== undefined && { vendorData: fixedText(vendorData) }),
    },
    vsphere: vsphere && { ...settings, ...(ignition !== undefined && { ignition: fixedText(ignition) }) },
  };
}

/** A copy with each of these fields, stated or not, and no other. */
export function publicSpec(guest: GuestSpec): VmSpec {
  const internal = withFixedTexts(guest);
  const picked = FIELDS.flatMap((line) => line.split(" ")).map((key) => [key, valueAt(internal, [key])]);
  const spec = structuredClone(Object.fromEntries(picked)) as Pick<Required<VmSpec>, Field>;
  const { proxmox }: VmSpec = spec satisfies Required<VmSpec>;
  for (const device of [...(proxmox?.pci ?? []), ...(proxmox?.usb ?? [])])
    Reflect.deleteProperty(device, "declared");
  const { order, upSeconds, downSeconds } = proxmox?.startup ?? {};
  return proxmox?.startup
    ? { ...spec, proxmox: { ...proxmox, startup: { order, upSeconds, downSeconds } } }
    : spec;
}

type OfAnyGuest =
  "key path name defaultName vmid nodes placement fleet after cores memoryBytes startOnBoot dns tags description power restart waitFor hooks whenRemoved preventDestroy formerly adopt";

export interface MountSpec extends NamedDevice, Omit<MountProps, keyof DeviceProps | "size" | "path"> {
  readonly path?: string;
  readonly sizeBytes?: number;
}

export interface ContainerSpec
  extends
    Pick<VmSpec, Words<OfAnyGuest>>,
    WithSecretSources<Pick<ContainerSettingsProps, "unprivileged" | "features" | "password">> {
  readonly source:
    | VmSpec["source"]
    | { readonly kind: "archive"; readonly volume: string; readonly key?: string };
  readonly swapBytes?: number;
  readonly sshKeys?: readonly string[];
  readonly rootDisk?: MountSpec;
  readonly mounts: readonly MountSpec[];
  readonly nics?: readonly WithExtra<ContainerNicProps>[];
  readonly devices?: readonly (NamedDevice & Partial<Omit<ContainerDeviceProps, keyof DeviceProps>>)[];
  readonly proxmox?: Pick<NonNullable<VmSpec["proxmox"]>, keyof ProxmoxContainerProps>;
}

export function publicContainerSpec(internal: GuestSpec): ContainerSpec {
  const {
    bootDisk: _boot,
    disks: _disks,
    cdroms: _cdroms,
    foreignSlots: _slots,
    ...common
  } = publicSpec(internal);
  const { container: { swap: swapBytes, ...own } = {}, bootDisk, disks } = structuredClone(internal);
  const mountOf = ({ device: hostPath, options, ...disk }: GuestSpec["disks"][number]): MountSpec => ({
    ...disk,
    ...options,
    hostPath,
  });
  return {
    ...common,
    ...own,
    swapBytes,
    rootDisk: bootDisk && mountOf(bootDisk),
    mounts: disks.map(mountOf),
  };
}

import type { SecretRef } from "../../spec/secret";

/*
 * A VM as the stack declared it: checked, in canonical units, and plain JSON.
 * `undefined` always means "not stated", which differs from `0`, `false` and `""`.
 */

export type RawValue = string | number | boolean;
export type RawOptions = Readonly<Record<string, RawValue>>;

export const BOOT_DISK = "boot";

export interface NamedDevice {
  readonly name: string;
  /** The `slot` prop. */
  readonly pin?: string;
  /** The slot that the stack read from the device, and may have built on. It binds like a pin. */
  readonly readSlot?: string;
  readonly formerly?: string;
}

export interface DiskOptions {
  readonly ssd?: boolean;
  readonly discard?: boolean;
  readonly cache?: "none" | "directsync" | "writethrough" | "writeback" | "unsafe";
  readonly aio?: "native" | "threads" | "io_uring";
  readonly iothread?: boolean;
  readonly backup?: boolean;
  readonly replicate?: boolean;
  readonly readOnly?: boolean;
}

export interface DiskSpec extends NamedDevice {
  /** Stated, or implied by the pin. Unstated: scsi for a new disk, and wherever an existing one is. */
  readonly bus?: string;
  /** Only a host disk, or a boot disk from a template, an image or an adopted VM, may lack it. */
  readonly sizeBytes?: number;
  readonly storage?: string;
  /** Used when the volume is made. */
  readonly format?: "raw" | "qcow2" | "vmdk";
  /** vSphere; used when the volume is made. */
  readonly thin?: boolean;
  /** A host disk's path, passed through instead of a volume. */
  readonly device?: string;
  readonly serial?: string;
  /** The volume that this name stands for, where the record cannot tell. */
  readonly bindTo?: string;
  readonly preventDestroy?: boolean;
  readonly options: DiskOptions;
  readonly extra: RawOptions;
}

export interface NicSpec extends NamedDevice {
  readonly network?: string;
  readonly vlan?: number;
  readonly model?: string;
  /** Upper case, with colons. */
  readonly mac?: string;
  readonly mtu?: number;
  readonly firewall?: boolean;
  /** `"dhcp"` or a CIDR. */
  readonly ipv4?: string;
  readonly gateway4?: string;
  /** `"dhcp"`, `"auto"` or a CIDR. */
  readonly ipv6?: string;
  readonly gateway6?: string;
  readonly extra: RawOptions;
}

export interface CdromSpec extends NamedDevice {
  /** `storage:iso/name.iso` or `[datastore] path.iso`. Unstated: an empty drive. */
  readonly iso?: string;
}

/** A PCI or USB device: by cluster-wide `mapping`, or by raw `host` address, which needs a root login. */
export interface HostDeviceSpec extends NamedDevice {
  readonly mapping?: string;
  readonly host?: string;
  readonly pcie?: boolean;
  readonly primaryGpu?: boolean;
  readonly romBar?: boolean;
  readonly mdev?: string;
  readonly usb3?: boolean;
  readonly extra: RawOptions;
}

export interface CloudInitSpec {
  readonly user?: string;
  /** One trimmed key for each entry. */
  readonly sshKeys?: readonly string[];
  readonly password?: SecretRef;
  readonly upgrade?: boolean;
  /** With LF line ends and no byte-order mark. */
  readonly userData?: string;
  readonly vendorData?: string;
  /** Where the cloud-init drive or seed image is made. */
  readonly storage?: string;
}

export interface ProxmoxVmSpec {
  readonly cpuType?: string;
  readonly sockets?: number;
  readonly machine?: string;
  readonly osType?: string;
  readonly scsiController?: string;
  readonly serialPort?: boolean;
  readonly pool?: string;
  /** The prop's `true` is `{}`. */
  readonly ha?:
    | false
    | { readonly group?: string; readonly maxRestart?: number; readonly maxRelocate?: number };
  readonly startup?: { readonly order?: number; readonly upSeconds?: number; readonly downSeconds?: number };
  readonly pci?: readonly HostDeviceSpec[];
  readonly usb?: readonly HostDeviceSpec[];
  readonly protection?: boolean;
  readonly isTemplate?: boolean;
  readonly extra?: RawOptions;
}

export type GuestCustomization =
  | { readonly os: "linux"; readonly hostname?: string; readonly domain?: string; readonly timeZone?: string }
  | {
      readonly os: "windows";
      readonly hostname?: string;
      readonly adminPassword?: SecretRef;
      readonly workgroup?: string;
      readonly organization?: string;
      readonly fullName?: string;
      readonly productKey?: SecretRef;
      /** Microsoft's time zone index. */
      readonly timeZone?: number;
    };

export interface VsphereVmSpec {
  readonly cluster?: string;
  readonly resourcePool?: string;
  readonly folder?: string;
  readonly guestId?: string;
  readonly customize?: GuestCustomization;
  /** An Ignition config, as JSON text. */
  readonly ignition?: string;
  readonly extra?: RawOptions;
}

export type VmSource =
  | { readonly kind: "blank" }
  /** A template that already exists, by name or id. */
  | { readonly kind: "template"; readonly template: string; readonly linked: boolean }
  /** A template that the same cluster declares, by key. */
  | { readonly kind: "vm"; readonly key: string; readonly linked: boolean }
  | { readonly kind: "image"; readonly key: string };

export interface WaitSpec {
  /** Unstated: every NIC with an address setting. */
  readonly nics?: readonly string[];
  readonly timeoutSeconds: number;
}

export interface VmSpec {
  /** The construct's path below its cluster: the VM's identity. */
  readonly key: string;
  /** The whole construct path, for messages. */
  readonly path: string;
  readonly name?: string;
  /** The name at creation when none is stated. */
  readonly defaultName: string;
  readonly vmid?: number;
  /** The nodes that it may be on. */
  readonly nodes?: readonly string[];
  /** Where new things go when the VM does not say: the cluster's defaults. They move nothing. */
  readonly placement: {
    readonly nodes?: readonly string[];
    readonly storage?: string;
    readonly network?: string;
  };
  /** The key of its fleet, whose members spread across nodes and restart one at a time. */
  readonly fleet?: string;
  /** Keys of VMs in the same cluster that are finished first. */
  readonly after: readonly string[];
  readonly source: VmSource;

  /** For each socket. */
  readonly cores?: number;
  readonly memoryBytes?: number;
  /** No device, a device, or the floor in bytes. */
  readonly balloon?: boolean | number;
  readonly firmware?: "bios" | "uefi";
  readonly secureBoot?: boolean;
  readonly tpm?: boolean;
  readonly agent?: boolean;
  readonly startOnBoot?: boolean;

  /** Named `boot`. */
  readonly bootDisk?: DiskSpec;
  /** Groups are already expanded. */
  readonly disks: readonly DiskSpec[];
  readonly nics?: readonly NicSpec[];
  readonly cdroms: readonly CdromSpec[];
  /** Device names. */
  readonly bootOrder?: readonly string[];
  /** Ranges are already expanded. */
  readonly foreignSlots: readonly string[];

  readonly cloudInit?: CloudInitSpec;
  readonly dns?: { readonly servers?: readonly string[]; readonly search?: readonly string[] };
  readonly tags?: readonly string[];
  readonly description?: string;

  readonly power?: "running" | "stopped" | "unmanaged";
  readonly restart?: "never" | "auto";
  readonly waitFor?: WaitSpec;
  readonly preventDestroy?: boolean;
  /** Its earlier key. */
  readonly formerly?: string;
  readonly adopt?: boolean;

  readonly proxmox?: ProxmoxVmSpec;
  readonly vsphere?: VsphereVmSpec;
}

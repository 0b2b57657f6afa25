import type { ProxmoxDiskOptions, ProxmoxNicOptions } from "./proxmox";
import type { DeviceProps, Extra, Known, Size } from "./values";
import type { VsphereDiskOptions } from "./vsphere";

/** An unstated option is left as the platform has it. Changing one may wait for a restart: the plan says. */
export interface DiskOptions extends ProxmoxDiskOptions, VsphereDiskOptions {
  /**
   * Where the volume lives. Changing it moves the volume live. Unstated: a new one goes to `defaults.storage`.
   * On vSphere a datastore, or `"cluster:NAME"` for any of a datastore cluster.
   */
  readonly storage?: string;
  /** Changing it moves the disk. Only Proxmox has virtio, and only vSphere nvme. Unstated: that of `slot`, or scsi. */
  readonly bus?: "scsi" | "virtio" | "sata" | "ide" | "nvme";
  /** Used only when the volume is made. Unstated: the storage's default. */
  readonly format?: "raw" | "qcow2" | "vmdk";
  /** vSphere: thin provisioning, used only when the volume is made. */
  readonly thin?: boolean;
  /** Refuses any plan that would erase this volume, until `false` has been applied. Unstated: as it was. */
  readonly preventDestroy?: boolean;
  /** Any other option of the disk, such as `{ mbps_rd: 100 }`. */
  readonly extra?: Extra;
}

export interface BootDiskProps extends DiskOptions, Pick<DeviceProps, "slot">, Pick<DiskProps, "bindTo"> {
  /** Grows live, and never shrinks. Unstated: that of the template or image. A blank VM needs it. */
  readonly size?: Size;
}

/** A `Volume`. */
export interface VolumeReference {
  readonly isVolume: true;
}

/** A removed disk is detached and kept, and comes back with its name. */
export interface DiskProps extends DeviceProps, DiskOptions {
  /** Grows live, and never shrinks. Only a host disk, a `volume`, or a disk of an adopted VM, goes without. */
  readonly size?: Size;
  /** Makes this a group of disks, `name-0` to `name-(count-1)`. Unstated: one disk. */
  readonly count?: number;
  /** Indexes to leave out of the group. The other disks keep their names and slots. */
  readonly omit?: readonly number[];
  /** Attaches this `Volume`, which has the size, storage and protection, in place of a volume of the VM's own. */
  readonly volume?: VolumeReference;
  /** Passes a host disk through, such as `"/dev/disk/by-id/ata-…"`. Changing it swaps the disk in its slot. */
  readonly device?: string;
  /** The serial number that the guest sees on a host disk. */
  readonly serial?: string;
  /**
   * Says which of the VM's volumes this disk is, when a plan has stopped because it cannot tell. That plan gives
   * the value. Apply it once, and take it out again.
   */
  readonly bindTo?: string;
}

/** An unstated option is left as the platform has it. Changes are live where the guest supports hot-plugging. */
export interface NicProps extends DeviceProps, NicSettings, ProxmoxNicOptions {
  /** Any other option of the NIC, such as `{ link_down: true }`. */
  readonly extra?: Extra;
}

export interface NicSettings {
  /** A bridge, VNet or port group. Unstated: a new NIC goes on `defaults.network`. */
  readonly network?: string;
  /** The VLAN tag, from 1 to 4094. Unstated: untagged. */
  readonly vlan?: number;
  /** Unstated: the platform's paravirtual model. */
  readonly model?: Known<"virtio" | "e1000" | "e1000e" | "rtl8139" | "vmxnet3">;
  /** Unstated: the platform picks one, and the NIC keeps it. */
  readonly mac?: string;
  /** In bytes. On Proxmox, 1 takes the bridge's. */
  readonly mtu?: number;
  /** `"dhcp"` or a CIDR, such as `"192.0.2.10/24"`. The guest takes it from cloud-init at its next boot. */
  readonly ipv4?: string;
  /** The default route. Needs a static `ipv4`. */
  readonly gateway4?: string;
  /** `"dhcp"`, `"auto"` or a CIDR. The guest takes it from cloud-init at its next boot. */
  readonly ipv6?: string;
  /** The default route. Needs a static `ipv6`. */
  readonly gateway6?: string;
}

/** An `IsoImage`. */
export interface IsoImageReference {
  readonly isIsoImage: true;
}

/** Adding or removing a drive needs a restart. */
export interface CdromProps extends DeviceProps {
  /** An `IsoImage`, `"local:iso/name.iso"` or `"[datastore] name.iso"`. Changed live. Unstated: an empty drive. */
  readonly iso?: string | IsoImageReference;
}

/** An amount with a unit, in powers of 1024: `"10G"`, `"10GB"`, `"10 GiB"` and `"10240M"` are one size. */
export type Size = string;

/** Raw keys in the platform's own words. Stating a key here and through its prop is an error. */
export type Extra = Readonly<Record<string, string | number | boolean>>;

export interface DeviceProps {
  /** The device's identity, which ties it to its slot. Up to 40 letters, digits, `_`, `-` and `.`. */
  readonly name: string;
  /**
   * Pins the device to a slot, such as `"scsi5"` or `"net2"`. Changing it moves the device.
   * Unstated: the slot that it already has, or else the lowest free one.
   */
  readonly slot?: string;
  /** Its earlier name, to rename it in place. Without this, a new name is a removal and an addition. */
  readonly formerly?: string;
}

/** An unstated option is left as the platform has it. Changing one may wait for a restart: the plan says. */
export interface DiskOptions {
  /** Where the volume lives. Changing it moves the volume live. Unstated: a new one goes to `defaults.storage`. */
  readonly storage?: string;
  /** Changing it moves the disk. Unstated: the bus of `slot`, or scsi for a new disk. */
  readonly bus?: "scsi" | "virtio" | "sata" | "ide";
  /** Used only when the volume is made. Unstated: the storage's default. */
  readonly format?: "raw" | "qcow2" | "vmdk";
  /** vSphere: thin provisioning, used only when the volume is made. */
  readonly thin?: boolean;
  /** Refuses any plan that would erase this volume, until `false` has been applied. Unstated: as it was. */
  readonly preventDestroy?: boolean;
  /** Proxmox: presents the disk to the guest as solid-state. */
  readonly ssd?: boolean;
  /** Proxmox: passes the guest's TRIM commands on to the storage. */
  readonly discard?: boolean;
  /** Proxmox: the host's cache mode. */
  readonly cache?: "none" | "directsync" | "writethrough" | "writeback" | "unsafe";
  /** Proxmox: the host's asynchronous I/O interface. */
  readonly aio?: "native" | "threads" | "io_uring";
  /** Proxmox: gives the disk an I/O thread of its own. */
  readonly iothread?: boolean;
  /** Proxmox: includes the disk in backups. Live. */
  readonly backup?: boolean;
  /** Proxmox: includes the disk in storage replication. Live. */
  readonly replicate?: boolean;
  /** Proxmox: the guest cannot write to the disk. */
  readonly readOnly?: boolean;
  /** Any other option of the disk, such as `{ mbps_rd: 100 }`. */
  readonly extra?: Extra;
}

export interface BootDiskProps extends DiskOptions, Pick<DeviceProps, "slot">, Pick<DiskProps, "bindTo"> {
  /** Grows live, and never shrinks. Unstated: that of the template or image. A blank VM needs it. */
  readonly size?: Size;
}

/** A removed disk is detached and kept, and comes back with its name. */
export interface DiskProps extends DeviceProps, DiskOptions {
  /** Grows live, and never shrinks. Only a host disk, or a disk of an adopted VM, goes without. */
  readonly size?: Size;
  /** Makes this a group of disks, `name-0` to `name-(count-1)`. Unstated: one disk. */
  readonly count?: number;
  /** Indexes to leave out of the group. The other disks keep their names and slots. */
  readonly omit?: readonly number[];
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
export interface NicProps extends DeviceProps {
  /** A bridge, VNet or port group. Unstated: a new NIC goes on `defaults.network`. */
  readonly network?: string;
  /** The VLAN tag, from 1 to 4094. Unstated: untagged. */
  readonly vlan?: number;
  /** Such as `"virtio"`, `"e1000"` or `"vmxnet3"`. Unstated: the platform's paravirtual model. */
  readonly model?: string;
  /** Unstated: the platform picks one, and the NIC keeps it. */
  readonly mac?: string;
  /** In bytes. On Proxmox, 1 takes the bridge's. */
  readonly mtu?: number;
  /** Proxmox: applies the VM's firewall rules to this NIC. */
  readonly firewall?: boolean;
  /** `"dhcp"` or a CIDR, such as `"192.0.2.10/24"`. The guest takes it from cloud-init at its next boot. */
  readonly ipv4?: string;
  /** The default route. Needs a static `ipv4`. */
  readonly gateway4?: string;
  /** `"dhcp"`, `"auto"` or a CIDR. The guest takes it from cloud-init at its next boot. */
  readonly ipv6?: string;
  /** The default route. Needs a static `ipv6`. */
  readonly gateway6?: string;
  /** Any other option of the NIC, such as `{ queues: 4 }`. */
  readonly extra?: Extra;
}

/** Adding or removing a drive needs a restart. */
export interface CdromProps extends DeviceProps {
  /** `"local:iso/name.iso"` or `"[datastore] name.iso"`. Changed live. Unstated: an empty drive. */
  readonly iso?: string;
}

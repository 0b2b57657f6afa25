import type { DeviceProps, Extra } from "./devices";

/** Adding, changing or removing a PCI device needs a restart. */
export interface HostDeviceProps extends Omit<DeviceProps, "name"> {
  /** The device's identity, which ties it to its slot. Unstated: its `mapping`. */
  readonly name?: string;
  /** A resource mapping of the cluster. State this or `host`. */
  readonly mapping?: string;
  /** A raw address, such as `"0000:01:00"`. Only a root password login may write one. */
  readonly host?: string;
  /** Any other option of the device. */
  readonly extra?: Extra;
}

export interface PciDeviceProps extends HostDeviceProps {
  /** Attaches it by PCI Express, which needs a q35 `machine`. */
  readonly pcie?: boolean;
  /** Makes it the guest's display adapter. */
  readonly primaryGpu?: boolean;
  /** Shows the device's ROM to the guest. */
  readonly romBar?: boolean;
  /** The type of mediated device to make, such as a vGPU profile. */
  readonly mdev?: string;
}

export interface UsbDeviceProps extends HostDeviceProps {
  /** Attaches it to a USB 3 controller. */
  readonly usb3?: boolean;
}

export interface HaProps {
  /** The HA group, on Proxmox VE 8. */
  readonly group?: string;
  /** How often a failed start is tried again on the same node. */
  readonly maxRestart?: number;
  /** How often the VM is then moved to another node. */
  readonly maxRelocate?: number;
}

export interface StartupProps {
  /** VMs with a lower number start earlier and shut down later. */
  readonly order?: number;
  /** How long the node waits after starting this VM. */
  readonly upSeconds?: number;
  /** How long the node waits for this VM to shut down. */
  readonly downSeconds?: number;
  /** Proxmox's own word for `upSeconds`. */
  readonly up?: number;
  /** Proxmox's own word for `downSeconds`. */
  readonly down?: number;
}

/** What only Proxmox has. A clone inherits whatever is unstated. */
export interface ProxmoxVmProps {
  /** Such as `"host"`. Needs a restart. Unstated: x86-64-v2-AES at creation. */
  readonly cpuType?: string;
  /** Each has `cores` cores. Needs a restart. Unstated: one. */
  readonly sockets?: number;
  /** Such as `"q35"`. Needs a restart. The version that Proxmox pins for Windows is no change. */
  readonly machine?: string;
  /** Such as `"l26"` or `"win11"`. Needs a restart. */
  readonly osType?: string;
  /** Needs a restart. Unstated: virtio-scsi-single at creation. */
  readonly scsiController?: string;
  /** A serial socket. Needs a restart. Unstated: a VM made from an image gets one. */
  readonly serialPort?: boolean;
  /** A resource pool. One that does not exist is made, and never removed. Live. */
  readonly pool?: string;
  /** Whether the HA manager looks after the VM. Live. Unstated: left as it is. */
  readonly ha?: boolean | HaProps;
  /** Its place in the node's start order. Live. */
  readonly startup?: StartupProps;
  /** PCI devices to pass through. */
  readonly pci?: readonly PciDeviceProps[];
  /** USB devices to pass through. */
  readonly usb?: readonly UsbDeviceProps[];
  /** Proxmox's own guard against removing the VM or its disks. Live. */
  readonly protection?: boolean;
  /** Turns the VM into a template, which other VMs can name as their `template`. This cannot be undone. */
  readonly isTemplate?: boolean;
  /** Any other key of the VM's config, such as `{ hotplug: "disk,network,memory" }`. */
  readonly extra?: Extra;
}

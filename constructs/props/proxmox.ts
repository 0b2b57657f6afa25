import type { DeviceProps, Extra, Known } from "./values";

export interface ProxmoxDiskOptions {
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
}

export interface ProxmoxNicOptions {
  /** Proxmox: applies the guest's firewall rules to this NIC. Unstated: true, if the guest states `firewall`. */
  readonly firewall?: boolean;
  /** Proxmox: packet queues, up to 64, and best no more than the VM has CPUs. Changing it replugs the NIC. */
  readonly queues?: number;
  /** Proxmox: a limit, in megabytes a second. Unstated: none. */
  readonly rate?: number;
  /** Proxmox: the VLANs that pass through, as tags and ranges, such as `[10, "20-29"]`. */
  readonly trunks?: string | readonly (number | string)[];
}

type HotplugFeature = "disk" | "network" | "usb" | "memory" | "cpu" | "cloudinit";

/** Adding, changing or removing a PCI device needs a restart. */
export interface HostDeviceProps<Bus extends "pci" | "usb" = "pci" | "usb"> extends Omit<
  DeviceProps,
  "name"
> {
  /** The device's identity, which ties it to its slot. Unstated: its `mapping`. */
  readonly name?: string;
  /** A `PciMapping` or `UsbMapping`, or the name of a mapping that exists. State this or `host`. */
  readonly mapping?: string | { readonly bus: Bus; readonly key: string };
  /** A raw address, such as `"0000:01:00"`. Only a root password login may write one. */
  readonly host?: string;
  /** Any other option of the device. */
  readonly extra?: Extra;
}

export interface PciDeviceProps extends HostDeviceProps<"pci"> {
  /** Attaches it by PCI Express, which needs a q35 `machine`. */
  readonly pcie?: boolean;
  /** Makes it the guest's display adapter. */
  readonly primaryGpu?: boolean;
  /** Shows the device's ROM to the guest. */
  readonly romBar?: boolean;
  /** The type of mediated device to make, such as a vGPU profile. */
  readonly mdev?: string;
}

export interface UsbDeviceProps extends HostDeviceProps<"usb"> {
  /** Attaches it to a USB 3 controller. */
  readonly usb3?: boolean;
}

export interface HaProps {
  /** The HA group, on Proxmox VE 8. */
  readonly group?: string;
  /** On Proxmox VE 9: the nodes that HA runs it on, or a priority for each, of which the highest wins. Unstated: any. */
  readonly nodes?: readonly string[] | Readonly<Record<string, number>>;
  /** With all of `nodes` down, it stays off. Unstated: it runs on another node until one is back. */
  readonly strict?: boolean;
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
  /** Needs a restart. Unstated: x86-64-v2-AES at creation. */
  readonly cpuType?: Known<"host" | "max" | "x86-64-v2" | "x86-64-v2-AES" | "x86-64-v3" | "x86-64-v4">;
  /** Each turns a flag of `cpuType` on or off, such as `["+aes", "-pcid"]`. Needs a restart. */
  readonly cpuFlags?: string | readonly Known<`${"+" | "-"}${"aes" | "pcid" | "pdpe1gb" | "nested-virt"}`>[];
  /** Each has `cores` cores. Needs a restart. Unstated: one. */
  readonly sockets?: number;
  /** Needs a restart. The version that Proxmox pins for Windows is no change. */
  readonly machine?: Known<"q35" | "i440fx">;
  /** `"l26"` is any Linux of today. Needs a restart. */
  readonly osType?: Known<"l26" | "win11" | "win10" | "solaris" | "other">;
  /** Needs a restart. Unstated: virtio-scsi-single at creation. */
  readonly scsiController?: Known<"virtio-scsi-single" | "virtio-scsi-pci" | "lsi" | "megasas" | "pvscsi">;
  /** A serial socket. Needs a restart. Unstated: a VM made from an image gets one. */
  readonly serialPort?: boolean;
  /** The display adapter. Needs a restart. Unstated: Proxmox's standard one. */
  readonly vga?: Known<"std" | "serial0" | "virtio" | "virtio-gl" | "qxl" | "vmware" | "cirrus" | "none">;
  /** Shows the guest a NUMA layout, which hot-plugging memory needs. Needs a restart. */
  readonly numa?: boolean;
  /** What can change while it runs. `true`, as unstated: disk, network and usb. `memory` and `cpu` need a restart. */
  readonly hotplug?: boolean | Known<HotplugFeature> | readonly Known<HotplugFeature>[];
  /** The pointing device for the console, which costs an idle guest some CPU. Unstated: on, unless `vga` is qxl or serial. */
  readonly tablet?: boolean;
  /** Has the guest agent trim the disks after a move or a migration. */
  readonly agentTrim?: boolean;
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
  /** Any other key of the VM's config, such as `{ cpuunits: 200, vga: "memory=32" }`. */
  readonly extra?: Extra;
}

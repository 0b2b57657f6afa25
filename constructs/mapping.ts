import type { Construct } from "constructs";
import { Resource, type ResourceProps } from "./resource";

export interface MappedPciDevice {
  readonly node: string;
  /** Such as `"0000:01:00.0"`. Without the function, as in `"0000:01:00"`, it is the whole card. */
  readonly path: string;
  /** Vendor and device, such as `"10de:2204"`. Unstated: read from the node when the device is added. */
  readonly id?: string;
  /** Like `id`, for the subsystem. */
  readonly subsystemId?: string;
  /** Like `id`. State the new number when a kernel or another card has changed it. */
  readonly iommuGroup?: number;
}

export interface MappedUsbDevice {
  readonly node: string;
  /** Vendor and product, such as `"10c4:ea60"`. With no `path`, the device is found on any port. */
  readonly id?: string;
  /** A port, such as `"1-2"`. With no `id`, that is read from the node when the device is added. */
  readonly path?: string;
}

export interface MappingProps<Device> extends ResourceProps {
  /** Its id on Proxmox, which cannot change. Unstated: its key. */
  readonly name?: string;
  /** All of its devices. A change reaches a VM at its next start. */
  readonly devices: readonly Device[];
  /** One line, which slotwise's record follows. */
  readonly description?: string;
}

/** A node may have several devices, of which a starting VM takes the first that is free. */
export interface PciMappingProps extends MappingProps<MappedPciDevice> {
  /** The devices are split into mediated ones, such as vGPUs. Unstated: no. */
  readonly mdev?: boolean;
  /** Tells Proxmox that they and their driver can migrate with a running VM. Unstated: no. */
  readonly liveMigration?: boolean;
}

/** A node has at most one device. */
export interface UsbMappingProps extends MappingProps<MappedUsbDevice> {}

/** One name for a PCI device on each node, by which a VM can have it without a root login. */
export class PciMapping extends Resource {
  readonly bus = "pci";

  constructor(scope: Construct, id: string, props: PciMappingProps) {
    super(scope, id, "pci-mapping", props);
  }
}

/** One name for a USB device on each node, by which a VM can have it without a root login. */
export class UsbMapping extends Resource {
  readonly bus = "usb";

  constructor(scope: Construct, id: string, props: UsbMappingProps) {
    super(scope, id, "usb-mapping", props);
  }
}

import type {
  HaProps,
  PciDeviceProps,
  ProxmoxDiskOptions,
  ProxmoxNicOptions,
  ProxmoxVmProps,
  UsbDeviceProps,
} from "../../../constructs/props/proxmox";
import type { NamedDevice } from "../../kinds/guest/spec";
import type { Reference } from "../../spec/declaration";
import type { RawOptions } from "../../spec/props/values";

/** A PCI or USB device: by cluster-wide `mapping`, or by raw `host` address, which needs a root login. */
export interface HostDeviceSpec
  extends NamedDevice, Omit<PciDeviceProps & UsbDeviceProps, "name" | "slot" | "extra" | "mapping"> {
  readonly mapping?: string;
  /** Set if the stack declares that mapping. */
  readonly declared?: Reference;
  readonly extra: RawOptions;
}

export interface ProxmoxVmSpec extends Omit<ProxmoxVmProps, "ha" | "pci" | "usb"> {
  /** The prop's `true` is `{}`. */
  readonly ha?: false | HaProps;
  readonly pci?: readonly HostDeviceSpec[];
  readonly usb?: readonly HostDeviceSpec[];
}

declare module "../../kinds/guest/spec" {
  interface VmSpec {
    readonly proxmox?: ProxmoxVmSpec;
  }
  interface DiskSpecOptions extends ProxmoxDiskOptions {}
  interface NicSpec extends ProxmoxNicOptions {}
}

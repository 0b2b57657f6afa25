import type { Secret } from "../secret";
import type { Extra, Known, Size } from "./values";

export interface LinuxCustomization {
  readonly os: "linux";
  /** Unstated: the VM's name. */
  readonly hostname?: string;
  /** The DNS domain. */
  readonly domain?: string;
  /** Such as `"Europe/Berlin"`. */
  readonly timeZone?: string;
}

export interface WindowsCustomization {
  readonly os: "windows";
  /** The computer name. Unstated: the VM's name. */
  readonly hostname?: string;
  /** The password of the Administrator account. Unstated: a blank one, which the plan warns of. */
  readonly adminPassword?: Secret;
  /** The workgroup to join. */
  readonly workgroup?: string;
  /** The Active Directory domain to join, in place of a workgroup. Needs `domainUser` and `domainPassword`. */
  readonly domain?: string;
  /** An account that may join computers to the domain, such as `"joiner@corp.example.com"`. */
  readonly domainUser?: string;
  /** That account's password. */
  readonly domainPassword?: Secret;
  /** The registered organization. */
  readonly organization?: string;
  /** The registered owner. */
  readonly fullName?: string;
  /** The licence key. */
  readonly productKey?: Secret;
  /** Microsoft's time zone index. */
  readonly timeZone?: number;
}

/** What only a disk on vSphere has. */
export interface VsphereDiskOptions {
  /** vSphere: makes it thick, and writes its zeroes at once. Used only when the volume is made. */
  readonly eagerZeroed?: boolean;
}

/** What only vSphere has. A clone inherits whatever is unstated. */
export interface VsphereVmProps {
  /** The compute cluster. Unstated: the only one in the datacenter. */
  readonly cluster?: string;
  /** Unstated: the cluster's root pool. */
  readonly resourcePool?: string;
  /** Its path below the datacenter's VM folder. Unstated: that folder. */
  readonly folder?: string;
  /** Needs a restart. */
  readonly guestId?: Known<
    "ubuntu64Guest" | "debian12_64Guest" | "rhel9_64Guest" | "windows2019srvNext_64Guest"
  >;
  /** Lets the guest run VMs of its own. Needs a restart. */
  readonly nestedVirtualization?: boolean;
  /** The CPU time that it is guaranteed. Live. */
  readonly cpuReservationMhz?: number;
  /** The most CPU time that it gets, or `false` for no limit. Live. */
  readonly cpuLimitMhz?: number | false;
  /** The host memory that it is guaranteed, such as `"4G"` or `"0M"`. Live. */
  readonly memoryReservation?: Size;
  /** The most host memory that it gets, or `false` for no limit. Live. */
  readonly memoryLimit?: Size | false;
  /** Sets up a guest that has neither cloud-init nor Ignition, at its first boot only. */
  readonly customize?: LinuxCustomization | WindowsCustomization;
  /** An Ignition config, as JSON text, a `Secret.template` or an object. The guest reads it at its first boot only. */
  readonly ignition?: string | object;
  /** Keys of the VM's `extraConfig`. */
  readonly extra?: Extra;
}

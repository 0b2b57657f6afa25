import type { DiskProps, NicSettings } from "../../../constructs/props/devices";
import type { ContainerDeviceProps, ContainerSettingsProps } from "../../../constructs/props/container";
import type { DeviceProps } from "../../../constructs/props/values";
import type {
  CloudInitProps,
  DnsProps,
  VmSettingsProps,
  VmStructureProps,
} from "../../../constructs/props/vm";
import type { ClusterSpec, ResourceSpec } from "../../spec/cluster";
import type { Reference } from "../../spec/declaration";
import type { RawOptions } from "../../spec/props/values";
import type { SecretRef } from "../../spec/secret";
import type { Lending } from "../volume/model";
import type { FirewallSpec } from "../firewall/spec";
import type { SecretText } from "../../spec/secret-text";
import { isGuestKind } from "./words";

/*
 * A VM as the stack declared it: checked, in canonical units, and plain JSON.
 * `undefined` always means "not stated", which differs from `0`, `false` and `""`.
 * Each platform adds its own props to these interfaces.
 */

export const BOOT_DISK = "boot";

export interface NamedDevice {
  readonly name: string;
  /** The `slot` prop. */
  readonly pin?: string;
  /** The slot that the stack read from the device, and may have built on. It binds like a pin. */
  readonly readSlot?: string;
  readonly formerly?: string;
}

/** Those that only some platform has. */
export interface DiskSpecOptions {
  /** Where a container has it mounted. */
  readonly path?: string;
}

export interface DiskSpec
  extends
    NamedDevice,
    Pick<DiskProps, "storage" | "format" | "thin" | "device" | "serial" | "bindTo" | "preventDestroy"> {
  /** Stated, or implied by the pin. Unstated: the first bus for a new disk, and wherever an existing one is. */
  readonly bus?: string;
  /** Only a host disk, or a boot disk from a template, an image or an adopted VM, may lack it. */
  readonly sizeBytes?: number;
  /** A `Volume`. Once that is known, `device` is its volume. */
  readonly volume?: Reference;
  readonly lent?: Lending;
  readonly options: DiskSpecOptions;
  readonly extra: RawOptions;
}

/** Its `mac` is in upper case, with colons. */
export interface NicSpec extends NamedDevice, NicSettings {
  /** Its name inside a container. */
  readonly interface?: string;
  readonly extra: RawOptions;
}

export interface CdromSpec extends NamedDevice {
  readonly iso?: string;
  /** An `IsoImage`. Once that is known, `iso` is its volume. */
  readonly image?: Reference;
}

/** A device of the host that a container may use. */
export interface HostPathSpec extends NamedDevice, Partial<Omit<ContainerDeviceProps, keyof DeviceProps>> {}

/** What only a container has. */
export interface ContainerSettings extends Pick<ContainerSettingsProps, "unprivileged" | "features"> {
  readonly swap?: number;
  readonly sshKeys?: readonly string[];
  readonly password?: SecretRef;
  readonly devices?: readonly HostPathSpec[];
}

/** Its texts have LF line ends and no byte-order mark. */
export interface CloudInitSpec<Text = string | SecretText> extends Omit<
  CloudInitProps,
  "sshKeys" | "password" | "userData" | "vendorData"
> {
  readonly userData?: Text;
  readonly vendorData?: Text;
  /** One trimmed key for each entry. */
  readonly sshKeys?: readonly string[];
  readonly password?: SecretRef;
}

export type VmSource =
  | { readonly kind: "blank" }
  /** A template that already exists, by name or id. */
  | { readonly kind: "template"; readonly template: string; readonly linked: boolean }
  /** A template that the same cluster declares, by key. */
  | { readonly kind: "vm"; readonly key: string; readonly linked: boolean }
  | { readonly kind: "image"; readonly key: string }
  /** A container's root file system. With `key` it is a `ContainerTemplate`, whose volume is known only at plan. */
  | { readonly kind: "archive"; readonly volume: string; readonly key?: string };

export type HookName = "beforeStop" | "ready" | "afterStart";

export type Hooks = Readonly<Partial<Record<HookName, readonly string[]>>> & {
  readonly timeoutSeconds: number;
};

export interface WaitSpec {
  /** Unstated: every NIC with an address setting, or all if none has one. */
  readonly nics?: readonly string[] | "all";
  readonly timeoutSeconds: number;
}

/** The props that each have a row in every platform's table. */
export interface VmSettings extends Omit<VmSettingsProps, "memory" | "balloon" | "cloudInit" | "dns"> {
  readonly memory?: number;
  /** No device, a device, or the floor in bytes. */
  readonly balloon?: boolean | number;
  readonly cloudInit?: CloudInitSpec;
  readonly dns?: { readonly [Prop in keyof DnsProps]: readonly string[] };
}

export interface VmSpec
  extends
    ResourceSpec,
    Omit<VmSettings, "memory">,
    Pick<VmStructureProps, "vmid" | "power" | "restart" | "preventDestroy" | "whenRemoved"> {
  readonly isContainer?: boolean;
  readonly container?: ContainerSettings;
  readonly memoryBytes?: number;
  /** The nodes that it may be on. */
  readonly nodes?: readonly string[];
  /** Its fleet chooses which of them, and may move it. */
  readonly spread?: boolean;
  /** Where new things go when the VM does not say: the cluster's defaults. They move nothing. */
  readonly placement: {
    readonly nodes?: readonly string[];
    readonly storage?: string;
    readonly network?: string;
  };
  readonly source: VmSource;
  /** The platform's own prop of this name. */
  readonly isTemplate?: boolean;
  /** Named `boot`. */
  readonly bootDisk?: DiskSpec;
  /** Groups are already expanded. */
  readonly disks: readonly DiskSpec[];
  readonly nics?: readonly NicSpec[];
  readonly cdroms: readonly CdromSpec[];
  /** `cdroms` is stated, and empty. */
  readonly hasNoCdroms?: boolean;
  /** Ranges are already expanded. */
  readonly foreignSlots: readonly string[];
  readonly waitFor?: WaitSpec;
  readonly hooks?: Hooks;
  readonly firewall?: FirewallSpec;
}

export const isVmSpec = (spec: ResourceSpec): spec is VmSpec => spec.kind === "vm";

export const vmsOf = ({ resources }: ClusterSpec): VmSpec[] => resources.filter(isVmSpec);

export const isGuestSpec = (spec: ResourceSpec): spec is VmSpec => isGuestKind(spec.kind);

/** VMs and containers. */
export const guestsOf = ({ resources }: ClusterSpec): VmSpec[] => resources.filter(isGuestSpec);

export const hasAddress = (nic: NicSpec): boolean => (nic.ipv4 ?? nic.ipv6) !== undefined;

/** The node of a template that is tied to one. Each node may have its own under the same name. */
export const templateNode = ({ isTemplate, nodes }: VmSpec): string | undefined =>
  isTemplate && nodes?.length === 1 ? nodes[0] : undefined;

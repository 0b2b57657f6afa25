import type { LaidOutDevice } from "../../kinds/guest/layout";
import type { LockedDevice, LockedResource, MadeWith } from "../../slots/lock";
import type { ClusterSpec } from "../../spec/cluster";
import type { VmAttribute } from "../../kinds/guest/reference";
import type { VmSpec } from "../../kinds/guest/spec";
import type { Body, Expression } from "./json";
import type { MacRange } from "./macs";
import type { ProviderDiagnostics } from "./diagnostics";
import type { SharedBlocks } from "./shared-blocks";

/** A device with all that the stack, the lock and the cluster's defaults say of it. */
export interface NativeDevice extends LaidOutDevice, Pick<LockedDevice, "mac" | "place" | "format"> {
  /** Its line in the lock before this synth. */
  readonly before?: LockedDevice;
}

export interface NativeContext {
  readonly cluster: ClusterSpec;
  readonly shared: SharedBlocks;
  readonly report: ProviderDiagnostics;
  readonly isLockFrozen: boolean;
}

export interface NativeVm extends NativeContext {
  readonly spec: VmSpec;
  /** Of its resource. */
  readonly address: string;
  /** In the order of their slots. Where `nics` is unstated, they include the default NIC. */
  readonly devices: readonly NativeDevice[];
  /** Devices that the lock knows and the stack no longer declares. */
  readonly removed: readonly LockedDevice[];
  /** Its entry in the lock before this synth. */
  readonly before?: LockedResource;
  /** The stated vmid, or one from the cluster's `vmidRange`. */
  readonly vmid?: number;
  /** What the stack reads from it. */
  readonly reads: readonly VmAttribute[];
}

/** One concern's share of a VM's resource. */
export interface Part {
  readonly attributes?: Body;
  /** Paths for `ignore_changes`. */
  readonly ignored?: readonly string[];
  readonly lifecycle?: Body;
  /** For the lock. */
  readonly madeWith?: MadeWith;
}

/** How one Terraform provider spells a cluster and its VMs. Pure: no files, clock or randomness. */
export interface NativeProvider {
  /** For messages. */
  readonly title: string;
  readonly localName: string;
  readonly source: string;
  readonly version: string;
  readonly resourceType: string;
  readonly macRange: MacRange;
  /** The body of the provider block. */
  connection(context: NativeContext): Body;
  /** Together they give a VM's resource. */
  readonly parts: readonly ((vm: NativeVm) => Part)[];
  /** What the stack gets for a value that only the provider knows. */
  attribute(vm: NativeVm, field: "name" | "vmid" | "node"): Expression;
  devicePath(vm: NativeVm, disk: NativeDevice): string | Expression | undefined;
  /** The address that the guest reports for the VM's first NIC. */
  address(vm: NativeVm, field: "address" | "address6"): Expression | undefined;
}

/** Written when the VM is made, and then left alone unless the stack states it. */
export const unlessStated = (stated: unknown, ...paths: string[]): string[] =>
  stated === undefined ? paths : [];

export const devicesOf = ({ devices }: NativeVm, kind: NativeDevice["kind"]): NativeDevice[] =>
  devices.filter((device) => device.kind === kind);

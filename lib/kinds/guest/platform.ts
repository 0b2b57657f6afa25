import * as z from "zod";
import type { Effect } from "../../engine/plan";
import type { Bus, DeviceKind, DeviceName } from "../../slots/bus";
import type { Diagnostic } from "../../spec/diagnostic";
import type { ObservedVm, OwnFile } from "./observed";
import type { Values, VmRecord } from "./record";
import type { NamedDevice, VmSpec } from "./spec";
import type { Action, Change, Step } from "./step";

export interface WantedValue {
  /** Undefined: the key must be unset. */
  readonly value: string | undefined;
  /** The prop that states it. */
  readonly prop: string;
  /** For a setting that cannot be read back as written: what the record keeps of it. */
  readonly mark?: string;
}

/** What the stack asks of a VM's settings, or of one device's options. */
export interface Wanted {
  readonly stated: ReadonlyMap<string, WantedValue>;
  /** Written once, when the VM or the device is made, and never managed. */
  readonly defaults: Values;
}

/** A device that the platform adds to the neutral ones: PCI and USB, or the drive that cloud-init needs. */
export interface OwnDevice extends NamedDevice {
  readonly kind: DeviceKind;
  readonly prop: string;
  /** The prop that lists it. */
  readonly list?: string;
  readonly bus: Bus;
  /** Slots that it leaves, unless it is pinned there, whatever the VM, its record or the lock say. */
  readonly unfitSlots?: readonly string[];
  /** The stack never named it, so the lock leaves it out. It takes over the live device with its `role`. */
  readonly implicit?: boolean;
}

export interface PlacedDevice extends DeviceName {
  readonly slot: string;
  /** Unknown until the platform has made the NIC. What depends on it is planned again then. */
  readonly mac?: string;
}

/** One VM once its devices have their slots. For a VM yet to be made, `live` is a forecast. */
export interface VmContext {
  readonly spec: VmSpec;
  readonly live: ObservedVm;
  readonly record: VmRecord;
  readonly devices: readonly PlacedDevice[];
}

/** The prop that a key holds, and its value as a stack would state it. */
export interface ShownProp {
  readonly prop: string;
  readonly show: (text: string) => string;
}

export type SettingPhase =
  | "before-devices"
  | "after-devices"
  /** After the VM has reached its power state. */
  | "last";

/** All that the planner knows about a platform. Pure: no network, clock or randomness. */
export interface VmPlatform {
  /** Also the prop that holds what only it has. */
  readonly name: string;
  readonly isContainer?: boolean;
  /** How its own props are read: those under its name, and those that it adds to disks and NICs. */
  readonly ownProps: Readonly<Record<"vm" | "disk" | "nic", z.ZodRawShape>>;
  /** What it takes for a VM's name. */
  readonly names: { readonly pattern: RegExp; readonly words: string };
  /** The first is the default, and its first slot is a new boot disk's. */
  readonly diskBuses: readonly [Bus, ...Bus[]];
  /** Where the boot disk has a slot that no other can have. */
  readonly bootBus?: Bus;
  readonly nicBus: Bus;
  readonly cdromBus: Bus;
  /** Where that depends on the machine. Synth has no `live`, here or in `ownDevices`. */
  cdromSlots?(spec: VmSpec, live?: ObservedVm): Pick<OwnDevice, "bus" | "unfitSlots">;
  ownDevices(spec: VmSpec, live?: ObservedVm): readonly OwnDevice[];
  /** Where a Linux guest finds a disk that we made, if its id and slot tell. */
  devicePath(id: string, slot: string): string | undefined;

  /** Mistakes that need no cluster to show, such as a prop that the platform cannot honour. */
  validate(spec: VmSpec): Diagnostic[];

  settings(context: VmContext): Wanted;
  options(device: PlacedDevice, context: VmContext): Wanted;
  /** The options that the guest's own props ask of a NIC that came with its template or the defaults. */
  inheritedNicOptions?(spec: VmSpec): Values;
  /** The options by which a disk carries its id. */
  stamp(id: string, slot: string): Values;
  /** The options of the NIC that a VM gets when it has no template and `nics` is unstated. */
  defaultNic(spec: VmSpec): Values;

  /** Whether `actual` already means `wanted`, though spelled otherwise. `kind` is unset for a setting. */
  satisfies(key: string, wanted: string, actual: string | undefined, kind?: DeviceKind): boolean;
  /** Whether a key that the stack stops stating keeps its value, instead of being removed. */
  outlivesProp(key: string, kind?: DeviceKind): boolean;
  /** Whether writing this setting may give the VM's volumes other names. */
  renamesVolumes?(key: string): boolean;
  phaseOf(change: { readonly key: string; readonly after?: string }): SettingPhase;
  /** Asked only of a running VM. */
  effectOf(action: Action, live: ObservedVm, earlier?: readonly Step[]): Effect;

  /** For a key of the guest's own settings, or of a kind of device. */
  inProps(key: string, kind?: DeviceKind): ShownProp | undefined;
  /** Words for a change that no row can put into props, such as of a file that we made. Empty: it is not worth showing. */
  showChange?(change: Change): string | undefined;
  /** The settings that keep a stopped guest from starting with its node. */
  readonly parking?: Values;
  /** Where a record's length is limited: how many more characters this one is sure to have room for. */
  readonly roomFor?: (record: VmRecord, live: ObservedVm, spec: VmSpec) => number;
  /** The prop by which the stack asks for the platform's own guard against removal, if it does. */
  guardingProp(spec: VmSpec): string | undefined;
  /** Those of the VM's files that it needs now, and will not once these steps are done. */
  outdatedFiles(steps: readonly Step[], live: ObservedVm, isRestarted: boolean): readonly OwnFile[];

  /** Refusals and notes about one VM's steps, from its own state. `spec` is unset for a removed VM. */
  review(steps: readonly Step[], live: ObservedVm, spec?: VmSpec): Diagnostic[];
}

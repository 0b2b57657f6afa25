import type { DeviceName } from "../slots/bus";

/** Flat, canonical key-value pairs, in a platform's own words. */
export type Values = Readonly<Record<string, string>>;

/** A device of ours. The entry outlives its removal, so that the name can come back to the same slot. */
export interface RecordedDevice extends DeviceName {
  readonly slot: string;
  /** The option keys that the stack has stated, and that go when it stops stating them. */
  readonly managed: readonly string[];
  /** Options that others had set, held while the device is off the VM. */
  readonly held?: Values;
  readonly mac?: string;
  /** Known to be off the VM, so whatever is in its slot is something else. Disks need no such mark. */
  readonly off?: boolean;
}

export interface RecordedDisk extends RecordedDevice {
  readonly kind: "disk";
  readonly id: string;
  /** A volume, or the path of a host disk. */
  readonly volume?: string;
  readonly sizeBytes?: number;
  /** Adopted: it does not carry our id as its serial, and is known by its volume alone. */
  readonly unstamped?: boolean;
  readonly hostDisk?: boolean;
  /** Its volume may not exist yet, and has never held data. */
  readonly isNew?: boolean;
  readonly preventDestroy?: boolean;
}

/** A device that came with the template or the defaults: not managed, but no stranger either. */
export interface InheritedDevice {
  readonly slot: string;
  readonly volume?: string;
}

/** What slotwise stores on each VM. It is the only state that a run needs. */
export interface VmRecord {
  readonly project: string;
  readonly owner: string;
  readonly key: string;
  /** The VM's own vmid or instance UUID. A copy made by hand shows another one here. */
  readonly id: string;
  readonly disks: readonly RecordedDisk[];
  /** Everything but disks. */
  readonly devices: readonly RecordedDevice[];
  readonly inherited: readonly InheritedDevice[];
  /** The setting keys that the stack has stated. */
  readonly managed: readonly string[];
  /** For settings that cannot be read back, such as a password: the mark of what was last written. */
  readonly marks: Values;
  /** The template or image that the boot disk came from. */
  readonly origin?: string;
  readonly adopted?: boolean;
  readonly preventDestroy?: boolean;
  /** The last Terraform run that changed the VM. */
  readonly revision?: string;

  // The rest is intent, written before the work so that the next run can finish it.

  /** The node that a new VM is bound for. Defaults apply until this is cleared. */
  readonly creatingOn?: string;
  /** We shut it down, and owe it a start. */
  readonly resume?: boolean;
  /** Slots whose volumes a move, migration or conversion to a template of ours may rename. */
  readonly moving?: readonly string[];
  /** The boot disk that a rebuild has yet to erase. */
  readonly replaced?: { readonly volume: string; readonly sizeBytes?: number };
  /** The id of a VM that a driver has made to carry the template's disk here, and has yet to remove. */
  readonly courier?: string;
}

export const entriesOf = (record: VmRecord): readonly RecordedDevice[] => [
  ...record.disks,
  ...record.devices,
];

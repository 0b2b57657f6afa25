/** An amount with a unit, in powers of 1024: `"10G"`, `"10GB"`, `"10 GiB"` and `"10240M"` are one size. */
export type Size = string;

/** Raw keys in the platform's own words. Stating a key here and through its prop is an error. */
export type Extra = Readonly<Record<string, string | number | boolean>>;

/** Editors complete these values, and any other string compiles too. */
export type Known<Values extends string> = Values | (string & {});

export interface DeviceProps {
  /** The device's identity, which ties it to its slot. Up to 40 letters, digits, `_`, `-` and `.`. */
  readonly name: string;
  /**
   * Pins the device to a slot, such as `"scsi5"` or `"net2"`. Changing it moves the device.
   * A new name takes over the device that the template left there.
   * Unstated: the slot that it already has, or else the lowest free one.
   */
  readonly slot?: string;
  /** Its earlier name, to rename it in place. Without this, a new name is a removal and an addition. */
  readonly formerly?: string;
}

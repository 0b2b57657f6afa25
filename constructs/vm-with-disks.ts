import type { Construct } from "constructs";
import { attached } from "./model/attach";
import type { DiskOptions, Size } from "./props/devices";
import type { VmProps } from "./props/vm";
import { Vm } from "./vm";

export interface VmWithDisksProps extends VmProps {
  /** How many disks. They are named `data-0` to `data-(count-1)`, and added and removed live. */
  readonly count: number;
  /** The size of each. Grows live, and never shrinks. */
  readonly size: Size;
  /** Indexes to leave out. The other disks keep their names and slots. */
  readonly omit?: readonly number[];
  /** Options for every disk of the group. */
  readonly diskOptions?: DiskOptions;
}

/** One VM with a group of equal data disks. */
export class VmWithDisks extends Vm {
  constructor(scope: Construct, id: string, props: VmWithDisksProps) {
    super(scope, id, props);
    const model = attached(this, "vm");
    if (model) model.withDisks = true;
  }
}

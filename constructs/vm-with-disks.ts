import type { Construct } from "constructs";
import { VM } from "./model/parts";
import type { DiskOptions } from "./props/devices";
import type { Size } from "./props/values";
import { Vm, type VmProps } from "./vm";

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
    const model = VM.of(this);
    if (model) model.withDisks = true;
  }
}

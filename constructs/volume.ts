import type { Construct } from "constructs";
import type { DiskOptions, VolumeReference } from "./props/devices";
import type { Size } from "./props/values";
import { Resource, type ResourceProps } from "./resource";

export interface VolumeProps extends ResourceProps, Pick<DiskOptions, "format"> {
  /** Grows live, through the VM that has it, and never shrinks. */
  readonly size: Size;
  /** Cannot change. Storage that is not shared ties its VM to one node. Unstated: `defaults.storage`. */
  readonly storage?: string;
  /** Where it is made. Unstated: where the VM that names it is, or may be. */
  readonly node?: string;
}

/**
 * A disk that outlives VMs. Proxmox only. Name it as the `volume` of a VM's disk, and under another VM to move it
 * there. Taken out of the stack, it is kept until `prune`.
 */
export class Volume extends Resource implements VolumeReference {
  readonly isVolume = true;

  constructor(scope: Construct, id: string, props: VolumeProps) {
    super(scope, id, "volume", props);
  }
}

import { Construct } from "constructs";
import { CloudImage } from "./cloud-image";
import type { Disk, Nic } from "./devices";
import type { FirewallProps } from "./firewall";
import { Fleet, type FleetProps } from "./fleet";
import { Guest } from "./guest";
import { diskOf, nicOf, requireDevice } from "./model/devices";
import { modelOf } from "./model/vm";
import type { DiskProps, NicProps } from "./props/devices";
import type { ProxmoxVmProps } from "./props/proxmox";
import type { VmSettingsProps, VmStructureProps } from "./props/vm";
import type { VsphereVmProps } from "./props/vsphere";
import type { ResourceProps } from "./resource";

/** A prop that was never stated is left alone on the VM. `0`, `false` and `""` are values. */
export interface VmProps extends VmSettingsProps, VmStructureProps {
  /** What to clone: a name, an id, or a `Vm` with `proxmox.isTemplate`. Changing it rebuilds nothing. */
  readonly template?: string | number | Vm;
  /** What to make the boot disk from. Changing it rebuilds nothing. With no `template` either, the VM is blank. */
  readonly image?: CloudImage;
  /** Constructs and fleets that are finished first. Through Terraform, also any other resource. */
  readonly dependsOn?: ResourceProps["dependsOn"];
  /** Proxmox: turns the firewall on, for each NIC that does not say `firewall: false`. Live. Unstated: left alone. */
  readonly firewall?: FirewallProps;
  /** What only Proxmox has. */
  readonly proxmox?: ProxmoxVmProps;
  /** What only vSphere has. */
  readonly vsphere?: VsphereVmProps;
}

/**
 * A virtual machine on the nearest cluster above it. Its path below that cluster is its identity, so state
 * `formerly` when that path changes.
 */
export class Vm extends Guest {
  constructor(scope: Construct, id: string, props: VmProps = {}) {
    super(scope, id, "vm", props);
  }

  /** A disk by its name. The system disk is `"boot"`, and those of a group are `"name-0"` and so on. */
  disk(name: string): Disk {
    requireDevice(modelOf(this), "disk", name);
    return diskOf(modelOf(this), name);
  }

  /** Adds one disk to `disks`. */
  addDisk(props: Omit<DiskProps, "count" | "omit">): Disk {
    modelOf(this).add("disks", props);
    return diskOf(modelOf(this), props.name);
  }

  /** Adds one NIC to `nics`. If `nics` was unstated, it takes over the template's first NIC. */
  addNic(props: NicProps): Nic {
    modelOf(this).add("nics", props);
    return nicOf(modelOf(this), props.name);
  }
}

export interface VmFleetProps extends FleetProps {
  /** The props of each member, or a function from its index to them. Unstated: only the cluster's defaults. */
  readonly vm?: VmProps | ((index: number) => VmProps);
}

/** Numbered VMs that are spread across nodes, and that restart one at a time. */
export class VmFleet extends Fleet<Vm, VmProps> {
  constructor(scope: Construct, id: string, props: VmFleetProps) {
    super(scope, id, props, Vm);
  }
}

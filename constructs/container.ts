import type { Construct } from "constructs";
import type { Disk } from "./devices";
import type { ContainerTemplate } from "./files";
import type { FirewallProps } from "./firewall";
import { Fleet, type FleetProps } from "./fleet";
import { Guest } from "./guest";
import { diskOf, requireDevice } from "./model/devices";
import { modelOf } from "./model/vm";
import type {
  ContainerSettingsProps,
  ContainerStructureProps,
  ProxmoxContainerProps,
} from "./props/container";
import type { ResourceProps } from "./resource";

/** A prop that was never stated is left alone on the container. `0`, `false` and `""` are values. */
export interface ContainerProps
  extends ContainerSettingsProps, ContainerStructureProps, Pick<ResourceProps, "dependsOn"> {
  /**
   * What its root disk is made from: a `ContainerTemplate`, or a volume such as `"local:vztmpl/debian.tar.zst"`. Or a
   * template container to clone: a name, an id, or a `Container` with `proxmox.isTemplate`. Changing it rebuilds
   * nothing. Only an adopted container goes without.
   */
  readonly template?: ContainerTemplate | string | number | Container;
  /** Turns the firewall on, for each NIC that does not say `firewall: false`. Live. Unstated: left alone. */
  readonly firewall?: FirewallProps;
  readonly proxmox?: ProxmoxContainerProps;
}

/** A mount of a container. */
export type Mount = Pick<Disk, "name" | "slot">;

/** A Linux container on the nearest `ProxmoxCluster` above it. Its path below that cluster is its identity. */
export class Container extends Guest {
  constructor(scope: Construct, id: string, props: ContainerProps) {
    super(scope, id, "container", props);
  }

  /** A mount by its name. */
  mount(name: string): Mount {
    requireDevice(modelOf(this), "disk", name);
    return diskOf(modelOf(this), name);
  }
}

export interface ContainerFleetProps extends FleetProps {
  /** The props of each member, or a function from its index to them. */
  readonly container: ContainerProps | ((index: number) => ContainerProps);
}

/** Numbered containers that are spread across nodes, and that restart one at a time. */
export class ContainerFleet extends Fleet<Container, ContainerProps> {
  constructor(scope: Construct, id: string, props: ContainerFleetProps) {
    const { container, ...others } = props ?? {};
    super(scope, id, { ...others, ...(container !== undefined && { vm: container }) }, Container);
  }
}

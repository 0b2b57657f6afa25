import { Construct } from "constructs";
import type { PlatformName } from "../lib/spec/cluster";
import { telmateProvider } from "../lib/terraform/telmate/provider";
import { vsphereProvider } from "../lib/terraform/vsphere/provider";
import { Bridge } from "./bridge/route";
import { attach } from "./model/attach";
import { ClusterModel } from "./model/cluster";
import { NativeRoute } from "./native/route";
import type { ClusterProps, ProxmoxClusterProps, VsphereClusterProps } from "./props/cluster";
import type { Route } from "./route";

/** The VMs below it in the construct tree are its own, however deep they sit. */
export abstract class Cluster extends Construct {
  /** The name under which its VMs are recorded, on the VMs and in the lock. */
  readonly owner: string;

  protected constructor(scope: Construct, id: string, platform: PlatformName, props: ClusterProps) {
    super(scope, id);
    const model = attach(this, "cluster", new ClusterModel(this, platform, props));
    this.owner = model.owner;
    if (!model.app.isCaptured) model.route = createRoute(model);
  }
}

/** The one place that turns the `terraform` prop into Terraform elements. */
function createRoute(cluster: ClusterModel): Route {
  const { route } = cluster.head.spec;
  if (route === "bridge") return new Bridge(cluster);
  return new NativeRoute(cluster, route === "telmate" ? telmateProvider : vsphereProvider);
}

/** A Proxmox VE cluster, or a single node. */
export class ProxmoxCluster extends Cluster {
  constructor(scope: Construct, id: string, props: ProxmoxClusterProps = {}) {
    super(scope, id, "proxmox", props);
  }
}

/** One datacenter of a vCenter. */
export class VsphereCluster extends Cluster {
  constructor(scope: Construct, id: string, props: VsphereClusterProps = {}) {
    super(scope, id, "vsphere", props);
  }
}

import { Construct } from "constructs";
import type { NativeProvider } from "../lib/terraform/native/provider";
import { telmateProvider } from "../lib/terraform/telmate/provider";
import { vsphereProvider } from "../lib/terraform/vsphere/provider";
import { Bridge } from "./bridge/route";
import { CLUSTER, ClusterModel } from "./model/cluster";
import type { Route } from "./model/parts";
import { NativeRoute } from "./native/route";
import type { ClusterProps, ProxmoxClusterProps, VsphereClusterProps } from "./props/cluster";

/** The VMs below it in the construct tree are its own, however deep they sit. */
export abstract class Cluster extends Construct {
  /** The name under which its VMs are recorded, on the VMs and in the lock. */
  readonly owner: string;

  protected constructor(scope: Construct, id: string, platform: string, props: ClusterProps) {
    super(scope, id);
    const model = CLUSTER.set(this, new ClusterModel(this, platform, props));
    this.owner = model.owner;
    if (!model.app.isCaptured) model.route = createRoute(model);
  }
}

const NATIVE_PROVIDERS: Readonly<Record<string, NativeProvider>> = {
  telmate: telmateProvider,
  vsphere: vsphereProvider,
};

/** The one place that turns the `terraform` prop into Terraform elements. */
function createRoute(cluster: ClusterModel): Route {
  const provider = NATIVE_PROVIDERS[cluster.head.spec.route];
  return provider ? new NativeRoute(cluster, provider) : new Bridge(cluster);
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

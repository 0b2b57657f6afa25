import type { Driver, DriverOptions } from "./kinds/guest/driver";
import type { ClusterSpec } from "./spec/cluster";

/** Loads only the driver that the cluster needs. No request is made until the driver is used. */
export async function connect(spec: ClusterSpec, options: DriverOptions): Promise<Driver> {
  switch (spec.platform) {
    case "proxmox":
      return (await import("./proxmox/vm/driver")).connectProxmoxDriver(spec, options);
    case "vsphere":
      return (await import("./vsphere/vm/driver")).connectVsphere(spec, options);
  }
}

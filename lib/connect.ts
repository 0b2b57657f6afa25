import type { DriverOptions } from "./engine/driver";
import { type Driver, openDriver } from "./engine/platform";
import { platformOf } from "./platforms";
import type { ClusterSpec } from "./spec/cluster";

/** Loads only the drivers that the cluster needs. No request is made until one is used. */
export function connect(spec: ClusterSpec, options: DriverOptions): Promise<Driver> {
  return openDriver(platformOf(spec.platform), spec, options);
}

import type { Platform } from "../engine/platform";
import { vmKind } from "../kinds/guest/kind";
import type { VsphereConnection } from "./connection";
import { vsphereVms } from "./vm/rules";

export const vsphere: Platform<VsphereConnection> = {
  name: "vsphere",
  title: "vSphere",
  construct: { name: "VsphereCluster", id: "vc" },
  nativeRoute: "vsphere",
  clusterProps: ["datacenter"],
  unsupportedCode: "prop-unsupported",
  endpointVariables: ["VSPHERE_SERVER"],
  connect: async (spec, options) => (await import("./connection")).openConnection(spec, options),
  kinds: [{ kind: vmKind(vsphereVms), drive: async (link) => (await import("./vm/driver")).driveVms(link) }],
};

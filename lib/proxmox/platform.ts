import type { Platform } from "../engine/platform";
import { vmKind } from "../kinds/guest/kind";
import { ACCESS_KINDS } from "./access/kinds";
import type { ProxmoxConnection } from "./connection";
import { proxmoxVms } from "./vm/rules";

export const proxmox: Platform<ProxmoxConnection> = {
  name: "proxmox",
  title: "Proxmox",
  construct: { name: "ProxmoxCluster", id: "pve" },
  nativeRoute: "telmate",
  clusterProps: ["vmidRange"],
  unsupportedCode: "unsupported",
  endpointVariables: ["PROXMOX_VE_ENDPOINT", "PM_API_URL"],
  connect: async (spec, options) => (await import("./connection")).openConnection(spec, options),
  kinds: [
    { kind: vmKind(proxmoxVms), drive: async (link) => (await import("./vm/driver")).driveVms(link) },
    ...ACCESS_KINDS,
  ],
};

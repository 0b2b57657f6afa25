import type { Platform } from "../engine/platform";
import { vmKind } from "../kinds/guest/kind";
import type { ProxmoxConnection } from "./connection";
import { aliasKind, ipSetKind, securityGroupKind } from "./firewall/kinds";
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
    { kind: aliasKind, drive: async (link) => (await import("./firewall/stores")).driveAliases(link) },
    { kind: ipSetKind, drive: async (link) => (await import("./firewall/stores")).driveIpSets(link) },
    {
      kind: securityGroupKind,
      drive: async (link) => (await import("./firewall/stores")).driveSecurityGroups(link),
    },
    { kind: vmKind(proxmoxVms), drive: async (link) => (await import("./vm/driver")).driveVms(link) },
  ],
};

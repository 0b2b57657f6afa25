import type { Platform } from "../engine/platform";
import { containerKind, vmKind } from "../kinds/guest/kind";
import { ACCESS_KINDS } from "./access/kinds";
import type { ProxmoxConnection } from "./connection";
import { proxmoxContainers } from "./container/rules";
import { proxmoxVms } from "./vm/rules";

const vms = vmKind(proxmoxVms);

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
    { kind: vms, drive: async (link) => (await import("./vm/driver")).driveVms(link) },
    {
      kind: containerKind(proxmoxContainers, vms),
      drive: async (link) => (await import("./container/driver")).driveContainers(link),
    },
    ...ACCESS_KINDS,
  ],
};

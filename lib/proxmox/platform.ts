import type { KindEntry, Platform } from "../engine/platform";
import { fileKind } from "../kinds/file/kind";
import { containerKind, vmKind } from "../kinds/guest/kind";
import { backupJobKind } from "./backup/kind";
import { ACCESS_KINDS } from "./access/kinds";
import type { ProxmoxConnection } from "./connection";
import { proxmoxContainers } from "./container/rules";
import { aliasKind, ipSetKind, securityGroupKind } from "./firewall/kinds";
import { indexTag } from "./vm/codec/settings";
import { haRuleKind } from "./ha/kind";
import { pciMappingKind, usbMappingKind } from "./mapping/kind";
import { volumeKind } from "../kinds/volume/kind";
import { containerTemplates, isoImages } from "./file/rules";
import { proxmoxVms } from "./vm/rules";
import { hasHolderTag } from "./volume/tag";

const vms = vmKind(proxmoxVms);

const files = [containerTemplates, isoImages].map((rules): KindEntry<ProxmoxConnection> => ({
  kind: fileKind(rules, vms),
  drive: async (link) => new (await import("./file/driver")).FileDriver(link, rules),
}));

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
    {
      kind: pciMappingKind,
      drive: async (link) => (await import("./mapping/driver")).driveMappings(link, "pci"),
    },
    {
      kind: usbMappingKind,
      drive: async (link) => (await import("./mapping/driver")).driveMappings(link, "usb"),
    },
    ...files,
    {
      kind: volumeKind(vms),
      isInSight: ({ catalog, spec }) =>
        [...catalog.listing.guests.values()].some((guest) => hasHolderTag(guest, spec.owner)),
      drive: async (link) => (await import("./volume/driver")).driveVolumes(link),
    },
    { kind: vms, drive: async (link) => (await import("./vm/driver")).driveVms(link) },
    {
      kind: containerKind(proxmoxContainers, vms),
      isInSight: ({ catalog, spec }) =>
        [...catalog.listing.guests.values()].some(
          ({ isContainer, tags }) => isContainer && tags.includes(indexTag(spec.owner)),
        ),
      drive: async (link) => (await import("./container/driver")).driveContainers(link),
    },
    { kind: haRuleKind, drive: async (link) => new (await import("./ha/driver")).HaRuleDriver(link) },
    { kind: backupJobKind, drive: async (link) => (await import("./backup/driver")).driveBackupJobs(link) },
    ...ACCESS_KINDS,
  ],
};

import { words, type Release } from "../schema/field";

export const CONFIG_PRIVILEGES = words("Disk CDROM CPU Memory Network HWType Options Cloudinit").map(
  (name) => `VM.Config.${name}`,
);

const COMMON = [
  ...CONFIG_PRIVILEGES,
  ...words(`Datastore.Allocate Datastore.AllocateSpace Datastore.AllocateTemplate Datastore.Audit
    Group.Allocate Mapping.Audit Mapping.Modify Mapping.Use Permissions.Modify Pool.Allocate Pool.Audit
    Realm.Allocate Realm.AllocateUser SDN.Allocate SDN.Audit SDN.Use Sys.AccessNetwork Sys.Audit Sys.Console
    Sys.Incoming Sys.Modify Sys.PowerMgmt Sys.Syslog User.Modify VM.Allocate VM.Audit VM.Backup VM.Clone
    VM.Console VM.Migrate VM.PowerMgmt VM.Snapshot VM.Snapshot.Rollback`),
];

export const PRIVILEGES: Readonly<Record<Release, readonly string[]>> = {
  8: [...COMMON, "VM.Monitor"],
  9: [
    ...COMMON,
    "VM.Replicate",
    ...words("Audit FileRead FileSystemMgmt FileWrite Unrestricted").map((name) => `VM.GuestAgent.${name}`),
  ],
};

const ROLES = {
  Administrator: /./,
  NoAccess: /^$/,
  PVEAdmin:
    /^(?!Permissions\.|Realm\.Allocate$|Mapping\.Modify|Sys\.(PowerMgmt|Modify|Incoming|AccessNetwork))/,
  PVEAuditor: /\.Audit$/,
  PVEDatastoreAdmin: /^Datastore\./,
  PVEDatastoreUser: /^Datastore\.(AllocateSpace|Audit)$/,
  PVEMappingAdmin: /^Mapping\./,
  PVEMappingUser: /^Mapping\.(Audit|Use)$/,
  PVEPoolAdmin: /^Pool\./,
  PVEPoolUser: /^Pool\.Audit$/,
  PVESDNAdmin: /^SDN\./,
  PVESDNUser: /^SDN\.(Audit|Use)$/,
  PVESysAdmin: /^Sys\.(Audit|Console|Syslog)$/,
  PVETemplateUser: /^VM\.(Audit|Clone)$/,
  PVEUserAdmin: /^(User\.|Group\.|Realm\.AllocateUser$)/,
  PVEVMAdmin: /^VM\./,
  PVEVMUser: /^VM\.(Audit|Backup|Console|PowerMgmt|Config\.(CDROM|Cloudinit)|GuestAgent\.(Audit|File))/,
};

/** The privileges of each. */
export function builtInRoles(release: Release): Map<string, readonly string[]> {
  return new Map(
    Object.entries(ROLES).map(([role, pattern]) => [
      role,
      PRIVILEGES[release].filter((name) => pattern.test(name)),
    ]),
  );
}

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

const ROLES = new Map([
  ["Administrator", /./],
  ["NoAccess", /^$/],
  ["PVEAuditor", /\.Audit$/],
  ["PVEDatastoreAdmin", /^Datastore\./],
  ["PVEDatastoreUser", /^Datastore\.(AllocateSpace|Audit)$/],
  ["PVEMappingUser", /^Mapping\.(Audit|Use)$/],
  ["PVEPoolAdmin", /^Pool\./],
  ["PVEPoolUser", /^Pool\.Audit$/],
  ["PVETemplateUser", /^VM\.(Audit|Clone)$/],
  ["PVESDNUser", /^SDN\.(Audit|Use)$/],
  ["PVEVMAdmin", /^VM\./],
]);

export const privilegesMatching = (pattern: RegExp, release: Release): string[] =>
  PRIVILEGES[release].filter((privilege) => pattern.test(privilege));

/** Nothing for an unknown role. */
export function privilegesOfRole(role: string, release: Release): string[] | undefined {
  const pattern = ROLES.get(role);
  return pattern && privilegesMatching(pattern, release);
}

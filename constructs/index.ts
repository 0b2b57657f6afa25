export { type BackupGuest, BackupJob, type BackupJobProps, type BackupRetention } from "./backup-job";
export {
  ApiToken,
  type ApiTokenProps,
  Grant,
  type GrantProps,
  Role,
  type RoleProps,
  User,
  type UserProps,
} from "./access";
export { CloudImage, type CloudImageProps } from "./cloud-image";
export { type Cluster, ProxmoxCluster, VsphereCluster } from "./cluster";
export {
  Container,
  ContainerFleet,
  type ContainerFleetProps,
  type ContainerProps,
  type Mount,
} from "./container";
export type { Disk, Nic } from "./devices";
export * from "./firewall";
export {
  type MappedPciDevice,
  type MappedUsbDevice,
  PciMapping,
  type PciMappingProps,
  UsbMapping,
  type UsbMappingProps,
} from "./mapping";
export { ContainerTemplate, type FileProps, IsoImage } from "./files";
export type * from "./props/cluster";
export type {
  ContainerDeviceProps,
  ContainerFeatures,
  ContainerNicProps,
  MountProps,
  ProxmoxContainerProps,
  RootDiskProps,
} from "./props/container";
export type { BootDiskProps, CdromProps, DiskOptions, DiskProps, NicProps } from "./props/devices";
export type {
  HaProps,
  HostDeviceProps,
  PciDeviceProps,
  ProxmoxVmProps,
  StartupProps,
  UsbDeviceProps,
} from "./props/proxmox";
export type { DeviceProps, Extra, Size } from "./props/values";
export type { CloudInitProps, DnsProps, HookProps, WaitProps } from "./props/vm";
export type * from "./props/vsphere";
export { Secret, type SecretCommandOptions, type SecretOptions, type SecretTemplate } from "./secret";
export { Vm, VmFleet, type VmFleetProps, type VmProps } from "./vm";
export { VmWithDisks, type VmWithDisksProps } from "./vm-with-disks";
export { Volume, type VolumeProps } from "./volume";

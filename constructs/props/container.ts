import type { Secret } from "../secret";
import type { DiskProps, NicProps } from "./devices";
import type { ProxmoxVmProps } from "./proxmox";
import type { DeviceProps, Extra, Size } from "./values";
import type { DnsProps, VmSettingsProps, VmStructureProps } from "./vm";

/** Each needs a restart. All but `nesting`, and any on a privileged container, need a root password login. */
export interface ContainerFeatures {
  /** Containers within it, and a recent systemd. */
  readonly nesting?: boolean;
  /** The `keyctl` call, which Docker needs. */
  readonly keyctl?: boolean;
  readonly fuse?: boolean;
  readonly mknod?: boolean;
  /** The file systems that it may mount, such as `["nfs", "cifs"]`. */
  readonly mount?: string | readonly string[];
}

export interface RootDiskProps extends Pick<DiskProps, "bindTo" | "preventDestroy"> {
  /** Grows live, and never shrinks. Unstated: 4G, or that of a template container. */
  readonly size?: Size;
  /** Changing it moves the volume, which needs a restart. Unstated: a new one goes to `defaults.storage`. */
  readonly storage?: string;
  /** Any other option, such as `{ acl: true }`. */
  readonly extra?: Extra;
}

/** Changing one needs a restart. */
export interface MountOptions {
  /** Whether backups hold it. Unstated: a new one is backed up, and any other stays as it is. */
  readonly backup?: boolean;
  readonly readOnly?: boolean;
  readonly replicate?: boolean;
  /** For a `hostPath` that every node has. Without this, the container cannot migrate. */
  readonly shared?: boolean;
}

/** Added live. A removed mount is taken off at the next restart and kept, and comes back with its name. */
export interface MountProps extends DeviceProps, RootDiskProps, MountOptions {
  /** Where the container sees it, such as `"/srv"`. */
  readonly path: string;
  /** Grows live, and never shrinks. Only a `hostPath`, or a mount of an adopted container, goes without. */
  readonly size?: Size;
  /** Mounts this folder of the node, in place of a volume. Needs a root password login. */
  readonly hostPath?: string;
}

export interface ContainerNicProps extends Omit<NicProps, "model" | "queues"> {
  /** Its name inside the container. Unstated: `eth` and the number of its slot. */
  readonly interface?: string;
}

/** Needs a root password login. Added live. Changing or removing one needs a restart. */
export interface ContainerDeviceProps extends DeviceProps {
  /** On the node and in the container, such as `"/dev/net/tun"`. */
  readonly path: string;
  readonly uid?: number;
  readonly gid?: number;
  /** In octal, such as `"0660"`. */
  readonly mode?: string;
  readonly readOnly?: boolean;
}

export interface ProxmoxContainerProps extends Pick<
  ProxmoxVmProps,
  "pool" | "ha" | "startup" | "isTemplate"
> {
  /** Proxmox's own guard against removal, which also forbids any change to a mount. It stays on until `false` is stated. */
  readonly protection?: boolean;
  /** Any other key of the container's config, such as `{ cpulimit: 2, timezone: "host" }`. */
  readonly extra?: Extra;
}

/** Each has a row in the platform's table. */
export interface ContainerSettingsProps extends Pick<
  VmSettingsProps,
  "startOnBoot" | "tags" | "description"
> {
  /** Its host name, which it sees after its next start. Unstated: at creation, its key in lower case, joined by hyphens. */
  readonly name?: string;
  /** Live. Unstated: all of the node's. */
  readonly cores?: number;
  /** Live. Unstated: 512M. */
  readonly memory?: Size;
  /** Live. Unstated: 512M. */
  readonly swap?: Size;
  /** Cannot change. Unstated: a new container is unprivileged. */
  readonly unprivileged?: boolean;
  readonly features?: ContainerFeatures;
  /** Needs a restart. Unstated: the node's. */
  readonly dns?: DnsProps;
  /** Root's public keys. They are written with the root disk: at creation, and by `--rebuild`. */
  readonly sshKeys?: string | readonly string[];
  /** Root's password, written in the same way. */
  readonly password?: Secret;
}

type Shared =
  | "vmid"
  | "node"
  | "clone"
  | "power"
  | "restart"
  | "waitFor"
  | "preventDestroy"
  | "formerly"
  | "adopt";

/** What a container is made of. The rest is as for a VM. */
export interface ContainerStructureProps extends Pick<VmStructureProps, Shared> {
  /** Its root file system, which plans and outputs call `boot`. */
  readonly rootDisk?: RootDiskProps;
  /** Each is known by its name. Order means nothing. One that holds another's path needs the lower slot, and a new pair gets that. */
  readonly mounts?: readonly MountProps[];
  /** Each is known by its name. `[]`: none. Unstated: a new container has its template container's, or one on `defaults.network` with DHCP. */
  readonly nics?: readonly ContainerNicProps[];
  /** Devices of the node that it may use. */
  readonly devices?: readonly ContainerDeviceProps[];
}

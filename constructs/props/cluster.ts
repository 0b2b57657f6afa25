import type { Secret } from "../secret";
import type { VmProps } from "../vm";

export interface TokenCredentials {
  /** The whole token: `user@realm!name=secret`. */
  readonly apiToken: Secret;
}

export interface PasswordCredentials {
  /** With its realm or domain, such as `"root@pam"`. */
  readonly username: string;
  readonly password: Secret;
}

/** Unstated: from the environment, and else the certificate is checked against the system's authorities. */
export interface TlsProps {
  /** The authority to trust: PEM text, or the path of a PEM file. */
  readonly ca?: string;
  /** The SHA-256 fingerprint of the one certificate to trust. */
  readonly fingerprint?: string;
  /** Trusts any certificate. */
  readonly insecure?: boolean;
}

/**
 * `node`, `storage` and `network` only place new things, and move nothing. Every other prop counts as stated
 * on each VM that does not state it, and objects such as `cloudInit` are merged one level deep. An adopted VM
 * takes only the placement, `restart`, `waitFor`, `foreignSlots` and `preventDestroy`.
 */
export interface ClusterDefaults extends Omit<VmProps, "name" | "vmid" | "formerly"> {
  /** The storage or datastore for new disks. */
  readonly storage?: string;
  /** The bridge or port group for new NICs. */
  readonly network?: string;
}

export interface ClusterProps {
  /** The address of the API. Unstated: from the environment, at plan and apply. */
  readonly endpoint?: string;
  /** How the server's certificate is checked. */
  readonly tls?: TlsProps;
  /**
   * The name under which the VMs are recorded. State the old one before renaming the stack or the cluster.
   * Unstated: `<stack>-<cluster id>`.
   */
  readonly owner?: string;
  /** Props that every VM of the cluster shares. */
  readonly defaults?: ClusterDefaults;
}

export interface ProxmoxClusterProps extends ClusterProps {
  /** Unstated: from `PROXMOX_VE_*` or `PM_*` variables, at plan and apply. */
  readonly credentials?: TokenCredentials | PasswordCredentials;
  /** The first and last vmid that this cluster's VMs may have. Unstated: any. */
  readonly vmidRange?: readonly [first: number, last: number];
  /** What `cdktf synth` emits. Unstated: `"bridge"`, by which Terraform runs slotwise's own engine. */
  readonly terraform?: "bridge" | "telmate";
}

export interface VsphereClusterProps extends ClusterProps {
  /** Unstated: from `VSPHERE_*` variables, at plan and apply. */
  readonly credentials?: PasswordCredentials;
  /** The datacenter that holds the VMs. Unstated: the only one. */
  readonly datacenter?: string;
  /** What `cdktf synth` emits. Unstated: `"bridge"`, by which Terraform runs slotwise's own engine. */
  readonly terraform?: "bridge" | "vsphere";
}

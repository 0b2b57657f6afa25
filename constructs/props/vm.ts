import type { Secret, SecretTemplate } from "../secret";
import type { BootDiskProps, CdromProps, DiskProps, NicProps } from "./devices";
import type { Size } from "./values";

/** Changes are made in place, and the guest sees them at its next boot. */
export interface CloudInitProps {
  /** The login to make. Unstated: the template's on Proxmox, or the image's default user. */
  readonly user?: string;
  /** Public keys, as the text of `.pub` or `authorized_keys` files. */
  readonly sshKeys?: string | readonly string[];
  /** Written at creation, and again when the secret's `version` changes. */
  readonly password?: Secret;
  /** Upgrades packages at the first boot. Unstated: false. */
  readonly upgrade?: boolean;
  /** Your own user-data, as text or a `Secret.template`. The other props and `dns` still apply beside it. */
  readonly userData?: string | SecretTemplate;
  /** Your own vendor-data, as text or a `Secret.template`. */
  readonly vendorData?: string | SecretTemplate;
  /** Your own meta-data, as YAML or JSON text. Its keys, such as `instance-id` and `local-hostname`, win over ours. */
  readonly metaData?: string;
  /**
   * Proxmox only. Pins the cloud-init drive to an IDE, SATA or SCSI slot. Moving it can need a restart.
   * Unstated: where it is. A new VM gets ide2, or with UEFI, q35 or ARM the highest free SCSI slot.
   */
  readonly slot?: string;
  /** Where the cloud-init drive or seed image is made. Unstated: a storage that can hold it. */
  readonly storage?: string;
}

export interface DnsProps {
  /** Addresses of name servers. */
  readonly servers?: string | readonly string[];
  /** Search domains. */
  readonly search?: string | readonly string[];
}

export interface WaitProps {
  /**
   * Names of NICs, or `"all"` for every connected one, declared or not.
   * Unstated: every NIC with an address setting, or all if none has one.
   */
  readonly nics?: readonly string[] | "all";
  /** Such as `"90s"` or `"5m"`. Unstated: `"10m"`. */
  readonly timeout?: string;
}

/** Each has a row in every platform's table. */
export interface VmSettingsProps {
  /** Renames live. Unstated: at creation, the VM's key in lower case, joined by hyphens. */
  readonly name?: string;
  /** For each socket. Needs a restart. Unstated: the template's, or 2. */
  readonly cores?: number;
  /** Needs a restart, unless memory hot-plugging is on. Unstated: the template's, or 2G. */
  readonly memory?: Size;
  /**
   * `false`: no balloon device. `true`: one. A size: the least memory that the VM is left with.
   * Adding or removing the device needs a restart. Unstated: left as the platform has it.
   */
  readonly balloon?: boolean | Size;
  /** Names of devices, such as `["installer", "boot"]`. Needs a restart. Unstated: the boot disk comes first. */
  readonly bootOrder?: readonly string[];
  /** Needs a restart. Unstated: the template's, or BIOS. */
  readonly firmware?: "bios" | "uefi";
  /** Enrols the standard keys when the UEFI variable store is made. Needs `firmware: "uefi"`. */
  readonly secureBoot?: boolean;
  /** A TPM 2.0, whose state is never remade. Needs a restart. */
  readonly tpm?: boolean;
  /** The channel to the guest agent, which `waitFor` needs. Needs a restart. Unstated: the template's, or on. */
  readonly agent?: boolean;
  /** Starts the VM with its node. Live. Unstated: true at creation, if `power` is `"running"`. */
  readonly startOnBoot?: boolean;
  /** First-boot settings. */
  readonly cloudInit?: CloudInitProps;
  /** The guest's resolver, set through cloud-init at its next boot. */
  readonly dns?: DnsProps;
  /** Live. Tags that others have set stay. On vSphere each is `"category/name"`, or a name alone. */
  readonly tags?: readonly string[];
  /** The VM's notes. Live. Unstated: whatever is there stays. */
  readonly description?: string;
}

/** What a VM is made of, and how slotwise treats it. */
export interface VmStructureProps {
  /** Proxmox: the VM's id, which cannot change. Unstated: a free one, within the cluster's `vmidRange`. */
  readonly vmid?: number;
  /**
   * The node or host, or a list of those that it may be on. Changing it migrates the VM.
   * Unstated: a new VM goes to `defaults.node`, and may then be anywhere.
   */
  readonly node?: string | readonly string[];

  /** How to clone `template`. Unstated: `"full"`. */
  readonly clone?: "full" | "linked";

  /** The system disk, named `boot`. Unstated: the template's or image's as it is, and none on a blank VM. */
  readonly bootDisk?: BootDiskProps;
  /** Data disks, each known by its name. Order means nothing. Added and removed live. */
  readonly disks?: readonly DiskProps[];
  /** NICs, each known by its name. `[]`: none. Unstated: a new VM has the template's, or one on `defaults.network`. */
  readonly nics?: readonly NicProps[];
  /** CD drives, each known by its name. On a new VM, `[]` removes those of its template. */
  readonly cdroms?: readonly CdromProps[];

  /** Unstated: `"running"`, though a template stays stopped and an adopted VM is left as it is. */
  readonly power?: "running" | "stopped" | "unmanaged";
  /** `"auto"` shuts down and starts the VM when a change needs it. Unstated: `"never"`, and the change waits. */
  readonly restart?: "never" | "auto";
  /** Holds the apply until the guest reports its addresses. A time-out fails the run. Unstated: no wait. */
  readonly waitFor?: "addresses" | WaitProps;

  /** Refuses to destroy the VM, even once it has left the stack, until `false` has been applied. */
  readonly preventDestroy?: boolean;
  /** Programs to run around its stop and start, such as to drain a Kubernetes node. */
  readonly hooks?: HookProps;
  /**
   * What becomes of it once it has left the stack. `"stop"` keeps it, stopped, until `prune`. `"release"` leaves it as it
   * is, without our record and tag, and so does `destroy`. Unstated: `"destroy"`.
   */
  readonly whenRemoved?: "destroy" | "stop" | "release";
  /** Slots that are never given out, since something else fills them: `"scsi1-scsi24"`, or a list. */
  readonly foreignSlots?: string | readonly string[];
  /** The VM's earlier key, to rename or move its construct. Without this, a new key is a new VM. */
  readonly formerly?: string;
  /** Takes over an existing VM with this `vmid` or `name`. Its devices are bound by their `slot`. */
  readonly adopt?: boolean;
}

/**
 * Programs that slotwise runs on your machine, around a guest's stop and start. Each is a list of arguments, and no
 * shell reads it. A failure stops the rollout. Each may run again after a run was cut off.
 */
export interface HookProps {
  /** Before a running guest is shut down or destroyed, such as `["kubectl", "drain", "worker-1"]`. */
  readonly beforeStop?: readonly string[];
  /** After a start. It is repeated until it exits with 0, and the next member of a fleet waits for that. */
  readonly ready?: readonly string[];
  /** Once it is ready, such as `["kubectl", "uncordon", "worker-1"]`. */
  readonly afterStart?: readonly string[];
  /** For each hook, such as `"90s"`. Unstated: 10 minutes. */
  readonly timeout?: WaitProps["timeout"];
}

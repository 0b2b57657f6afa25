import type { Construct } from "constructs";
import type { Container, ContainerFleet } from "./container";
import { FLEET } from "./model/parts";
import { Resource, type ResourceProps } from "./resource";
import type { Vm, VmFleet } from "./vm";

/** A guest or a fleet of the same cluster, or the vmid of a guest that the stack does not declare. */
export type BackupGuest = Vm | VmFleet | Container | ContainerFleet | number;

/** How many backups of each guest stay. Each count covers the time before that of the one above it. */
export interface BackupRetention {
  /** The newest ones, whenever they were made. */
  readonly last?: number;
  /** The newest of each of so many hours that have one. The other periods count in the same way. */
  readonly hourly?: number;
  readonly daily?: number;
  readonly weekly?: number;
  readonly monthly?: number;
  readonly yearly?: number;
}

/** State exactly one of `guests`, `pool` and `all`. Every change is live. */
export interface BackupJobProps extends ResourceProps {
  /** Its id on Proxmox, which cannot change. Unstated: its key. */
  readonly name?: string;
  /** The guests to back up. */
  readonly guests?: readonly BackupGuest[];
  /** Backs up whatever is in this pool when the job runs. */
  readonly pool?: string;
  /** Backs up every guest of the cluster, other people's too. */
  readonly all?: boolean;
  /** The guests that `all` leaves out. */
  readonly exclude?: readonly BackupGuest[];
  /** Only the guests that are on this node when the job runs. Unstated: on any. */
  readonly node?: string;
  /** A calendar event in the nodes' time, such as `"02:30"`, `"mon..fri 21:00"` or `"monthly"`. */
  readonly schedule: string;
  /** A storage that holds backups. */
  readonly storage: string;
  /** Each run deletes the guest's other backups on that storage. Unstated: the storage's own retention. */
  readonly keep?: BackupRetention | "all";
  /** What happens to a running guest. Unstated: `"snapshot"`, which lets it run on. */
  readonly mode?: "snapshot" | "suspend" | "stop";
  /** A Proxmox Backup Server ignores it. Unstated: the node's default, which is none. */
  readonly compression?: "zstd" | "gzip" | "lzo" | "none";
  /** `false` keeps the job, and stops it from running. Unstated: `true`. */
  readonly enabled?: boolean;
  /** Makes up for a run that was missed, as when the node was off. Unstated: no. */
  readonly repeatMissed?: boolean;
  /** The notes of each backup. Proxmox fills in `{{guestname}}`, `{{vmid}}`, `{{node}}` and `{{cluster}}`. */
  readonly notes?: string;
  /** Marks each backup as protected, so that nothing prunes it. Unstated: no. */
  readonly protectBackups?: boolean;
  /** Unstated: the node's limit, if it has one. */
  readonly bandwidthKiBPerSecond?: number;
  /** A fast storage that buffers a VM's writes, so that a slow backup does not stall it. Unstated: none. */
  readonly fleecingStorage?: string;
  /** Who gets the report of a run. Unstated: the cluster's notification settings decide. */
  readonly mailTo?: string | readonly string[];
  /** When `mailTo` gets it. Unstated: always. */
  readonly mailWhen?: "always" | "failure";
  /** One line, which slotwise's record follows in the job's comment. */
  readonly description?: string;
}

/** A scheduled backup on Proxmox. Removing it deletes no backup. */
export class BackupJob extends Resource {
  constructor(scope: Construct, id: string, props: BackupJobProps) {
    const lists = (["guests", "exclude"] as const).flatMap((prop) => {
      const list: unknown = props?.[prop];
      return Array.isArray(list)
        ? [[prop, list.flatMap((each: unknown) => FLEET.of(each)?.members ?? [each])] as const]
        : [];
    });
    super(scope, id, "backup-job", { ...props, ...Object.fromEntries(lists) });
  }
}

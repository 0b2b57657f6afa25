import type { Located } from "../../engine/observed";
import type { Effect, Hazard } from "../../engine/plan";
import type { DeviceKind } from "../../slots/bus";
import type { PlannedImage } from "./image";
import type { ObservedVolume } from "./observed";
import type { RecordedDisk, ReplacedDisk, Values, VmRecord } from "./record";
import { BOOT_DISK, type HookName } from "./spec";

/** One key's change. A missing `before` or `after` means that the key is unset. */
export interface Change {
  readonly key: string;
  /** The prop that asks for it, for messages. */
  readonly prop?: string;
  readonly before?: string;
  readonly after?: string;
}

/** How long a guest gets before a shutdown with `mayStop` turns into a hard stop. */
export const FORCED_SECONDS = 60;

export type BootSource =
  | { readonly kind: "archive"; readonly volume: string }
  | { readonly kind: "image"; readonly image: PlannedImage }
  | {
      readonly kind: "template";
      readonly id: string;
      readonly name: string;
      readonly node: string;
      readonly linked: boolean;
      /** Its system disk. */
      readonly disk?: ObservedVolume;
    };

interface OnDisk {
  readonly name: string;
  readonly slot: string;
}

interface OnDevice extends OnDisk {
  readonly kind: DeviceKind;
}

export type Action =
  /**
   * Makes a stopped VM that carries `record`, in one call. The steps after it finish the VM, so a driver
   * may fold any of them into this call, or none.
   */
  | {
      readonly type: "create";
      readonly id: string;
      readonly name: string;
      readonly node: string;
      /** For a full clone's disks, and the VM's own files. */
      readonly storage?: string;
      readonly template?: Extract<BootSource, { kind: "template" }>;
      /** For a container that is not cloned. */
      readonly archive?: { readonly volume: string; readonly sizeBytes: number };
      /** The options of the NIC that a blank VM gets when `nics` is unstated. */
      readonly defaultNic?: Values;
      readonly record: VmRecord;
    }
  /** Without `reasons` it is bookkeeping, which is done but is no change. */
  | {
      readonly type: "record";
      readonly record: VmRecord;
      readonly reasons: readonly string[];
      /** Those of the reasons that change what is ours, or what may be erased. */
      readonly claims?: readonly string[];
    }
  /** A driver that writes a marked setting also stores the mark in the record, in that call or after it. */
  | ({ readonly type: "set"; readonly mark?: string } & Change)
  /**
   * Makes a volume, and puts `entry` in the record with the volume's name, before or in the same call.
   * A driver may stop short of attaching a blank one: an `attach-disk` follows. With `source`, the slot
   * may hold `record.replaced`, which must become a spare volume.
   */
  | ({
      readonly type: "add-disk";
      readonly entry: RecordedDisk;
      readonly storage?: string;
      readonly sizeBytes?: number;
      readonly source?: BootSource;
      readonly options: Values;
    } & OnDisk)
  /** Attaches a spare volume or a host disk, or calls off the staged removal of this volume. */
  | ({
      readonly type: "attach-disk";
      readonly volume: string;
      readonly hostDisk?: boolean;
      readonly options: Values;
    } & OnDisk)
  /** Keeps the volume. With `to`, the disk is attached there next. */
  | ({
      readonly type: "detach-disk";
      readonly volume: string;
      readonly hostDisk?: boolean;
      readonly to?: string;
    } & OnDisk)
  | ({ readonly type: "grow-disk"; readonly beforeBytes?: number; readonly afterBytes: number } & OnDisk)
  | ({
      readonly type: "move-disk";
      readonly before?: string;
      readonly after: string;
      readonly sizeBytes?: number;
    } & OnDisk)
  /** Erases a spare volume. */
  | {
      readonly type: "erase-disk";
      readonly name: string;
      readonly volume: string;
      readonly sizeBytes?: number;
      /** Of an old boot disk, whose volume a migration may rename on the way. */
      readonly id?: string;
    }
  /** Erases a file of ours that the VM no longer needs. */
  | ({ readonly type: "erase-file" } & Located)
  /** Also calls off a staged removal from this slot. `mac` is the one that the NIC had before. */
  | ({ readonly type: "add-device"; readonly options: Values; readonly mac?: string } & OnDevice)
  /** Changes options of any device, disks included, and leaves its other options as they are. */
  | ({ readonly type: "update-device"; readonly changes: readonly Change[] } & OnDevice)
  | ({ readonly type: "remove-device"; readonly to?: string } & OnDevice)
  | { readonly type: "migrate"; readonly before: string; readonly after: string }
  /** Asks the guest. It turns into a hard stop only with `mayStop`, which a rollback has. */
  | { readonly type: "shutdown"; readonly reason: string; readonly mayStop?: boolean }
  /** Runs on the user's machine, and never reaches a platform's driver. */
  | {
      readonly type: "hook";
      readonly hook: HookName;
      readonly command: readonly string[];
      readonly timeoutSeconds: number;
    }
  /** After a restart, or a rebuild that keeps the old boot disk, `volume`. It never reaches a platform's driver either. */
  | { readonly type: "await-return"; readonly volume?: string }
  /** Takes our record and index off, in one write. */
  | { readonly type: "release" }
  | { readonly type: "start" }
  /** Clears leftovers away. Bookkeeping, like a `record` without reasons. */
  | { readonly type: "tidy"; readonly files: readonly string[] }
  /** Stops the VM, spares what is in `survivors`, and erases the VM with `volumes` and `files`. */
  | {
      readonly type: "destroy";
      readonly volumes: readonly (ObservedVolume & { readonly label: string })[];
      readonly survivors: readonly (ObservedVolume & { readonly slot?: string })[];
      readonly files: readonly Located[];
    };

export type Step = Action & { readonly effect: Effect; readonly hazard?: Hazard };
/** A hook, or the wait for a guest to come back. The cluster cannot tell that one has passed, so a run remembers it. */
export type Checkpoint = HookName | "return";

export type StepType = Step["type"];
export type StepOf<Type extends StepType> = Extract<Step, { readonly type: Type }>;

/** Steps of one type that stand next to each other, for a driver to do in as few calls as it can. */
export type Batch = {
  [Type in StepType]: { readonly type: Type; readonly steps: readonly [StepOf<Type>, ...StepOf<Type>[]] };
}[StepType];

/** What a platform's driver does to a guest that exists. */
export type WriteBatch = Exclude<Batch, { type: "create" | "hook" | "await-return" }>;

export const isArrival = (
  action: Action,
): action is Extract<Action, { type: "add-disk" | "attach-disk" | "add-device" }> =>
  action.type === "add-disk" || action.type === "attach-disk" || action.type === "add-device";

export const isDeparture = (
  action: Action,
): action is Extract<Action, { type: "detach-disk" | "remove-device" }> =>
  action.type === "detach-disk" || action.type === "remove-device";

export function erasing(
  name: string,
  { volume, sizeBytes }: { volume: string; sizeBytes?: number },
): StepOf<"erase-disk"> {
  return { type: "erase-disk", name, volume, sizeBytes, effect: "live" };
}

export function erasingOldBootDisk(disk: ReplacedDisk): Step {
  return { ...erasing(BOOT_DISK, disk), id: disk.id, hazard: "data-loss" };
}

export const awaitingReturn = (volume?: string): Step => ({ type: "await-return", volume, effect: "live" });

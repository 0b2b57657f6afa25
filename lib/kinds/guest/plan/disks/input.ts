import { type Diagnostic, error, type Finding } from "../../../../spec/diagnostic";
import type { DiskSpec } from "../../spec";
import { diskProp } from "../../declared";
import { type Diff, diffValues, othersOf } from "../../diff";
import { ownSerial } from "../../evidence";
import type { DiskMatch } from "../../match";
import type { ObservedDisk } from "../../observed";
import type { VmPlatform, VmContext, Wanted } from "../../platform";
import type { RecordedDisk, Values } from "../../record";
import type { DeviceWork, PlanVmInput } from "../input";

export type DiskWork = DeviceWork<RecordedDisk>;

/** One declared disk, and what is known of it. */
export interface PlanDiskInput {
  readonly vm: PlanVmInput;
  readonly context: VmContext;
  readonly disk: DiskSpec;
  readonly wanted: Wanted;
  /** Unset for a name that the record lacks. */
  readonly match?: DiskMatch;
  /** As it will be, at its final slot. */
  readonly entry: RecordedDisk;
}

const stampOf = (platform: VmPlatform, entry: RecordedDisk, slot: string): Values =>
  entry.unstamped ? {} : platform.stamp(entry.id, slot);

/** The stamp is kept like a stated option, but is never listed as managed. */
export function diffOptions(
  { vm: { platform }, wanted, entry, disk }: PlanDiskInput,
  actual: Values,
  isNew: boolean,
): Diff {
  // A `Volume` carries its own id, on whichever VM.
  const stamp = disk.lent
    ? platform.stamp(disk.lent.serial, entry.slot)
    : stampOf(platform, entry, entry.slot);
  const stated = new Map(wanted.stated);
  for (const key in stamp) if (!stated.has(key)) stated.set(key, { value: stamp[key], prop: "name" });
  const { changes, managed } = diffValues({
    platform,
    kind: "disk",
    wanted: { stated, defaults: wanted.defaults },
    actual,
    managed: entry.managed,
    isNew,
  });
  return { changes, managed: managed.filter((key) => wanted.stated.has(key) || !Object.hasOwn(stamp, key)) };
}

/** A detached volume loses its options, so the record holds those that we could not bring back. */
export function heldOptions(platform: VmPlatform, entry: RecordedDisk, attached: ObservedDisk): Values {
  return othersOf(attached.options, [
    ...entry.managed,
    ...Object.keys(stampOf(platform, entry, attached.slot)),
  ]);
}

/** The entry, brought up to date with where its disk was found. */
export function foundAt(
  { isApplying }: PlanVmInput,
  entry: RecordedDisk,
  attached: ObservedDisk,
): RecordedDisk {
  return {
    ...entry,
    slot: attached.slot,
    volume: attached.volume,
    sizeBytes: attached.sizeBytes,
    path: attached.options.path,
    isNew: undefined,
    off: undefined,
    serial: isApplying ? ownSerial(entry, attached) : entry.serial,
  };
}

export function problem({ vm, entry }: PlanDiskInput, finding: Finding): Diagnostic {
  return error({ path: vm.spec.path, prop: diskProp(entry.name), ...finding });
}

export function refuse(input: PlanDiskInput, finding: Finding): DiskWork {
  return { entry: input.match?.entry, diagnostics: [problem(input, finding)] };
}

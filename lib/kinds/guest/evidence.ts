import { formatSize, MiB } from "../../spec/size";
import type { ObservedDisk, ObservedVolume } from "./observed";
import type { DiskEvidence, Values } from "./record";

/* What speaks for and against a live disk being the one that a record names. */

/** Storage rounds a volume up, by at most one LVM extent. */
const ROUNDING = 4 * MiB;

export const isSameSize = (a?: number, b?: number): boolean =>
  a === undefined || b === undefined || Math.abs(a - b) < ROUNDING;

/** Disks grow but never shrink, so a smaller one is another one. */
export const isSmaller = (found: ObservedVolume, known: DiskEvidence): boolean =>
  !isSameSize(found.sizeBytes, known.sizeBytes) && (found.sizeBytes ?? 0) < (known.sizeBytes ?? 0);

export const serialAgrees = (known: DiskEvidence, { serial }: ObservedDisk): boolean =>
  serial !== undefined && (serial === known.id || serial === known.serial);

/** A serial that is lost, or that was never recorded, is no disagreement. */
export function serialDisagrees(known: DiskEvidence, disk: ObservedDisk): boolean {
  const isExpected = known.serial !== undefined || !known.unstamped;
  return isExpected && disk.serial !== undefined && !serialAgrees(known, disk);
}

export const pathDisagrees = ({ path }: DiskEvidence, { options }: ObservedDisk): boolean =>
  path !== undefined && options.path !== undefined && path !== options.path;

/** A disk that is larger, or mounted elsewhere, may have been changed by hand, or be another that got the name. */
export const looksDifferent = (known: DiskEvidence, disk: ObservedDisk): boolean =>
  isSmaller(disk, known) ||
  pathDisagrees(known, disk) ||
  (!isSameSize(disk.sizeBytes, known.sizeBytes) && !serialAgrees(known, disk));

/** The serial to record of a disk that was found. */
export const ownSerial = (known: DiskEvidence, { serial }: ObservedDisk): string | undefined =>
  serial === known.id ? undefined : (serial ?? known.serial);

interface Described extends Pick<DiskEvidence, "volume" | "sizeBytes" | "serial" | "path"> {
  readonly options?: Values;
  readonly slot?: string;
  readonly reference?: string;
}

/** `local-lvm:vm-100-disk-1 (scsi1, 10G, serial DATA1)`. */
export function describeEvidence({
  volume,
  slot,
  reference,
  sizeBytes,
  serial,
  options,
  path = options?.path,
}: Described): string {
  const facts = [slot ?? reference, path, sizeBytes && formatSize(sizeBytes), serial && `serial ${serial}`];
  return facts.some(Boolean) ? `${volume} (${facts.filter(Boolean).join(", ")})` : `${volume}`;
}

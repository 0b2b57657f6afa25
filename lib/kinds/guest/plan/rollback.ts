import { successorId } from "../../../slots/disk-id";
import { type Diagnostic, error, note } from "../../../spec/diagnostic";
import { isBootDisk } from "../declared";
import { matchRecord } from "../match";
import type { ObservedVm } from "../observed";
import { awaitsGuest, isOwedReturn, type RecordedDisk, type ReplacedDisk, type VmRecord } from "../record";
import type { VmSpec } from "../spec";
import { heldOptions } from "./disks/input";
import type { PlanVmInput } from "./input";

/* Putting an old boot disk back. Nothing is erased: the disk that it replaces is kept until a prune. */

/** Of several rebuilds whose guest never came back, the disk from before the first. Else the latest that is kept. */
function lastGood(old: readonly ReplacedDisk[]): ReplacedDisk | undefined {
  return old.findLast(awaitsGuest) ?? old.find(({ failed }) => !failed);
}

/** The old disk is yet to go in, or its guest to be started or put back to work. */
export function hasRollbackToFinish({ record, running }: ObservedVm): boolean {
  const isOwed = running ? record && isOwedReturn(record) : record?.resume;
  return Boolean(record?.rollingBack || (record?.replaced?.failed && isOwed));
}

/** The id of the boot disk to put aside, or why none is. A fleet's members that have no old disk are passed over. */
export function rollbackTarget(
  { path, key }: VmSpec,
  live: ObservedVm | undefined,
  only: readonly string[],
): string | Diagnostic | undefined {
  const record = live?.record;
  if (live && hasRollbackToFinish(live)) return undefined;
  const { pushedOut = [], replaced } = live && record ? matchRecord(record, live) : {};
  const boot = record?.disks.find(isBootDisk);
  const good = lastGood(pushedOut.map(({ entry }) => entry));
  if (boot?.isNew && replaced) return boot.id;
  // It may be from a rebuild of long ago, which the fleet's last rollout has nothing to do with.
  if (good && !awaitsGuest(good) && !only.includes(key)) {
    const summary = "It came back from its last rebuild, so it is left as it is.";
    const fix = `To put back the disk that is kept for its snapshots, run \`slotwise rollback ${key}\`.`;
    return note({ code: "cannot-roll-back", path, summary, fix });
  }
  if (boot && good) return boot.id;
  if (pushedOut.length > 0)
    return note({ code: "cannot-roll-back", path, summary: "It has been rolled back already." });
  const summary = "It has no old boot disk. That is erased once a rebuilt guest has come back.";
  const fix =
    record?.resume || record?.hooksDue
      ? "An apply finishes what an earlier run has left undone."
      : "State the earlier template or image, and --rebuild it.";
  return only.includes(key) ? error({ code: "cannot-roll-back", path, summary, fix }) : undefined;
}

/** Gives the boot disk's name to the old disk. From there on it is planned like any kept disk that comes back. */
export function beginRollback(
  { rollbackFrom, platform }: PlanVmInput,
  live: ObservedVm,
  record: VmRecord,
): VmRecord | undefined {
  if (rollbackFrom === undefined) return undefined;
  const { disks, pushedOut, replaced } = matchRecord(record, live);
  const { entry, attached } = disks.find((match) => match.entry.id === rollbackFrom) ?? {};
  const old = pushedOut.map((each) => each.entry);
  const good = lastGood(old);
  // Before the swap, the rebuild is only called off.
  if (!entry || !good || (entry.isNew && replaced)) return undefined;
  const { id = successorId(entry.id), volume, sizeBytes, serial, unstamped = good.id === undefined } = good;
  const held = good.held ?? (attached && heldOptions(platform, entry, attached));
  const boot: RecordedDisk = {
    ...entry,
    id,
    volume,
    sizeBytes,
    serial,
    unstamped,
    held,
    others: good.others,
    path: undefined,
    isNew: undefined,
    off: true,
  };
  const current = attached && {
    id: entry.id,
    volume: attached.volume,
    sizeBytes: attached.sizeBytes,
    unstamped: entry.unstamped,
    origin: record.origin,
  };
  const aside = [...(current ? [current] : []), ...old.filter((each) => each !== good)];
  const [first, ...earlier] = aside.map((each: ReplacedDisk) =>
    awaitsGuest(each) ? { ...each, kept: true, awaited: undefined, failed: true } : each,
  );
  return {
    ...record,
    origin: good.origin ?? record.origin,
    disks: record.disks.map((disk) => (disk === entry ? boot : disk)),
    replaced: first,
    replacedEarlier: earlier,
    rebuild: undefined,
    rollingBack: true,
  };
}

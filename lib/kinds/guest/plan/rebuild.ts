import { successorId } from "../../../slots/disk-id";
import { type Diagnostic, note, warning } from "../../../spec/diagnostic";
import { isBootDisk } from "../declared";
import { looksDifferent, ownSerial } from "../evidence";
import { isBootDiskProtected } from "../gate/unprotected";
import { type Matches, matchRecord } from "../match";
import type { ObservedVm } from "../observed";
import { awaitsGuest, type RecordedDisk, type ReplacedDisk, type VmRecord } from "../record";
import { BOOT_DISK } from "../spec";
import { awaitingReturn, erasingOldBootDisk, type Step } from "../step";
import type { SlotRow } from "../vm-plan";
import { bootNounOf } from "../words";
import { heldOptions } from "./disks/input";
import type { PlanVmInput } from "./input";

/* Swapping a boot disk: the record says so first, and the old disk is erased last. */

/** Gives the boot disk a new id and no volume. From there on it is planned like any disk that is yet to be made. */
export function beginRebuild(input: PlanVmInput, live: ObservedVm, record: VmRecord): VmRecord | undefined {
  const { rebuildFrom, rebuildRun: run, platform, origin } = input;
  if (rebuildFrom === undefined) return undefined;
  const { disks, pushedOut } = matchRecord(record, live);
  const match = disks.find(({ entry }) => entry.id === rebuildFrom);
  if (!match) return undefined;
  const { entry, attached, spare } = match;
  const old = attached ?? spare;
  // Older Notes may hide an earlier rebuild, whose disk must not pass for this one's.
  let id = successorId(entry.id);
  while (live.disks.some(({ serial }) => serial === id)) id = successorId(id);
  const next: RecordedDisk = {
    kind: "disk",
    name: BOOT_DISK,
    id,
    incarnation: entry.incarnation,
    slot: (attached ?? entry).slot,
    managed: entry.managed,
    held: attached ? heldOptions(platform, entry, attached) : entry.held,
    isNew: true,
  };
  return {
    ...record,
    origin,
    disks: record.disks.map((disk) => (disk === entry ? next : disk)),
    rebuild: run === undefined ? record.rebuild : { run, open: true },
    replaced: old && {
      id: entry.id,
      volume: old.volume,
      // A size that nothing vouches for stays as it was recorded, for the gate to see.
      sizeBytes: attached && looksDifferent(entry, attached) ? entry.sizeBytes : old.sizeBytes,
      serial: attached && ownSerial(entry, attached),
      unstamped: entry.unstamped,
      origin: record.origin,
      held: next.held,
    },
    replacedEarlier: pushedOut.map((each) => each.entry),
  };
}

/** Gives the old disk its name back: if it is protected before the swap, or has been put back by hand after it. */
export function callOffRebuild(
  input: PlanVmInput,
  live: ObservedVm,
  record: VmRecord,
): { readonly record: VmRecord; readonly reason: string } | undefined {
  const boot = record.disks.find(isBootDisk);
  if (!record.replaced || !boot || record.rollingBack) return undefined;
  const { spec, rollbackFrom } = input;
  const { replaced: attached, disks } = matchRecord(record, live);
  const isPutBack =
    !boot.isNew && attached?.slot === boot.slot && !disks.find(({ entry }) => entry === boot)?.attached;
  const isProtected = isBootDiskProtected(spec, record);
  const isUnwanted = isProtected || rollbackFrom === boot.id || isWantedBack(input, record, record.replaced);
  if (!attached || !(isPutBack || (boot.isNew && isUnwanted))) return undefined;
  const { serial = "", volume, sizeBytes, slot } = attached;
  const id = record.replaced.id ?? (successorId(serial) === boot.id ? serial : boot.id);
  const old: RecordedDisk = {
    ...boot,
    id,
    slot,
    volume,
    sizeBytes,
    serial: ownSerial({ id }, attached),
    unstamped: record.replaced.id === undefined ? serial !== id : record.replaced.unstamped,
    isNew: undefined,
  };
  const why = isPutBack
    ? `since the old disk is back at ${slot}, and leave ${boot.volume} alone`
    : isProtected
      ? "because of preventDestroy"
      : "before its new boot disk is in place";
  return {
    reason: `call off the rebuild, ${why}`,
    record: {
      ...record,
      origin: record.replaced.origin ?? record.origin,
      disks: record.disks.map((disk) => (disk === boot ? old : disk)),
      replaced: record.replacedEarlier?.[0],
      replacedEarlier: record.replacedEarlier?.slice(1),
      rebuild: undefined,
    },
  };
}

/** The change of source that began a rebuild has been reverted. */
const isWantedBack = ({ origin }: PlanVmInput, record: VmRecord, old: ReplacedDisk): boolean =>
  old.origin === origin && record.origin !== origin;

export interface OldBootDisks {
  readonly steps: readonly Step[];
  readonly rows: readonly SlotRow[];
  readonly recorded: Pick<VmRecord, "replaced" | "replacedEarlier" | "rollingBack">;
  readonly diagnostics: readonly Diagnostic[];
}

export function planOldBootDisks(
  input: PlanVmInput,
  live: ObservedVm,
  record: VmRecord,
  matches: Matches,
): OldBootDisks {
  const { spec, answers = "no" } = input;
  const boot = matches.disks.find(({ entry }) => isBootDisk(entry));
  const rollingBack = record.rollingBack && !boot?.attached;
  // Attached beside a finished boot disk, it is someone's attempt to rescue data.
  const inSlot = boot?.entry.isNew || rollingBack ? matches.replaced : undefined;
  const leaving = record.replaced &&
    inSlot && {
      ...record.replaced,
      volume: inSlot.volume,
      answered: record.replaced.answered || answers !== "no",
      ...(live.hasSnapshots && !record.replaced.kept && { kept: true, awaited: true }),
    };
  const isDoneWaiting = !inSlot && (input.passed?.has("return") || isBootDiskProtected(spec, record));
  const old = [...(leaving ? [leaving] : []), ...matches.pushedOut.map(({ entry }) => entry)].map(
    (each): ReplacedDisk => (isDoneWaiting ? { ...each, awaited: undefined } : each),
  );
  const doomed = old.filter(({ kept }) => !kept);
  const rows = old
    .filter(({ kept }) => kept)
    .map(({ volume, sizeBytes }): SlotRow => ({
      kind: "disk",
      status: "kept",
      name: "old boot disk",
      volume,
      sizeBytes,
    }));
  const result = {
    steps: [],
    rows,
    recorded: { replaced: old[0], replacedEarlier: old.slice(1), rollingBack },
    diagnostics: [],
  };
  if (doomed.length > 0 && !inSlot && isBootDiskProtected(spec, record)) {
    const summary = `Its old boot disk ${doomed.map(({ volume }) => volume).join(", ")} is kept, because of preventDestroy.`;
    const fix = "To erase it, apply `preventDestroy: false`, and then apply again.";
    return { ...result, diagnostics: [note({ code: "old-boot-disk-kept", summary, fix })] };
  }
  if (!inSlot && old.some((each) => awaitsGuest(each) && isWantedBack(input, record, each))) {
    const summary = `The stack names the source of its old ${bootNounOf(spec)} again, so that disk is kept. It still runs on the new one.`;
    const fix = `To put the old one back, run \`slotwise rollback ${spec.key}\`.`;
    return { ...result, diagnostics: [warning({ code: "old-boot-disk-kept", summary, fix })] };
  }
  const awaited = old.find((each) => each.awaited);
  const waiting = awaited ? [awaitingReturn(awaited.volume)] : [];
  if (input.keepsOldBootDisks && !inSlot) return { ...result, steps: waiting };
  const summary = `It has snapshots, so its old boot disk ${leaving?.volume} is kept.`;
  const isForSnapshots = leaving?.kept && !leaving.failed;
  const diagnostics = isForSnapshots
    ? [note({ code: "old-boot-disk-kept", summary, fix: "Once they are deleted, `prune` erases it." })]
    : [];
  return { ...result, steps: [...waiting, ...doomed.map(erasingOldBootDisk)], diagnostics };
}

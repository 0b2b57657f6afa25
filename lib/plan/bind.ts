import { type DeviceName, deviceLabel, sameDevice } from "../slots/bus";
import { successorId } from "../slots/disk-id";
import { type Diagnostic, warning } from "../spec/diagnostic";
import { BOOT_DISK } from "../spec/vm";
import { type DeclaredDevice, declaredDevices, isBootDisk } from "./declared";
import { heldOptions } from "./disks/case";
import { type Matches, matchRecord } from "./match";
import type { ObservedVm } from "./observed";
import { entriesOf, type RecordedDisk, type VmRecord } from "./record";
import type { Subject } from "./subject";
import { asInherited, findTakeovers, takeOver } from "./takeover";

/** The record once every declared name is tied to the live device that it stands for. */
export interface Binding {
  readonly record: VmRecord;
  readonly matches: Matches;
  readonly declared: readonly DeclaredDevice[];
  /** Why the record differs, in words. */
  readonly reasons: readonly string[];
  readonly diagnostics: readonly Diagnostic[];
}

interface Draft {
  record: VmRecord;
  readonly reasons: string[];
  readonly diagnostics: Diagnostic[];
}

export function bind(subject: Subject, live: ObservedVm, stored: VmRecord): Binding {
  const draft: Draft = { record: stored, reasons: [], diagnostics: [] };
  const declared = declaredDevices(subject.spec, subject.platform, hasBootDisk(subject, live, stored));
  for (const device of declared) rename(draft, device, declared, subject);
  beginRebuild(draft, subject, live);

  // A VM that was just made or adopted has no origin yet. All that a new one holds came with it.
  const isFirstMeeting = stored.origin === undefined;
  if (isFirstMeeting && stored.creatingOn !== undefined) {
    draft.record = { ...draft.record, inherited: matchRecord(draft.record, live).foreign.map(asInherited) };
  }

  const matches = matchRecord(draft.record, live);
  const { pairs, diagnostics } = findTakeovers({ subject, live, record: draft.record, matches, declared });
  draft.diagnostics.push(...diagnostics);
  for (const [device, attached] of pairs) {
    draft.record = takeOver(draft.record, device, attached, subject);
    if (!isFirstMeeting && !device.implicit)
      draft.reasons.push(`take over ${attached.slot} as ${deviceLabel(device)}`);
  }
  return { ...draft, declared, matches: pairs.size > 0 ? matchRecord(draft.record, live) : matches };
}

/** Whether the VM has, or is to get, a boot disk even if `bootDisk` is unstated. */
function hasBootDisk({ spec: { source } }: Subject, live: ObservedVm, record: VmRecord): boolean {
  const entry = record.disks.find(isBootDisk);
  const cameWithOne = record.origin === undefined && live.bootSlot !== undefined;
  if (!entry) return record.creatingOn !== undefined && (source.kind === "image" || cameWithOne);
  return (
    source.kind !== "blank" ||
    live.disks.some(({ serial, volume }) => serial === entry.id || volume === entry.volume)
  );
}

function rename(
  draft: Draft,
  device: DeclaredDevice,
  declared: readonly DeclaredDevice[],
  { locked, spec }: Subject,
): void {
  const { record } = draft;
  const entries = entriesOf(record);
  const former = entries.find(({ kind, name }) => kind === device.kind && name === device.formerly);
  if (entries.some((entry) => sameDevice(entry, device))) {
    if (!former) return;
    const summary = `The VM has both ${deviceLabel(former)} and ${deviceLabel(device)}, so nothing is renamed.`;
    const fix = `To use the old one, declare it as "${former.name}" again.`;
    draft.diagnostics.push(
      warning({ code: "formerly-ignored", path: spec.path, prop: device.prop, summary, fix }),
    );
    return;
  }

  // The lock's id finds the disk even if `formerly` was dropped before the rename was applied.
  const lockedId = locked?.devices.find((entry) => sameDevice(entry, device))?.id;
  const old =
    former ??
    record.disks.find((entry) => entry.id === lockedId && !declared.some((each) => sameDevice(each, entry)));
  if (!old) return;
  const renamed = <Entry extends DeviceName>(entry: Entry): Entry =>
    sameDevice(entry, old) ? { ...entry, name: device.name } : entry;
  draft.record = { ...record, disks: record.disks.map(renamed), devices: record.devices.map(renamed) };
  draft.reasons.push(`rename ${deviceLabel(old)} to "${device.name}"`);
}

/** Gives the boot disk a new id and no volume. From there on it is planned like any disk that is yet to be made. */
function beginRebuild(draft: Draft, { rebuildFrom, platform, origin }: Subject, live: ObservedVm): void {
  const { record } = draft;
  const match =
    rebuildFrom === undefined
      ? undefined
      : matchRecord(record, live).disks.find(({ entry }) => entry.id === rebuildFrom);
  if (!match) return;
  const { entry, attached, spare } = match;
  const old = attached ?? spare;
  const next: RecordedDisk = {
    kind: "disk",
    name: BOOT_DISK,
    id: successorId(entry.id),
    slot: (attached ?? entry).slot,
    managed: entry.managed,
    held: attached ? heldOptions(platform, entry, attached) : entry.held,
    isNew: true,
  };
  draft.record = {
    ...record,
    origin,
    disks: record.disks.map((disk) => (disk === entry ? next : disk)),
    replaced: old && { volume: old.volume, sizeBytes: old.sizeBytes },
  };
  draft.reasons.push("replace the boot disk");
}

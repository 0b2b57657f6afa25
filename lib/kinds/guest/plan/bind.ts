import { type DeviceName, sameDevice } from "../../../slots/bus";
import { type Diagnostic, warning } from "../../../spec/diagnostic";
import { type DeclaredDevice, declaredDevices, isBootDisk } from "../declared";
import { type Matches, matchRecord } from "../match";
import type { ObservedVm } from "../observed";
import { rebind } from "./rebind";
import { beginRebuild, callOffRebuild } from "./rebuild";
import { entriesOf, type VmRecord } from "../record";
import { bootNounOf, labelOn, nounOf } from "../words";
import type { PlanVmInput } from "./input";
import { asInherited, findTakeovers, takeOver } from "./takeover";

/** The record once every declared name is tied to the live device that it stands for. */
export interface Binding {
  readonly record: VmRecord;
  readonly matches: Matches;
  readonly declared: readonly DeclaredDevice[];
  /** Why the record differs, in words. */
  readonly reasons: readonly string[];
  /** Those of the reasons that make a disk ours, or doom one. */
  readonly claims: readonly string[];
  readonly diagnostics: readonly Diagnostic[];
}

interface Draft {
  record: VmRecord;
  readonly reasons: string[];
  readonly claims: string[];
  readonly diagnostics: Diagnostic[];
}

export function bind(input: PlanVmInput, live: ObservedVm, stored: VmRecord): Binding {
  const draft: Draft = { record: stored, reasons: [], claims: [], diagnostics: [] };
  const stated = declaredDevices(input.spec, input.platform, hasBootDisk(input, live, stored), live);
  for (const device of stated) rename(draft, device, stated, input);
  // A name that could not be renamed is still there, and goes like any other that is no longer declared.
  const isLeft = ({ kind, formerly }: DeclaredDevice): boolean =>
    formerly !== undefined &&
    entriesOf(draft.record).some((entry) => sameDevice(entry, { kind, name: formerly }));
  const declared = stated.map((device) => (isLeft(device) ? { ...device, formerly: undefined } : device));
  const claim = (record: VmRecord | undefined, ...reasons: string[]): void => {
    if (!record) return;
    draft.record = record;
    draft.reasons.push(...reasons);
    draft.claims.push(...reasons);
  };
  const rebinding = rebind(input, live, draft.record, declared);
  draft.diagnostics.push(...rebinding.diagnostics);
  claim(rebinding.record, ...rebinding.reasons);
  const calledOff = callOffRebuild(input, live, draft.record);
  if (calledOff) claim(calledOff.record, calledOff.reason);
  claim(beginRebuild(input, live, draft.record), `replace the ${bootNounOf(live)}`);

  // A VM that was just made or adopted has no origin yet. What a new one holds came with it, but for
  // a disk that someone has added since a run was cut off.
  const isFirstMeeting = stored.origin === undefined;
  if (isFirstMeeting && stored.creatingOn !== undefined) {
    const inherited = matchRecord(draft.record, live).foreign.filter(
      ({ kind, slot }) => kind !== "disk" || wasCloned(stored, slot),
    );
    draft.record = { ...draft.record, inherited: inherited.map(asInherited), clonedSlots: undefined };
  }

  const matches = matchRecord(draft.record, live);
  const { pairs, diagnostics } = findTakeovers({ vm: input, live, record: draft.record, matches, declared });
  draft.diagnostics.push(...diagnostics);
  for (const [device, attached] of pairs) {
    const isToldOf = !isFirstMeeting && !device.implicit;
    const reasons = isToldOf ? [`take over ${attached.slot} as ${labelOn(live, device)}`] : [];
    claim(takeOver(draft.record, device, attached, { vm: input, live }), ...reasons);
  }
  return { ...draft, declared, matches: pairs.size > 0 ? matchRecord(draft.record, live) : matches };
}

const wasCloned = ({ clonedSlots }: VmRecord, slot: string): boolean =>
  clonedSlots?.split(",").includes(slot) ?? true;

/** Whether the VM has, or is to get, a boot disk even if `bootDisk` is unstated. */
function hasBootDisk(
  { spec: { source, isContainer } }: PlanVmInput,
  live: ObservedVm,
  record: VmRecord,
): boolean {
  if (isContainer) return true;
  const entry = record.disks.find(isBootDisk);
  const cameWithOne =
    record.origin === undefined && live.bootSlot !== undefined && wasCloned(record, live.bootSlot);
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
  { locked, spec }: PlanVmInput,
): void {
  const { record } = draft;
  const entries = entriesOf(record);
  const former = entries.find(({ kind, name }) => kind === device.kind && name === device.formerly);
  if (entries.some((entry) => sameDevice(entry, device))) {
    if (!former) return;
    const summary = `The ${nounOf(spec)} has both ${labelOn(spec, former)} and ${labelOn(spec, device)}, so nothing is renamed.`;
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
  draft.reasons.push(`rename ${labelOn(spec, old)} to "${device.name}"`);
}
